package dispatch

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// A listener that is no Copier keeps the rows of an interrupted copy. So before the next attempt
// it gets the changes that took rows away, of which a newer snapshot cannot tell.

// unfinishedMark stands in a cursor for the stamp of a table whose copy has only begun.
const unfinishedMark = "unfinished"

// markUnfinished is called before rows are delivered. A table with an earlier copy needs no mark,
// since it is owed all its changes; and with snapshot: never only a resync's mark brings a copy.
func (c *copier) markUnfinished(t *tableCopy) error {
	name := t.source.TableName
	if c.own != nil || t.begun || c.had(name) || c.NoSnapshot {
		return nil
	}
	t.begun = true
	return c.record(name, unfinishedMark)
}

// withoutRowsToCome drops, in a pass that leads up to a copy, the shown events that only add or
// change rows of an unfinished table.
func (f *follower) withoutRowsToCome(events []event.Event) []event.Event {
	if f.until == forever {
		return events
	}
	unfinished := map[event.TableName]bool{}
	for table, stamp := range f.cursor.Views {
		if stamp == unfinishedMark {
			unfinished[f.View.Name(table)] = true
		}
	}
	return slices.DeleteFunc(events, func(e event.Event) bool {
		return unfinished[e.Table.TableName] && (e.Op == event.OpInsert || e.Op == event.OpUpdate && !e.KeyChanged())
	})
}

// seemsWhole reports whether the cursor shows that the listener has all its tables. That of a
// Copier cannot, since only the listener knows.
func (d *Dispatcher) seemsWhole(cursor eventqueue.Cursor) bool {
	if _, copies := d.Listener.(listener.Copier); copies {
		return d.Snapshot == nil
	}
	for _, stamp := range cursor.Views {
		if stamp == unfinishedMark || marksResync(stamp) {
			return false
		}
	}
	captured := d.Queue.Captured()
	return d.Snapshot == nil || captured != nil && len(d.missing(cursor.Copied, captured)) == 0
}
