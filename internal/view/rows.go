package view

import "github.com/sqlsync-io/sqlsync/event"

// Origin returns the place of the source's column that is shown at a place, and whether it is
// masked. Table must have accepted the definition.
func (v *View) Origin(source *event.Table, shown int) (place int, masked bool) {
	if v != nil {
		if s, err := v.shape(source); err == nil && s.from != nil {
			return s.from[shown].place, s.from[shown].mask != ""
		}
	}
	return shown, false
}

// Rows returns what shows a table's whole rows, on one goroutine: nil for one that a filter hides.
// It is nil itself if they stay as they are.
func (v *View) Rows(source *event.Table) func(event.Row) (event.Row, error) {
	if v == nil {
		return nil
	}
	s, err := v.shape(source)
	if err != nil {
		return func(event.Row) (event.Row, error) { return nil, err }
	} else if s.test == nil && s.from == nil {
		return nil
	}
	l := v.Lens()
	return func(row event.Row) (event.Row, error) {
		e := event.Event{Op: event.OpRead, After: row}
		if shown, err := l.show(s, &e); !shown {
			return nil, err
		}
		return e.After, nil
	}
}
