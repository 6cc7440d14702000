package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// arrays holds a statement's rows as one array parameter for each column, so that any number of
// rows needs one short statement.
type arrays struct {
	table      *target.Table
	buffer     []byte
	parameters [][]byte
	// values holds, for each parameter, the expression that yields its elements.
	values []string
	// typed holds each parameter as an array of its column's type, or "" where it is text.
	typed []string
	// probed is the first column of the index in which the rows are to be looked up, or "". The
	// planner is then made to take the rows for one, so that it starts from them.
	probed string
}

// add makes parameters of some columns, and returns their names in the relation of from.
func (a *arrays) add(columns []int, rows []event.Row) []string {
	names := make([]string, len(columns))
	// Columns mostly rise, so each row is read from where the last column ended.
	rests, next := slices.Clone(rows), 0
	values := make([]event.Value, len(rows))
	for i, column := range columns {
		if column < next {
			rests, next = append(rests[:0], rows...), 0
		}
		for r := range rests {
			for range column - next + 1 {
				values[r], rests[r] = rests[r].Next()
			}
		}
		next = column + 1
		names[i] = fmt.Sprintf("d.c%d", len(a.values))
		a.addColumn(a.table.Columns[column].Type.Base, values)
	}
	return names
}

func (a *arrays) addColumn(base string, values []event.Value) {
	start, parameter := len(a.buffer), fmt.Sprintf("$%d", len(a.parameters)+1)
	typed := parameter + "::" + base + "[]"
	value := a.unnest(typed)
	extended := appendArray(a.buffer, binaryTypes[base], values)
	if extended == nil {
		// The cast is to the type without limits, since a cast would cut what an assignment refuses.
		typed, value = "", a.unnest(parameter+"::text[]")+"::"+base
		extended = appendArray(a.buffer, binaryTypes["text"], values)
	}
	a.buffer = extended
	a.parameters, a.values, a.typed = append(a.parameters, extended[start:]), append(a.values, value), append(a.typed, typed)
}

// appendArray returns nil unless every value has a binary form.
func appendArray(to []byte, element binaryType, values []event.Value) []byte {
	if element.oid == 0 {
		return nil
	}
	// Dimensions, whether there may be NULLs, element type, length and lower bound.
	for _, field := range [...]uint32{1, 1, element.oid, uint32(len(values)), 1} {
		to = binary.BigEndian.AppendUint32(to, field)
	}
	for _, v := range values {
		if to = appendField(to, element.encode, v); to == nil {
			return nil
		}
	}
	return to
}

// arguments returns the parameters as database/sql takes them.
func (a *arrays) arguments() []any {
	arguments := make([]any, len(a.parameters))
	for i, parameter := range a.parameters {
		arguments[i] = parameter
	}
	return arguments
}

func (a *arrays) unnest(array string) string {
	if a.probed != "" {
		array = "(SELECT " + array + ")" // an array of unknown length counts as ten rows
	}
	return "pg_catalog.unnest(" + array + ")"
}

// from is the rows as a relation d. In a select list, unnest needs no temporary storage.
func (a *arrays) from() string {
	columns := make([]string, len(a.values))
	for i, value := range a.values {
		columns[i] = fmt.Sprintf("%s AS c%d", value, i)
	}
	limit := ""
	if a.probed != "" {
		limit = " LIMIT (SELECT NULL::bigint)" // no limit, but an unknown one counts as a tenth
	}
	return "(SELECT " + strings.Join(columns, ", ") + limit + ") d"
}

// match adds the columns, and returns the condition that they equal those of the table t.
func (a *arrays) match(columns []int, rows []event.Row) string {
	names := a.add(columns, rows)
	for i, column := range columns {
		c, condition := a.table.Columns[column], "t.%s = %s"
		if c.Name == a.probed && c.Type.Kind != event.KindOther {
			// In a table of one row, equality seems to pass over nothing, and so gets no bitmap scan.
			condition += " AND t.%[1]s >= %[2]s"
		}
		names[i] = fmt.Sprintf(condition, quote.Name(c.Name), names[i])
	}
	return strings.Join(names, " AND ")
}

// assign adds the columns, and returns the list that sets them.
func (a *arrays) assign(columns []int, rows []event.Row) string {
	names := a.add(columns, rows)
	return list(columns, func(i, column int) string { return quote.Name(a.table.Columns[column].Name) + " = " + names[i] })
}

func list(columns []int, item func(i, column int) string) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = item(i, column)
	}
	return strings.Join(items, ", ")
}

func all(t *target.Table) []int {
	columns := make([]int, len(t.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}
