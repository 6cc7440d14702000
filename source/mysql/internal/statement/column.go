package statement

import (
	"regexp"
	"strings"
)

// Column is what ALTER TABLE does to one column.
type Column struct {
	// Old is empty if the column is added, and New if it is dropped. Names are case-blind.
	Old, New string
	// Conditional is set by IF EXISTS and IF NOT EXISTS, with which the clause may do nothing.
	Conditional bool
	// Redefined is set if the column was there, and is given a type.
	Redefined bool
	// Counter is set by AUTO_INCREMENT, which numbers the rows unless the column had it before.
	Counter bool
	// Lax is set if the server changes a value that does not fit, and does not refuse it.
	Lax     bool
	Default Default
}

// Default is a column's default, as it is written.
type Default struct {
	Form  Form   `json:"form,omitempty"`
	Value string `json:"value,omitempty"`
}

// Form is the way in which a default is written.
type Form uint8

// The forms. Computed is any whose value this package cannot tell.
const (
	Implicit Form = iota
	Null
	Number
	Text
	Computed
)

var plainNumber = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)$`)

// define notes a column's definition. It returns false if existing rows get values from it that
// neither its type nor its default tell.
func (a *alteration) define(column Column, c tokens) bool {
	if len(c) == 0 {
		return false
	}
	column.Counter, column.Lax = c.index("AUTO_INCREMENT", "SERIAL") >= 0, !a.isStrict()
	// These types round or reinterpret a value that seems to fit.
	transforms := c.at("YEAR", "SQL_TSI_YEAR") || c.at("FLOAT", "DOUBLE", "REAL", "FLOAT4", "FLOAT8") && c[:min(5, len(c))].has(",")
	if !column.Redefined {
		column.Default = a.defaultIn(c)
		if column.Counter || transforms && column.Default.Value != "" {
			column.Default = Default{Form: Computed}
		}
	}
	a.Columns = append(a.Columns, column)
	return c.index("AS", "PRIMARY") < 0 && !c.cascades() && (!transforms || !column.Redefined)
}

func (a *alteration) defaultIn(definition tokens) Default {
	if definition.index("DEFAULT") < 0 {
		return Default{}
	}
	_, c := definition.cut("DEFAULT")
	found := Default{Form: Computed}
	switch {
	case len(c) == 0:
	case c.take("NULL"):
		found = Default{Form: Null}
	case c.take("TRUE"):
		found = Default{Number, "1"}
	case c.take("FALSE"):
		found = Default{Number, "0"}
	case c[0].kind == literal:
		if c[0].value != "" || a.sqlMode&emptyStringIsNull == 0 {
			found = Default{Text, c[0].value}
		}
		c.next()
	default:
		var number string
		for c.take("+"); len(c) > 0 && c[0].kind != literal && strings.Trim(c[0].text, "-.0123456789") == ""; {
			number += c.next()
		}
		if plainNumber.MatchString(number) {
			found = Default{Number, number}
		}
	}
	if len(c) > 0 && !c.at(attributes...) || c.index("DEFAULT") >= 0 {
		return Default{Form: Computed}
	}
	return found
}

// attributes are the words that can follow a default and are no part of it.
var attributes = strings.Fields("NOT NULL COMMENT AFTER FIRST UNIQUE CHECK CONSTRAINT REFERENCES COLLATE ON VISIBLE INVISIBLE")
