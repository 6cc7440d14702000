package sqlite

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
)

// outdated is what has been reported of a retired layout, ahead of the entry that ends it.
type outdated struct {
	// table lacks the dropped columns, whose places gone holds.
	table *event.Table
	gone  []int
	// void is set once the table is to be copied again, which makes its changes needless.
	void bool
}

// report adds a schema change. No snapshot lies between it and its transaction's start, since
// taking one first fits the triggers.
func (d *decoder) report(table event.TableName, a event.Alteration) error {
	a.After = d.after
	d.event = a.Event(table)
	return d.sink.Add(&d.event)
}

func (d *decoder) takeAlteration(e *entry) error {
	name, a := event.TableName{Name: string(e.values.At(0).Data)}, event.Alteration{Cause: string(e.values.At(1).Data)}
	if err := json.Unmarshal(e.values.At(2).Data, &a); err != nil {
		return d.gap(fmt.Sprintf("holds a schema change that cannot be read (%v)", err))
	}
	id, _ := strconv.ParseInt(string(e.values.At(3).Data), 10, 64) // zero is no layout's
	if known := d.outdated[id]; known != nil {
		a.Removed = slices.DeleteFunc(a.Removed, func(column string) bool { return known.table.ColumnIndex(column) < 0 })
		delete(d.outdated, id)
	}
	d.added, d.renamed = a.Added, d.renamed || a.NewName(name) != name
	return d.report(name, a)
}

// takeRefill adds the update that gives a row the values of its new columns.
func (d *decoder) takeRefill(e *entry) error {
	l, err := d.layout(e.table)
	if err != nil {
		return err
	}
	d.event = event.Event{Op: event.OpUpdate, Table: l.Table, After: l.image(e.values).row}
	for place, value := range d.event.After.Values(nil) {
		if fill, added := d.added[l.Table.Columns[place].Name]; added {
			value = fill
		}
		d.event.Before = d.event.Before.Append(value)
	}
	return d.sink.Add(&d.event)
}

// addOutdated adds a change that may have been made after its table was altered.
func (d *decoder) addOutdated(s step) error {
	l := s.layout
	known := d.outdated[l.id]
	if known == nil {
		known = &outdated{table: l.Table}
		d.outdated[l.id] = known
	}
	if l.DoubtedAfter != 0 && d.at > l.DoubtedAfter {
		if known.void {
			return nil
		}
		known.void = true
		return d.report(l.Table.TableName, event.Alteration{Cause: "was written while sqlsync's triggers may have taken one column for another", Recopy: true})
	}
	if removed := known.learn(l.Table, s.before.row, s.after.row); removed != nil {
		if err := d.report(l.Table.TableName, event.Alteration{Cause: "lost a column", Definition: known.table, Removed: removed}); err != nil {
			return err
		}
	}
	d.event = event.Event{Op: s.op, Table: known.table, Before: known.narrow(s.before.row), After: known.narrow(s.after.row)}
	return d.sink.Add(&d.event)
}

// learn returns the columns that rows of a table are the first to show as dropped.
func (o *outdated) learn(table *event.Table, rows ...event.Row) (removed []string) {
	for _, row := range rows {
		for place, value := range row.Values(nil) {
			if isGone(value) && !slices.Contains(o.gone, place) {
				o.gone, removed = append(o.gone, place), append(removed, table.Columns[place].Name)
			}
		}
	}
	if removed != nil {
		narrower := *table
		narrower.Columns = slices.Clone(table.Columns)
		for _, place := range o.gone {
			narrower.Columns[place].Unsent = true
		}
		o.table = narrower.Streamed()
	}
	return removed
}

func (o *outdated) narrow(row event.Row) (narrower event.Row) {
	if len(o.gone) == 0 {
		return row
	}
	for place, value := range row.Values(nil) {
		if !slices.Contains(o.gone, place) {
			narrower = narrower.Append(value)
		}
	}
	return narrower
}
