package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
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
	if s.heard = p.heard(); definition.Connector != nil {
		return s
	}
	unwanted := slices.DeleteFunc(p.capturedTables(), s.tables.Matches)
	for _, name := range p.queue.Cursors() {
		cursor, _ := p.queue.Cursor(name)
		// The queue does not know the tables of a listener that keeps track of its own copies.
		unknown := len(cursor.Copied) == 0 && !p.defines(name)
		for _, table := range unwanted {
			if _, has := cursor.Copied[table]; has || unknown {
				s.tables = append(s.tables, exactly(table)...)
			}
		}
	}
	return s
}

func (p *pipeline) capturedTables() []event.TableName {
	if captured := p.queue.Captured(); captured != nil {
		return slices.SortedFunc(maps.Keys(captured.Since), event.TableName.Compare)
	}
	return nil
}

// exactly selects one table, or none if no pattern can name it.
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
	return event.Selection{pattern}
}
