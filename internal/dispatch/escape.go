package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// A copy holds the outcome of schema changes that its listener has skipped or has yet to read. So the
// cursor keeps those that could carry hidden data to another name, and each copy is judged by them,
// and by the ones that are still queued.

// withDoubt adds a schema change, if it is such a one. The listener had come as far as after.
func (d *Dispatcher) withDoubt(doubts []eventqueue.Doubt, e *event.Event, after event.Position) []eventqueue.Doubt {
	table, position := e.Table.TableName, e.Transaction.Position
	known := func(old eventqueue.Doubt) bool { return old.Position == position && old.Order == e.TotalOrder }
	if position <= after || !d.View.Conceals() || slices.ContainsFunc(doubts, known) {
		return doubts
	}
	a := e.Alteration()
	if !d.View.MayReveal(table, a) {
		return doubts
	}
	return append(doubts, eventqueue.Doubt{Table: table, After: after, Position: position, Order: e.TotalOrder, Change: slices.Clone(e.After)})
}

func doubted(doubt eventqueue.Doubt) event.Alteration {
	return (&event.Event{After: doubt.Change}).Alteration()
}

// noteDoubt sees each schema change as it is read, wanted or not.
func (f *follower) noteDoubt(e *event.Event) {
	if f.parent == nil && f.Snapshot != nil && f.SnapshotAfter == nil {
		f.cursor.Doubts = f.withDoubt(f.cursor.Doubts, e, f.reached)
	}
}

// saveDoubts precedes the delivery of a batch. While no copy is due, it forgets the changes that a copy has passed.
func (f *follower) saveDoubts() error {
	if len(f.cursor.Doubts) == 0 {
		return nil
	}
	if f.until == forever && f.aside == nil && f.captured != nil && !f.awaitsNamed() {
		f.cursor.Doubts = slices.DeleteFunc(f.cursor.Doubts, func(doubt eventqueue.Doubt) bool {
			_, captured := f.captured.Since[doubt.Table]
			return f.copied[doubt.Table] >= doubt.Position || !f.View.MayReveal(doubt.Table, doubted(doubt)) ||
				!captured && !f.View.ConcealsByName(doubt.Table)
		})
	}
	return f.moveCursor()
}

// awaitsNamed reports whether a table that is attached by name is absent, as it is halfway through a swap.
func (f *follower) awaitsNamed() bool {
	present := map[string]bool{}
	for table := range f.captured.Since {
		present[table.Name] = true
	}
	return slices.ContainsFunc(f.Tables, func(p event.Pattern) bool {
		table, exact := p.Literal()
		return exact && !present[table.Name]
	})
}

// refuseEscapes fails if the snapshot may show what options hide. A resync is the operator's word that it does not.
func (c *copier) refuseEscapes(ctx context.Context) error {
	if !c.View.Conceals() || c.SnapshotAfter != nil {
		return nil
	}
	cursor, _ := c.Queue.Cursor(c.Name) // a stage's parent's
	tables := slices.DeleteFunc(slices.Clone(c.tables), func(t *event.Table) bool { return marksResync(cursor.Views[t.TableName]) })
	for _, t := range tables {
		if err := c.View.CheckWorkTable(t.TableName); err != nil {
			return err
		}
	}
	if first := c.parent == nil && !c.at.InUse && len(c.at.Copied) == 0; first || len(tables) == 0 {
		return nil
	}
	doubts, err := c.allDoubts(ctx, cursor)
	for i := 0; i < len(doubts) && err == nil; i++ {
		if err = c.judge(doubts[i], doubts, tables); err != nil {
			return fmt.Errorf("%w; or, if the options are right as they are, run sqlsync listener resync", err)
		}
	}
	return err
}

// allDoubts adds to a cursor's doubts those between it and the snapshot.
func (c *copier) allDoubts(ctx context.Context, cursor eventqueue.Cursor) ([]eventqueue.Doubt, error) {
	if _, err := c.awaitQueue(ctx); err != nil {
		return nil, err
	}
	reader, err := c.Queue.Read(cursor.Position)
	if errors.Is(err, eventqueue.ErrTrimmed) {
		return cursor.Doubts, nil
	} else if err != nil {
		return nil, err
	}
	defer reader.Close()
	doubts := cursor.Doubts
	notes := func(e *event.Event) bool {
		if e.Transaction.Position <= c.position {
			doubts = c.withDoubt(doubts, e, cursor.Position)
		}
		return false
	}
	blocks := &batcher{reader: reader, wants: func(event.TableName) event.Position { return forever }, ends: notes, limit: maxBatchEvents}
	for ctx.Err() == nil {
		blocks.reset()
		if err := blocks.fill(); err != nil {
			return nil, err
		}
		if blocks.size == 0 || max(blocks.Position, blocks.continuing) > c.position {
			break
		}
	}
	return doubts, ctx.Err()
}

// judge fails if a change may have brought hidden data into one of the tables.
func (c *copier) judge(doubt eventqueue.Doubt, all []eventqueue.Doubt, tables []*event.Table) error {
	a, captured := doubted(doubt), c.Queue.Captured()
	isNew := func(table event.TableName) bool {
		since, found := captured.Since[table]
		replaces := func(other eventqueue.Doubt) bool { return other.Table == table && doubted(other).Replaced }
		return !found || since >= doubt.After || slices.ContainsFunc(all, replaces)
	}
	left := c.View.MayLeave(doubt.Table, a) && isNew(doubt.Table)
	for _, t := range tables {
		if t.TableName == doubt.Table {
			if err := c.View.CheckRenames(doubt.Table, a); err != nil {
				return err
			}
		} else if left && isNew(t.TableName) && c.View.Resembles(t, doubt.Table) {
			return fmt.Errorf("table %s has options that hide data, and %s, while table %s is new or replaced, and may have its rows: "+
				"give that one the same options, and run sqlsync reload", doubt.Table, a.Cause, t.TableName)
		}
	}
	return nil
}
