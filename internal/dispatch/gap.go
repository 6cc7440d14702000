package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// admit fails if the tables must not be attached without an operator's word. The listener first
// gets the changes from before their capture, which that word might discard or show otherwise.
func (c *copier) admit(ctx, eager context.Context, tables []event.TableName, captured *eventqueue.Captured) error {
	err := c.refuseGap(tables)
	if err == nil {
		err = c.refuseRenamed(eager, tables)
	}
	if err == nil || !c.keepsNoCopies() {
		return err
	}
	until := forever
	if c.SnapshotAfter != nil { // such a source names a position that it may never reach
		until = c.Queue.Head().Position
	}
	for _, table := range tables {
		until = min(until, captured.Since[table])
	}
	return cmp.Or(c.catchUp(ctx, eager, until), err)
}

func (c *copier) refuseGap(tables []event.TableName) error {
	if i := slices.IndexFunc(tables, c.had); c.NoSnapshot && i >= 0 && !slices.ContainsFunc(tables, c.at.resyncs) {
		return fmt.Errorf("changes to table %s were missed in a break of its capture, and snapshot is never: to copy it, run sqlsync listener resync", tables[i])
	}
	return nil
}

// refuseRenamed keeps a table from leaving its options behind, by a new name that a star matches.
func (c *copier) refuseRenamed(ctx context.Context, tables []event.TableName) error {
	i := slices.IndexFunc(tables, func(t event.TableName) bool { return !c.had(t) && !c.Tables.Names(t) && !c.at.resyncs(t) })
	if i < 0 || c.SnapshotAfter != nil {
		return nil
	}
	guarded := slices.DeleteFunc(slices.SortedFunc(maps.Keys(c.at.Copied), event.TableName.Compare), func(t event.TableName) bool { return !c.View.ConcealsByName(t) })
	if len(guarded) == 0 {
		return nil
	}
	snapshot, err := c.Snapshot(ctx, guarded)
	if err != nil {
		return fmt.Errorf("opening a snapshot of the source: %w", err)
	}
	defer snapshot.Close()
	for _, name := range guarded {
		if !slices.ContainsFunc(snapshot.Tables(), func(t *event.Table) bool { return t.TableName == name }) {
			return fmt.Errorf("table %s has options that hide data, and is gone, while table %s is new: "+
				"if it was renamed, give its entry the new name, or else remove that entry; then run sqlsync reload", name, tables[i])
		}
	}
	return nil
}

func (c *copier) keepsNoCopies() bool {
	_, copies := c.Listener.(listener.Copier)
	return !copies
}

func (c *copier) had(table event.TableName) bool {
	_, found := c.at.Copied[table]
	return found
}

// catchUp delivers the changes up to a position, of the tables that the listener has had.
func (c *copier) catchUp(ctx, eager context.Context, to event.Position) error {
	err := c.follow(ctx, eager, c.at, to)
	if err == nil {
		c.at, err = c.resume(eager)
	}
	return cmp.Or(err, eager.Err())
}
