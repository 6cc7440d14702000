package pipeline

import (
	"maps"
	"slices"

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

func (s selection) differs(other selection) bool {
	return s.heard != other.heard || !config.SameTables(s.tables, other.tables) || !config.SameTables(s.fullRows, other.fullRows)
}

// selection adds to the configured tables those that a cursor still counts on. Were their capture
// to break, a listener that got them back would have a copy in place of its undelivered events.
func (p *pipeline) selection() selection {
	definition := p.Definition()
	s := selection{tables: definition.Tables(), fullRows: definition.Rules().NeedOldRows(), heard: p.heard()}
	unwanted := slices.DeleteFunc(p.capturedTables(), s.tables.Matches)
	for _, name := range p.queue.Cursors() {
		cursor, _ := p.queue.Cursor(name)
		l, attached := definition.Listener(name), selectionOf(cursor)
		for _, table := range unwanted {
			if _, copied := cursor.Copied[table]; copied || attached.Matches(table) && (l == nil || l.Options.NoSnapshot) {
				s.tables = append(s.tables, table.Pattern().Optional())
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
