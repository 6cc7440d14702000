package event

import (
	"bytes"
	"slices"
	"strings"
)

// Record is a row together with its table, which gives its values names and types. Without a
// Row, all its values are absent.
type Record struct {
	Table *Table
	Row   Row
}

// Old returns the row before an update or delete. The source may send only its key, or for an
// update that kept its key nothing.
func (e *Event) Old() Record { return Record{e.Table, e.Before} }

// New returns the row of an insert, update or copy, as the source sent it.
func (e *Event) New() Record {
	if e.Op == OpSchemaChange {
		return Record{Table: e.Table}
	}
	return Record{e.Table, e.After}
}

// Current returns all that is known of the row: the old row of a delete, or else the new one, with
// the old row's values where it has none.
func (e *Event) Current() Record {
	switch {
	case e.Op == OpDelete:
		return e.Old()
	case len(e.Before) > 0 && !e.After.Complete():
		return Record{e.Table, Row(nil).AppendMerged(e.Before, e.After)}
	}
	return e.New()
}

// Key returns the key of the Current row. It is empty without a row, or if the table has no key.
func (e *Event) Key() []Field { return e.Current().Key() }

// KeyChanged reports whether an update gave its row another key. Old has the former one.
func (e *Event) KeyChanged() bool {
	return e.Op == OpUpdate && len(e.Before) > 0 && slices.ContainsFunc(e.Table.Key, func(column int) bool {
		return differ(e.Before.At(column), e.After.At(column))
	})
}

// Changed names the columns to which the event gave a new value. Where the source does not send
// the old one, a column counts as changed. A delete has none.
func (e *Event) Changed() []string {
	var names []string
	old := e.Before.Values(nil)
	for i, is := range e.New().Row.Values(nil) {
		was := Value{Class: Absent}
		if len(old) > 0 {
			was = old[i]
		} else if e.Op == OpUpdate && slices.Contains(e.Table.Key, i) {
			continue
		}
		if differ(was, is) {
			names = append(names, e.Table.Columns[i].Name)
		}
	}
	return names
}

func differ(was, is Value) bool {
	return is.Class != Absent && (was.Class != is.Class || !bytes.Equal(was.Data, is.Data))
}

// Clone returns an event that outlives its batch. It shares the Table, which never changes.
func (e *Event) Clone() Event {
	clone := *e
	clone.Before, clone.After = slices.Clone(e.Before), slices.Clone(e.After)
	return clone
}

// Clone returns a batch that stays valid after the listener has returned.
func (b Batch) Clone() Batch {
	b.Events = slices.Clone(b.Events)
	for i := range b.Events {
		b.Events[i] = b.Events[i].Clone()
	}
	return b
}

// Exists reports whether the event has this row.
func (r Record) Exists() bool { return len(r.Row) > 0 }

// Get returns a column by its exact name. If there is none, the Field is absent, and its errors say so.
func (r Record) Get(column string) Field {
	i := r.Table.ColumnIndex(column)
	if i < 0 {
		return Field{Column: &Column{Name: column}, Value: Value{Class: Absent}, table: r.Table.TableName, unknown: true}
	}
	return r.At(i)
}

// At returns a column by its place in the table.
func (r Record) At(column int) Field {
	if !r.Exists() {
		return r.field(column, Value{Class: Absent})
	}
	return r.field(column, r.Row.At(column))
}

func (r Record) field(column int, v Value) Field {
	return Field{Column: &r.Table.Columns[column], Value: v, table: r.Table.TableName}
}

// Fields returns the columns that are not absent, in the table's order.
func (r Record) Fields() []Field {
	fields := make([]Field, 0, len(r.Table.Columns))
	for i, rest := 0, r.Row; len(rest) > 0; i++ {
		var v Value
		if v, rest = rest.Next(); v.Class != Absent {
			fields = append(fields, r.field(i, v))
		}
	}
	return fields
}

// Key returns the columns that identify the row, if it exists.
func (r Record) Key() []Field {
	if !r.Exists() {
		return nil
	}
	key := make([]Field, len(r.Table.Key))
	for i, column := range r.Table.Key {
		key[i] = r.At(column)
	}
	return key
}

// Map returns what Field.Any gives for each column that is not absent, or nil without a row.
func (r Record) Map() map[string]any {
	if !r.Exists() {
		return nil
	}
	values := make(map[string]any, len(r.Table.Columns))
	for _, f := range r.Fields() {
		values[f.Name()], _ = f.Any() // fails only for what is absent
	}
	return values
}

// String is for people to read, as in "id=7 status=paid".
func (r Record) String() string {
	var parts []string
	for _, f := range r.Fields() {
		parts = append(parts, f.Name()+"="+f.String())
	}
	return strings.Join(parts, " ")
}
