package listenertest

import (
	"maps"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// Row gives columns their values, as event.NewRowFromMap takes them. nil is NULL. A time.Time is
// cut to microseconds, as by a database, so time.Now() will do.
type Row = map[string]any

// Table makes the changes of one table.
type Table struct{ *event.Table }

// ColumnSpec is a column of a Table.
type ColumnSpec struct {
	event.Column
	// InKey makes the column a part of the table's key.
	InKey bool
}

// Column describes a column that may be NULL.
func Column(name string, kind event.Kind) ColumnSpec {
	return ColumnSpec{Column: event.Column{Name: name, Type: event.Type{Kind: kind}}}
}

// Key describes a column of the table's key.
func Key(name string, kind event.Kind) ColumnSpec {
	c := Column(name, kind)
	c.NotNull, c.InKey = true, true
	return c
}

// NewTable describes the table "name" or "schema.name".
func NewTable(name string, columns ...ColumnSpec) Table {
	table := &event.Table{TableName: event.TableName{Name: name}}
	if schema, bare, qualified := strings.Cut(name, "."); qualified {
		table.TableName = event.TableName{Schema: schema, Name: bare}
	}
	for i, c := range columns {
		if table.Columns = append(table.Columns, c.Column); c.InKey {
			table.Key = append(table.Key, i)
		}
	}
	return Table{table}
}

// Change is one event of a transaction.
type Change struct {
	event event.Event
	err   error
}

// Insert adds a row. The columns that it leaves out are NULL.
func (t Table) Insert(row Row) Change { return t.change(event.OpInsert, nil, t.whole(row)) }

// Update changes a row. The columns that either leaves out are absent, as are those that a source
// does not send. With a nil before, the key has not changed.
func (t Table) Update(before, after Row) Change { return t.change(event.OpUpdate, before, after) }

// Delete removes a row, of which a source may send just the key.
func (t Table) Delete(row Row) Change { return t.change(event.OpDelete, row, nil) }

// Truncate removes all rows.
func (t Table) Truncate() Change { return t.change(event.OpTruncate, nil, nil) }

// SchemaChange reports that rows changed with no row events, as in "lost a partition".
func (t Table) SchemaChange(cause string) Change {
	return Change{event: event.SchemaChange(t.TableName, cause)}
}

// Alter reports a change to the table, such as a drop or a new column.
func (t Table) Alter(a event.Alteration) Change { return Change{event: a.Event(t.TableName)} }

func (t Table) whole(row Row) Row {
	whole := Row{}
	for _, c := range t.Columns {
		whole[c.Name] = nil
	}
	maps.Copy(whole, row)
	return whole
}

func (t Table) change(op event.Op, before, after Row) Change {
	c := Change{event: event.Event{Op: op, Table: t.Table}}
	if before != nil {
		c.event.Before, c.err = event.NewRowFromMap(t.Table, stored(before))
	}
	if after != nil && c.err == nil {
		c.event.After, c.err = event.NewRowFromMap(t.Table, stored(after))
	}
	return c
}

func stored(row Row) Row {
	row = maps.Clone(row)
	for name, value := range row {
		if t, isTime := value.(time.Time); isTime {
			row[name] = t.Truncate(time.Microsecond)
		}
	}
	return row
}
