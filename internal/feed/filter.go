package feed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

const maxFilterTables = 100

// filter is a subscriber's own choice. It works on what the group shows, so it cannot probe a
// column that is excluded or masked. Only the press uses it, under its lock.
type filter struct {
	// text is empty for the filter that passes everything.
	text   string
	tables matcher
	lens   *view.Lens
}

// newFilter refuses a table that is named outright, but is not among those shown.
func newFilter(tables []string, where string, shown []event.TableName) (*filter, error) {
	switch {
	case len(tables) == 0 && where == "":
		return &filter{}, nil
	case len(tables) == 0:
		tables = []string{"*.*"}
	case len(tables) > maxFilterTables:
		return nil, refusal(wire.BadFilter, "a subscription may name %d tables: use a star for more", maxFilterTables)
	}
	f := &filter{text: fmt.Sprintf("%q %q", tables, where)}
	for _, name := range tables {
		pattern, err := event.ParsePattern(name)
		if err != nil {
			return nil, refusal(wire.BadFilter, "%v", err)
		}
		if _, exact := pattern.Literal(); exact && !slices.ContainsFunc(shown, pattern.Matches) {
			return nil, refusal(wire.BadFilter, "the group shows subscribers no table %.80q: see its subscribers section", name)
		}
		f.tables.Selection = append(f.tables.Selection, pattern)
	}
	everyTable, err := event.ParsePattern("*.*")
	if err != nil {
		return nil, err
	}
	rule := view.Rule{Pattern: everyTable, Options: view.Options{Where: where}}
	var rows *view.View
	if err = rule.Check(); err == nil {
		rows, err = view.New(view.Rules{rule}, nil)
	}
	if err != nil {
		return nil, refusal(wire.BadFilter, "%v", err)
	}
	f.lens = rows.Lens()
	return f, nil
}

func (f *filter) key(at place) pageKey { return pageKey{at.mark, at.offset, f.text} }

// apply works in place.
func (f *filter) apply(events []event.Event) ([]event.Event, error) {
	if f.text == "" {
		return events, nil
	}
	events = f.tables.keep(events)
	kept := events[:0]
	for i := range events {
		var err error
		if kept, err = f.lens.Apply(kept, events[i:i+1]); err == nil {
			continue
		}
		if misfit, is := errors.AsType[*view.Error](err); !is || !misfit.PartialRow() {
			return nil, refusal(wire.BadFilter, "%v", err)
		}
		kept = append(kept, events[i]) // the subscriber may see it, and could never get past a refusal
	}
	return kept, nil
}

// matcher remembers what its selection has said.
type matcher struct {
	event.Selection
	answers map[event.TableName]bool
}

// keep removes the events of other tables, in place.
func (m *matcher) keep(events []event.Event) []event.Event {
	if m.answers == nil {
		m.answers = map[event.TableName]bool{}
	}
	var last *event.Table
	var matches, known bool
	return slices.DeleteFunc(events, func(e event.Event) bool {
		if e.Table != last {
			last = e.Table
			if matches, known = m.answers[last.TableName]; !known {
				matches = m.Matches(last.TableName)
				m.answers[last.TableName] = matches
			}
		}
		return !matches
	})
}
