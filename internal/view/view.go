package view

import (
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// View is a list of tables with their options. Any goroutine may use it. A nil View shows
// everything as it is.
type View struct{}

// New returns nil if no rule has options. The secret keys the hashes.
func New(rules Rules, _ []byte) (*View, error) {
	if slices.ContainsFunc(rules, func(r Rule) bool { return !r.IsZero() }) {
		return nil, errors.ErrUnsupported
	}
	return nil, nil
}

// Name returns the name under which a source table is shown.
func (v *View) Name(source event.TableName) event.TableName { return source }

// Table returns a definition as it is shown, or why the options do not fit it.
func (v *View) Table(source *event.Table) (*event.Table, error) { return source, nil }

// Source shows a source's rows through the view.
func (v *View) Source(source listener.Source) listener.Source { return source }

// Lens applies a View to events, on one goroutine.
type Lens struct{}

// Lens returns a new Lens.
func (v *View) Lens() *Lens { return nil }

// Apply appends to into the events as they are shown, and leaves the given ones unchanged, unless
// into is events[:0]. It drops those that a filter hides, but not those of unselected tables.
// On an error it returns what came before the event that failed.
func (l *Lens) Apply(into, events []event.Event) ([]event.Event, error) {
	return append(into, events...), nil
}
