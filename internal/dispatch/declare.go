package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// A source without snapshots defines its tables by its events alone. A Copier hears of each in a
// copy without rows, before its first event.

// findUndeclared reports whether the batch in hand has a table that a Copier has yet to hear of.
func (f *follower) findUndeclared() bool {
	if !f.copies || f.Snapshot != nil {
		return false
	}
	found := map[event.TableName]*event.Table{}
	f.batches.Events = slices.DeleteFunc(f.batches.Events, func(e event.Event) bool {
		if _, declared := f.copied[e.Table.TableName]; declared || found[e.Table.TableName] != nil {
			return false
		}
		if len(e.Table.Columns) > 0 {
			found[e.Table.TableName] = e.Table
		}
		return len(e.Table.Columns) == 0 // a table that it never had can lose nothing
	})
	f.undeclared = slices.SortedFunc(maps.Values(found), func(a, b *event.Table) int { return a.Compare(b.TableName) })
	return len(found) > 0
}

func (d *Dispatcher) declare(ctx context.Context, at place) error {
	c := &copier{Dispatcher: d, at: at, position: at.reached, proof: at.CopyProofs[at.reached], attached: slices.Collect(maps.Keys(at.Copied))}
	for _, streamed := range d.undeclared {
		c.tables, c.attached = append(c.tables, withPrimaryKey(streamed)), append(c.attached, streamed.TableName)
	}
	d.undeclared = nil
	return c.run(ctx)
}

// withPrimaryKey adds to a streamed definition what its key implies.
func withPrimaryKey(streamed *event.Table) *event.Table {
	whole := *streamed
	whole.Columns = slices.Clone(whole.Columns)
	for _, place := range whole.Key {
		whole.Columns[place].NotNull = true
	}
	if len(whole.Key) > 0 {
		whole.Indexes = []event.Index{{Columns: whole.ColumnNames(whole.Key), Primary: true, Unique: true, Constraint: true}}
	}
	return &whole
}
