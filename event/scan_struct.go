package event

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrNoRow is the error of scanning a row that the event does not have.
var ErrNoRow = errors.New("the event has no such row")

// Scan fills the exported fields of the struct that into points at, as Field.Scan does. A field
// takes the column that its tag names, as in `db:"card_number"`, or else the one with its own name,
// whatever the letter case and underscores. Columns without a field are passed over.
//
// A field whose column is absent or unknown is an error, unless it is tagged `db:",optional"`: then
// it is left as it is. `db:"-"` leaves a field out. The fields of an embedded struct count as its own.
func (r Record) Scan(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("cannot scan a row into %T: pass a pointer to a struct", into)
	}
	if !r.Exists() {
		return fmt.Errorf("cannot scan a row of %s: %w", r.Table, ErrNoRow)
	}
	target = target.Elem()
	members, err := membersFor(target.Type(), r.Table)
	if err != nil {
		return err
	}
	var room [32]Value
	values := r.Row.Values(room[:0])
	for _, m := range members {
		f := r.field(m.column, values[m.column])
		if f.IsAbsent() && m.optional {
			continue
		}
		if err := f.store(target.FieldByIndex(m.Index)); err != nil {
			if f.IsAbsent() {
				err = fmt.Errorf(`%w: to allow that, tag the field db:",optional" or make it an event.Field`, err)
			}
			return f.cannotRead(m.describe(), err)
		}
	}
	return nil
}

// member is a struct's field, and the column that fills it.
type member struct {
	reflect.StructField
	column   int
	optional bool
}

func (m member) describe() string { return fmt.Sprintf("field %s (%s)", m.Name, m.Type) }

type scanPlan struct {
	table   *Table
	members []member
}

// scanPlans holds, for each struct type, the *atomic.Pointer[scanPlan] of the table last scanned.
var scanPlans sync.Map

func membersFor(structure reflect.Type, table *Table) ([]member, error) {
	entry, known := scanPlans.Load(structure)
	if !known {
		entry, _ = scanPlans.LoadOrStore(structure, new(atomic.Pointer[scanPlan]))
	}
	last := entry.(*atomic.Pointer[scanPlan])
	if plan := last.Load(); plan != nil && plan.table == table {
		return plan.members, nil
	}
	members, err := matchMembers(structure, nil, table)
	if err == nil {
		last.Store(&scanPlan{table, members})
	}
	return members, err
}

func matchMembers(structure reflect.Type, path []int, table *Table) (members []member, err error) {
	for field := range structure.Fields() {
		field.Index = slices.Concat(path, field.Index)
		name, option, _ := strings.Cut(field.Tag.Get("db"), ",")
		if field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct {
			embedded, err := matchMembers(field.Type, field.Index, table)
			if err != nil {
				return nil, err
			}
			members = append(members, embedded...)
			continue
		}
		if !field.IsExported() || name == "-" {
			continue
		}
		m := member{StructField: field, column: table.ColumnIndex(cmp.Or(name, field.Name)), optional: option == "optional"}
		if m.column < 0 && name == "" {
			m.column, err = similarColumn(table, field.Name)
		}
		if err == nil && m.column < 0 && !m.optional {
			err = fmt.Errorf(`%w: tag the field db:"COLUMN", db:",optional" or db:"-"`, ErrNoColumn)
		}
		if err != nil {
			return nil, &ValueError{Table: table.TableName, Column: cmp.Or(name, field.Name), Attempt: "be read as " + m.describe(), Err: err}
		}
		if m.column >= 0 {
			members = append(members, m)
		}
	}
	return members, nil
}

// similarColumn finds a column whatever its letter case and underscores, or returns -1.
func similarColumn(table *Table, name string) (int, error) {
	similar := func(c Column) bool {
		return strings.EqualFold(strings.ReplaceAll(c.Name, "_", ""), strings.ReplaceAll(name, "_", ""))
	}
	i := slices.IndexFunc(table.Columns, similar)
	if i >= 0 && slices.ContainsFunc(table.Columns[i+1:], similar) {
		return i, errors.New(`several columns have such a name: tag the field db:"COLUMN"`)
	}
	return i, nil
}
