package schema

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// class says what a term may be used for without the engines disagreeing.
type class int

const (
	opaqueClass class = iota // only to test for NULL
	nullClass
	boolClass
	numberClass // exact
	floatClass  // to compare with whole literals
	textClass   // to test for equality
	dateClass   // this and the next, to compare with their like
	timestampClass
	instantClass
)

// term is an expression in the target's SQL.
type term struct {
	sql       string
	class     class
	isLiteral bool
	value     string // of a literal
	// A number is at most bound, and has at most scale decimals. If it is decimal, no engine but
	// SQLite computes it in 64 bits.
	bound   float64
	scale   int
	decimal bool
}

func condition(sql string) term { return term{sql: "(" + sql + ")", class: boolClass} }

func (t *draft) involvesSQLite() bool {
	return t.source.Engine == event.SQLite || t.Engine == event.SQLite
}

func (p *parser) number(text string) term {
	value, err := strconv.ParseFloat(text, 64)
	p.require(err == nil && !strings.ContainsAny(text, "eEnN"))
	_, decimals, decimal := strings.Cut(text, ".")
	n := term{sql: text, class: numberClass, isLiteral: true, value: text, bound: math.Abs(value), scale: len(decimals), decimal: decimal}
	if len(strings.Trim(text, "-0.")) > sqliteDigits && (decimal || n.bound >= 1<<63) {
		n.class = opaqueClass // some engine would read it as a float
	}
	return n
}

func (p *parser) columnTerm(c *column) term {
	// MySQL allows no expression on a counter, or on a column that a foreign key's action changes.
	p.require(!isMySQL(p.Engine) || !c.counts && !slices.ContainsFunc(p.source.ForeignKeys, func(k event.ForeignKey) bool {
		return (k.OnDelete != "" || k.OnUpdate != "") && slices.Contains(k.Columns, c.Name)
	}))
	return p.typeTerm(c)
}

func (t *draft) typeTerm(c *column) term {
	result, from := term{sql: t.Quoter.Name(c.Name)}, neutral(t.source.Engine, c.Type)
	inText := t.Engine == event.SQLite && (c.to.Native == "TEXT" || c.to.Native == "")
	switch kind := from.Kind; {
	case c.overridden:
	case kind == event.KindBool:
		result.class = boolClass
	case kind == event.KindInt && !inText && !strings.HasPrefix(from.Native, "year"):
		result.class, result.bound = numberClass, math.Ldexp(1, int(signedBits(from))-1)
		if c.to.Unsigned {
			result.bound = math.Inf(1) // MySQL refuses a negative result
		}
	case kind == event.KindDecimal && !inText:
		result.class, result.decimal, result.scale, result.bound = numberClass, true, max(from.Scale, 0), math.Inf(1)
		if from.Size > 0 {
			result.bound = math.Pow10(int(from.Size) - from.Scale)
		}
	case kind == event.KindFloat:
		result.class = floatClass
	case kind == event.KindText && !from.Fixed && from.Base != "bpchar" && (!c.Loose || c.collation == c.Collation && t.family),
		kind == event.KindEnum && t.source.Engine == event.Postgres:
		result.class = textClass
	case !t.involvesSQLite():
		result.class = map[event.Kind]class{event.KindDate: dateClass, event.KindTimestamp: timestampClass, event.KindInstant: instantClass}[kind]
	}
	return result
}

// cast drops one of PostgreSQL's casts, if it changes no value.
func (p *parser) cast(operand term, typeName string) term {
	toInteger := typeName == "smallint" || typeName == "integer" || typeName == "bigint"
	toFloat := typeName == "real" || typeName == "double precision"
	if operand.isLiteral && operand.class == textClass && (toInteger || toFloat || typeName == "numeric") {
		operand = p.number(operand.value)
	}
	switch {
	case operand.class == nullClass:
	case operand.isLiteral && operand.class == textClass:
		// The column that it meets, which is of that type, settles what may be done with it.
	case operand.isLiteral && toFloat:
		operand.class = floatClass
	case operand.class == textClass:
		p.require(typeName == "text" || typeName == "character varying")
	default:
		p.require(operand.class == numberClass && (typeName == "numeric" || toInteger && !operand.decimal) ||
			operand.class == floatClass && typeName == "double precision")
	}
	return operand
}

func (p *parser) logic(left term, operator string, right term) term {
	p.require(left.class == boolClass && right.class == boolClass)
	return condition(left.sql + " " + operator + " " + right.sql)
}

func (p *parser) not(operand term) term {
	p.require(operand.class == boolClass)
	return condition("NOT " + operand.sql)
}

// isSmallWhole reports whether the term is a literal that every float holds exactly.
func (t term) isSmallWhole() bool {
	value, err := strconv.ParseFloat(t.value, 64)
	return t.isLiteral && t.class != textClass && err == nil && value == math.Trunc(value) && math.Abs(value) < 1<<24
}

func (p *parser) compare(left term, operator string, right term) term {
	switch {
	case left.class == floatClass || right.class == floatClass:
		p.require(left.class == floatClass && right.isSmallWhole() || right.class == floatClass && left.isSmallWhole())
	case left.class == textClass:
		// Engines order texts differently, and two literals have no column's collation.
		p.require(right.class == textClass && (operator == "=" || operator == "<>") && (!left.isLiteral || !right.isLiteral))
	default:
		p.require(left.class == right.class && left.class > nullClass)
	}
	return condition(left.sql + " " + operator + " " + right.sql)
}

func (p *parser) in(left term, items []term) term {
	list := make([]string, len(items))
	for i, item := range items {
		p.compare(left, "=", item)
		list[i] = item.sql
	}
	return condition(left.sql + " IN (" + strings.Join(list, ", ") + ")")
}

// arithmetic takes what no engine rounds, and none overflows on.
func (p *parser) arithmetic(left term, operator string, right term) term {
	result := term{class: numberClass, decimal: left.decimal || right.decimal, bound: left.bound + right.bound, scale: max(left.scale, right.scale)}
	if operator == "*" {
		result.bound, result.scale = left.bound*right.bound, left.scale+right.scale
	}
	p.require(left.class == numberClass && right.class == numberClass)
	if result.decimal {
		p.require(!p.involvesSQLite() && result.scale <= mysqlScale && result.bound < math.Pow10(mysqlPrecision-mysqlScale))
	} else {
		p.require(result.bound < 1<<63)
	}
	if p.Engine == event.Postgres {
		left.sql = "CAST(" + left.sql + " AS numeric)" // it would compute in the columns' own small types
	}
	result.sql = "(" + left.sql + " " + operator + " " + right.sql + ")"
	return result
}
