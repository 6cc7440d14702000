package view

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// maxLensShapes bounds a Lens's memory when it keeps meeting new definitions.
	maxLensShapes = 1 << 14
	// arenaBytes is how much room for rows is allocated at a time.
	arenaBytes = 64 << 10
)

var errPartialRow = errors.New("where: the source logged too little of a changed row to filter it: " +
	"have it log whole rows (REPLICA IDENTITY FULL, binlog_row_image=FULL), and then run sqlsync listener resync")

// Lens applies a View to events, on one goroutine.
type Lens struct {
	view   *View
	shapes map[*event.Table]*shape
	masker *masker
	// checksTables is set if the Lens itself refuses a migration's work tables.
	checksTables bool
	// was and is hold the values of the event in hand.
	was, is []event.Value
	// row is where a row is built, and arena where it then stays.
	row, arena event.Row
}

// Lens returns a new Lens.
func (v *View) Lens() *Lens {
	if v == nil {
		return nil
	}
	return &Lens{view: v, shapes: map[*event.Table]*shape{}, masker: newMasker(v.secret)}
}

// StreamLens returns a Lens for readers whose tables are never attached, and so are checked as they come.
func (v *View) StreamLens() *Lens {
	l := v.Lens()
	if l != nil {
		l.checksTables = true
	}
	return l
}

// Apply appends to into the events as they are shown, and leaves the given ones unchanged, unless
// into is events[:0]. It drops those that a filter hides, but not those of unselected tables.
// On an error, an *Error, it returns what came before the event that failed.
func (l *Lens) Apply(into, events []event.Event) ([]event.Event, error) {
	if l == nil {
		return append(into, events...), nil
	}
	var table *event.Table
	var s *shape
	for _, e := range events {
		var err error
		if e.Table != table {
			table = e.Table
			s, err = l.shape(table)
		}
		shown := false
		if err == nil {
			shown, err = l.show(s, &e)
		}
		if err != nil {
			return into, Refuse(&e, err)
		}
		if shown {
			into = append(into, e)
		}
	}
	return into, nil
}

// Error is an event to which the options cannot be applied.
type Error struct {
	Position event.Position
	error
}

// Refuse returns the Error of an event.
func Refuse(e *event.Event, cause error) error { return &Error{e.Transaction.Position, cause} }

// PartialRow reports whether the event lacks a value that the filter needs.
func (e *Error) PartialRow() bool { return errors.Is(e.error, errPartialRow) }

func (l *Lens) shape(table *event.Table) (s *shape, err error) {
	if s = l.shapes[table]; s != nil {
		return s, nil
	}
	if l.checksTables && l.view.selected.Matches(table.TableName) {
		if err := l.view.CheckWorkTable(table.TableName); err != nil {
			return nil, err
		}
	}
	if s, err = l.view.shape(table); err == nil {
		if len(l.shapes) == maxLensShapes {
			clear(l.shapes)
		}
		l.shapes[table] = s
	}
	return s, err
}

// show changes an event into what is shown of it, if anything is.
func (l *Lens) show(s *shape, e *event.Event) (shown bool, err error) {
	if e.Op == event.OpSchemaChange && l.view.selected.Matches(e.Table.TableName) {
		e.After, err = l.alter(e)
	}
	e.Table = s.shown
	if err != nil {
		return false, err
	}
	if s.test == nil && s.from == nil || e.Op == event.OpTruncate || e.Op == event.OpSchemaChange {
		return true, nil
	}
	l.was, l.is = e.Before.Values(l.was), e.After.Values(l.is)
	if s.test != nil {
		if shown, err = l.filter(s, e); err != nil {
			return false, fmt.Errorf("table %s: %w", s.source, err)
		} else if !shown {
			return false, nil
		}
	}
	if s.from != nil {
		e.Before, e.After = l.project(s, l.was), l.project(s, l.is)
	}
	return true, nil
}

// filter reports whether an event is shown. It turns an update that crosses the filter into a
// delete or an insert. A row whose old values are not known is taken to have been shown.
func (l *Lens) filter(s *shape, e *event.Event) (shown bool, err error) {
	if e.Op == event.OpDelete {
		matched, known := s.test.Matches(l.was)
		return matched || !known, nil
	}
	if e.Op == event.OpUpdate {
		l.complete(s, e)
	}
	matches, known := s.test.Matches(l.is)
	if !known {
		return false, errPartialRow
	}
	if e.Op != event.OpUpdate {
		return matches, nil
	}
	matched, known := s.test.Matches(l.was)
	switch {
	case !matches && (matched || !known):
		e.Op, e.Cascades, e.Before, e.After, l.is = event.OpDelete, false, l.keep(l.was), nil, l.is[:0]
		return true, nil
	case matches && !matched && !s.whole(l.is):
		return false, errPartialRow
	case matches && !matched && known:
		e.Op, e.Cascades, e.Before = event.OpInsert, false, nil
	}
	if e.Before == nil {
		l.was = l.was[:0]
	}
	return matches, nil
}

// complete fills in what each row of an update tells of the other.
func (l *Lens) complete(s *shape, e *event.Event) {
	if e.Before == nil { // so the key is as it was
		for range l.is {
			l.was = append(l.was, event.Value{Class: event.Absent})
		}
		for _, place := range s.source.Key {
			l.was[place] = l.is[place]
		}
	} else if slices.ContainsFunc(l.is, isAbsent) {
		e.After = event.Row(nil).AppendMerged(e.Before, e.After)
		l.is = e.After.Values(l.is)
	}
}

func isAbsent(v event.Value) bool { return v.Class == event.Absent }

// whole reports whether a source's row has a value for each shown column.
func (s *shape) whole(row []event.Value) bool {
	if s.from == nil {
		return !slices.ContainsFunc(row, isAbsent)
	}
	return !slices.ContainsFunc(s.from, func(from origin) bool { return isAbsent(row[from.place]) })
}

// project returns the shown columns of a source's row.
func (l *Lens) project(s *shape, row []event.Value) event.Row {
	if len(row) == 0 {
		return nil
	}
	l.row = l.row[:0]
	for _, from := range s.from {
		l.row = l.masker.append(l.row, row[from.place], from)
	}
	return l.keepRow()
}

func (l *Lens) keep(row []event.Value) event.Row {
	l.row = l.row[:0]
	for _, v := range row {
		l.row = l.row.Append(v)
	}
	return l.keepRow()
}

// keepRow moves the row that was built to where nothing overwrites it.
func (l *Lens) keepRow() (kept event.Row) {
	if len(l.row) > arenaBytes/4 {
		kept, l.row = l.row, nil
		return kept
	}
	if cap(l.arena)-len(l.arena) < len(l.row) {
		l.arena = make(event.Row, 0, min(2*cap(l.arena)+len(l.row), arenaBytes))
	}
	start := len(l.arena)
	l.arena = append(l.arena, l.row...)
	return slices.Clip(l.arena[start:])
}
