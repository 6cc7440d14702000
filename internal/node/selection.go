package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// selection is what a connector is to capture.
type selection struct {
	tables, fullRows event.Selection
	// heard is set if a listener wants the connection's states, which cost the source a barrier.
	heard bool
}

func captureOf(g *config.Group) selection {
	return selection{tables: g.Tables(), fullRows: g.Rules().NeedOldRows()}
}

func (s selection) differs(other selection) bool {
	return s.heard != other.heard || !slices.Equal(patternsOf(s.tables), patternsOf(other.tables)) ||
		!slices.Equal(patternsOf(s.fullRows), patternsOf(other.fullRows))
}

// selection adds to the configured tables those that a cursor still counts on. Were their capture
// to break, a listener that got them back would have a copy in place of its undelivered events.
func (p *pipeline) selection() selection {
	definition := p.definition()
	s := captureOf(definition)
	s.heard = p.heard()
	unwanted := slices.DeleteFunc(p.capturedTables(), s.tables.Matches)
	for _, name := range p.queue.Cursors() {
		cursor, _ := p.queue.Cursor(name)
		l, attached := listenerOf(definition, name), selectionOf(cursor)
		for _, table := range unwanted {
			if _, copied := cursor.Copied[table]; copied || attached.Matches(table) && (l == nil || l.Options.NoSnapshot) {
				s.tables = append(s.tables, exactly(table)...)
			}
		}
	}
	return s
}

// selectionOf returns the tables that a cursor's listener has not been detached from.
func selectionOf(cursor eventqueue.Cursor) (tables event.Selection) {
	for _, text := range cursor.Tables {
		if pattern, err := event.ParsePattern(text); err == nil {
			tables = append(tables, pattern)
		}
	}
	return tables
}

func (p *pipeline) capturedTables() []event.TableName {
	if captured := p.queue.Captured(); captured != nil {
		return slices.SortedFunc(maps.Keys(captured.Since), event.TableName.Compare)
	}
	return nil
}

// exactly selects one table for as long as it exists, or none if no pattern can name it.
func exactly(table event.TableName) event.Selection {
	quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
	text := quote(table.Name)
	if table.Schema != "" {
		text = quote(table.Schema) + "." + text
	}
	pattern, err := event.ParsePattern(text)
	if err != nil {
		return nil
	}
	return event.Selection{pattern.Optional()}
}
