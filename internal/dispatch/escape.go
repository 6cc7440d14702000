package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

// A copy holds the outcome of schema changes that its listener has skipped or has yet to read. So the
// cursor keeps those that could carry hidden data to another name, and each copy is judged by them,
// and by the ones that are still queued. Rows in the stream are judged by those since their table's copy.

// vouchedSuffix follows the mark of a resync that answers a hold for hidden data. Only such a one is the
// operator's word that its tables show none.
const vouchedSuffix = ", vouched"

func (d *Dispatcher) holdForEscape(escape error) error {
	cmp.Or(d.parent, d).escaped.Store(true)
	return fmt.Errorf("%w; or, if the options are right as they are, run sqlsync listener resync", escape)
}

// newResyncMark returns the mark for a resync that is asked for now.
func (d *Dispatcher) newResyncMark() string {
	if d.escaped.Load() {
		return resyncMark + vouchedSuffix
	}
	return resyncMark
}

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

// show applies the lens to a batch, as far as the first row that may have escaped its options.
func (f *follower) show(events []event.Event) ([]event.Event, error) {
	end, escape := f.firstEscape(events)
	shown, err := f.lens.Apply(f.shown[:0], events[:end])
	if err == nil && escape != nil {
		err = view.Refuse(&events[end], escape)
	}
	return shown, err
}

// firstEscape returns how many events are safe to show, and why the next is not.
func (f *follower) firstEscape(events []event.Event) (int, error) {
	doubts := f.cursor.Doubts
	if len(doubts) == 0 || f.parent != nil {
		return len(events), nil
	}
	// cleared holds, for each definition, by how many of the doubts it has been judged.
	cleared, past := map[*event.Table]int{}, 0
	for i := range events {
		e := &events[i]
		for past < len(doubts) && doubts[past].Position <= e.Transaction.Position {
			past++
		}
		if e.Op == event.OpSchemaChange || e.Op == event.OpTruncate || cleared[e.Table] == past {
			continue
		}
		since := slices.DeleteFunc(slices.Clone(doubts[:past]), func(d eventqueue.Doubt) bool { return d.Position <= f.copied[e.Table.TableName] })
		if err := f.judgeMoves(e.Table, since); err != nil {
			return i, f.holdForEscape(err)
		}
		cleared[e.Table] = past
	}
	return len(events), nil
}

// refuseEscapes fails if the tables may show what options hide, unless the operator has vouched for them.
func (c *copier) refuseEscapes(ctx context.Context) error {
	if !c.View.Conceals() {
		return nil
	}
	cursor, _ := c.Queue.Cursor(c.Name) // a stage's parent's
	resyncs := func(t *event.Table) bool { return marksResync(cursor.Views[t.TableName]) }
	tables := slices.DeleteFunc(slices.Clone(c.tables), func(t *event.Table) bool { return strings.HasSuffix(cursor.Views[t.TableName], vouchedSuffix) })
	first := c.parent == nil && !c.at.InUse && len(c.at.Copied) == 0 && !slices.ContainsFunc(tables, resyncs)
	var doubts []eventqueue.Doubt
	if !first && len(tables) > 0 && c.SnapshotAfter == nil {
		var err error
		if doubts, err = c.allDoubts(ctx, cursor); err != nil {
			return err
		}
	}
	for _, t := range tables {
		if err := cmp.Or(c.View.CheckWorkTable(t.TableName), c.judgeRenames(t.TableName, doubts), c.judgeMoves(t, doubts)); err != nil {
			return c.holdForEscape(err)
		}
	}
	cmp.Or(c.parent, c.Dispatcher).escaped.Store(false)
	return nil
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

// judgeRenames fails if the changes may have brought hidden data into one of the table's shown columns.
func (d *Dispatcher) judgeRenames(table event.TableName, doubts []eventqueue.Doubt) error {
	var alterations []event.Alteration
	for _, doubt := range doubts {
		if doubt.Table == table {
			alterations = append(alterations, doubted(doubt))
		}
	}
	return d.View.CheckRenames(table, alterations)
}

// judgeMoves fails if the changes may have brought another table's hidden data into this one.
func (d *Dispatcher) judgeMoves(t *event.Table, doubts []eventqueue.Doubt) error {
	captured := d.Queue.Captured()
	for _, doubt := range doubts {
		if doubt.Table == t.TableName || !d.View.Resembles(t, doubt.Table) {
			continue
		}
		isNew := func(table event.TableName) bool {
			since, found := captured.Since[table]
			replaces := func(other eventqueue.Doubt) bool { return other.Table == table && doubted(other).Replaced }
			return !found || since >= doubt.After || slices.ContainsFunc(doubts, replaces)
		}
		if a := doubted(doubt); d.View.MayLeave(doubt.Table, a) && isNew(doubt.Table) && isNew(t.TableName) {
			return fmt.Errorf("table %s has options that hide data, and %s, while table %s is new or replaced, and may have its rows: "+
				"give that one the same options, and run sqlsync reload", doubt.Table, a.Cause, t.TableName)
		}
	}
	return nil
}
