package mysql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// change is what statements have done to a table since its last report. A statement tells where
// each column comes from, but not what the table is like after it. That shows with the table's next
// rows, or in the catalog once the stream has come as far as its description; the change waits till then.
type change struct {
	// Table is its name now, and Listed the one that the sink knows.
	Table  event.TableName `json:"table"`
	Listed event.TableName `json:"listed"`
	// After is the position before the first statement.
	After event.Position `json:"after"`
	// Cause is empty if there is nothing to report.
	Cause string `json:"cause"`
	// RowsFollowed is set if all has been reported but what only the catalog shows.
	RowsFollowed bool            `json:"rows_followed,omitempty"`
	Columns      []changedColumn `json:"columns,omitempty"`
	Recoded      bool            `json:"recoded,omitempty"`
	// Doubt is the cause for a new copy, if there is one.
	Doubt string `json:"doubt,omitempty"`

	// due is the position at which the table's description is true.
	due event.Position
}

type changedColumn struct {
	// Was is empty if the column is new, and Name if it is gone.
	Was     string            `json:"was,omitempty"`
	Name    string            `json:"name,omitempty"`
	Default statement.Default `json:"default,omitzero"`
	Retyped bool              `json:"retyped,omitempty"`
	Lax     bool              `json:"lax,omitempty"`
	// These two are set if they are known of the column before it was retyped.
	WasNotNull bool   `json:"was_not_null,omitempty"`
	WasCharset string `json:"was_charset,omitempty"`
}

// note records that a statement after the given position has something to report.
func (c *change) note(cause string, after event.Position) {
	if c.Cause == "" || c.RowsFollowed {
		c.Cause, c.After, c.RowsFollowed = cause, after, false
	}
}

func (c *change) doubt(cause string) { c.Doubt = cmp.Or(c.Doubt, cause) }

// alter adds a statement. The table as it was just before it is nil if it is not known.
func (c *change) alter(effect statement.Effect, before *event.Table, after event.Position) {
	c.note(effect.Cause, after)
	if effect.Recoded && (c.Recoded || len(c.Columns)+len(effect.Columns) > 0) || c.Recoded && len(effect.Columns) > 0 {
		c.doubt("had both its columns and its character set changed")
	}
	c.Recoded = c.Recoded || effect.Recoded
	earlier := slices.Clone(c.Columns)
	for _, step := range effect.Columns {
		was, existed := findColumn(before, cmp.Or(step.Old, step.New))
		switch {
		case !step.Conditional:
		case before != nil && existed != (step.Old != "") && len(effect.Columns) == 1:
			continue
		case before != nil && existed == (step.Old != ""):
		case step.New != "":
			c.doubt("may or may not have had its column " + step.New + " changed, by IF EXISTS or IF NOT EXISTS")
			continue
		}
		if step.Old == "" {
			c.Columns = append(c.Columns, changedColumn{Name: step.New, Default: step.Default})
			continue
		}
		place := slices.IndexFunc(earlier, func(e changedColumn) bool { return strings.EqualFold(e.Name, step.Old) })
		if place < 0 {
			place, c.Columns = len(c.Columns), append(c.Columns, changedColumn{Was: cmp.Or(was.Name, step.Old)})
		}
		if c.Columns[place].Name = step.New; step.Redefined {
			c.retype(&c.Columns[place], step, was)
		}
	}
}

func (c *change) retype(column *changedColumn, step statement.Column, was event.Column) {
	switch {
	case column.Retyped, column.Was == "":
		c.doubt("had its column " + step.New + " defined twice, so the values may have passed through another type")
	case step.Counter && !was.Counter:
		c.doubt("may have had its rows numbered anew in column " + step.New)
	}
	column.Retyped, column.Lax, column.WasNotNull, column.WasCharset = true, step.Lax, was.NotNull, was.Type.Charset
}

func findColumn(table *event.Table, name string) (event.Column, bool) {
	if table != nil {
		if place := placeOf(table, name); place >= 0 {
			return table.Columns[place], true
		}
	}
	return event.Column{}, false
}

func placeOf(table *event.Table, column string) int {
	return slices.IndexFunc(table.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, column) })
}

// names reports what has become of the old columns' names. The table, if it is not nil, spells the new ones.
func (c *change) names(table *event.Table) (renamed map[string]string, removed []string) {
	renamed = map[string]string{}
	for _, column := range c.Columns {
		found, _ := findColumn(table, column.Name)
		switch name := cmp.Or(found.Name, column.Name); {
		case column.Was == "", column.Was == name:
		case name == "":
			removed = append(removed, column.Was)
		default:
			renamed[name] = column.Was
		}
	}
	return renamed, removed
}

// alteration reports the change, given the table after it, and today's. Whole says that they are one.
func (c *change) alteration(table, today *event.Table, whole bool) event.Alteration {
	definition := *table
	definition.Columns = slices.Clone(table.Columns)
	a := event.Alteration{Cause: c.Cause, After: c.After, Definition: &definition, Whole: whole, Added: map[string]event.Value{}}
	a.Renamed, a.Removed = c.names(table)
	computes := slices.ContainsFunc(today.Columns, func(c event.Column) bool { return c.Generated != "" })
	for _, changed := range c.Columns {
		place := placeOf(table, changed.Name)
		if place < 0 {
			if changed.Name != "" {
				c.doubt("lacks the column " + changed.Name + ", which a statement gave it")
			}
			continue
		}
		column := &definition.Columns[place]
		if !whole && (changed.Was == "" || changed.Retyped) {
			declare(column, today)
		}
		if changed.Was == "" {
			if value, known := fill(*column, changed.Default); known {
				a.Added[column.Name] = value
			} else {
				c.doubt("got the column " + column.Name + ", whose values in the existing rows the log does not tell")
			}
		} else if changed.Retyped && (computes || !changed.keptValues(*column)) {
			c.doubt("had its column " + column.Name + " redefined, which may have changed values")
		}
	}
	if c.Recoded && computes {
		c.doubt("had its character set changed, which may have changed generated values")
	}
	for i := 0; c.Recoded && !whole && i < len(definition.Columns); i++ {
		declare(&definition.Columns[i], today)
	}
	if c.Doubt != "" {
		a.Cause, a.Recopy = c.Doubt, true
	}
	return a
}

// keptValues reports whether a retyped column has its old values, provided that its new type is no narrower.
func (c changedColumn) keptValues(now event.Column) bool {
	if now.NotNull && !c.WasNotNull && (c.Lax || now.Type.Kind == event.KindInstant) { // NULL may have become a zero, or the time
		return false
	}
	keptCharacters := slices.Contains([]string{"", "utf8mb4", c.WasCharset}, now.Type.Charset)
	return !c.Lax || keptCharacters && (now.Type.Kind != event.KindFloat || !now.Type.Unsigned)
}

// declare gives a column from the log a declaration: today's if that is of the same type.
func declare(column *event.Column, today *event.Table) {
	if now, found := findColumn(today, column.Name); found && now.Type.Charset == column.Type.Charset &&
		now.Type.Widens(column.Type) && column.Type.Widens(now.Type) {
		column.Type, column.Collation, column.Loose = now.Type, now.Collation, now.Loose
	} else if column.Type.Native == "" {
		column.Type.Native, column.Loose = mysql.Declaration(column.Type), column.Type.Kind == event.KindText
	}
}
