package sqlite

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// rename is a table's change of name, which the change with the number seq reports.
type rename struct {
	from, to event.TableName
	seq      int64
}

// newName returns the name under which a renamed table is followed, or "".
func (r *refit) newName() string {
	if r.layout == nil || r.next == nil || r.broken || r.next.Name == r.layout.Table.Name {
		return ""
	}
	return r.next.Name
}

// announce tells the sink what is captured. A renamed table keeps its old name there until the
// report of the rename has been sent, or listeners would take it for a new one. The caller holds mu.
func (c *Connector) announce(tables []event.TableName, since int64) error {
	c.selected, tables = tables, append([]event.TableName{}, tables...)
	for _, r := range slices.Backward(c.renames) {
		if place := slices.Index(tables, r.to); r.seq > c.told && place >= 0 {
			tables[place] = r.from
		}
	}
	slices.SortFunc(tables, event.TableName.Compare)
	if tables = slices.Compact(tables); c.captured != nil && slices.Equal(c.captured, tables) {
		return nil
	}
	if err := c.sink.Capturing(tables, event.Position(since)); err != nil {
		return err
	}
	c.captured = tables
	return nil
}

// announceRenames follows the commit of a transaction that reports some.
func (c *Connector) announceRenames(position int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.told = position
	return c.announce(c.selected, position-1)
}
