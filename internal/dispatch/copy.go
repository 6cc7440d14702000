package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// copyWorkers is how many parts of tables are copied at once, for a listener that allows it.
const copyWorkers = 4

// Snapshot is a view of source tables that holds exactly the transactions up to its position.
type Snapshot interface {
	Position() event.Position
	State() []byte
	Tables() []*event.Table
	Parts(table *event.Table) int
	Read(ctx context.Context, table *event.Table, part int, emit func(rows []event.Row) error) error
	Close() error
}

// copyError is a failed copy, with the time that it cost.
type copyError struct {
	error
	took time.Duration
}

func (e *copyError) Unwrap() error { return e.error }

// CopyOnly copies the tables once, for a source that is not followed.
func (d *Dispatcher) CopyOnly(ctx context.Context, tables []event.TableName) error {
	if _, err := d.resume(ctx); err != nil {
		return err
	}
	if _, err := d.copyTables(ctx, tables, tables); err != nil {
		return err
	}
	if copier, copies := d.Listener.(listener.Copier); copies {
		return copier.Settle(ctx)
	}
	return nil
}

// attached lists the listener's tables.
func (d *Dispatcher) attached(captured *eventqueue.Captured) []event.TableName {
	if captured == nil {
		return nil
	}
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(captured.Since), event.TableName.Compare),
		func(t event.TableName) bool { return !d.Tables.Matches(t) || d.vanished[t] == captured })
}

// missing lists the tables that have no copy, or one from before a break in their capture.
func (d *Dispatcher) missing(copied map[event.TableName]event.Position, captured *eventqueue.Captured) []event.TableName {
	return slices.DeleteFunc(d.attached(captured), func(t event.TableName) bool {
		snapshot, found := copied[t]
		return found && snapshot >= captured.Since[t]
	})
}

func (d *Dispatcher) copy(ctx context.Context, tables []event.TableName) error {
	captured, began := d.Queue.Captured(), time.Now()
	found, err := d.copyTables(ctx, tables, d.attached(captured))
	if err != nil {
		d.mayHaveCopied = true
		return &copyError{err, time.Since(began)}
	}
	for _, name := range tables {
		if !slices.ContainsFunc(found, func(t *event.Table) bool { return t.TableName == name }) {
			d.vanished[name] = captured
		}
	}
	return nil
}

// copyTables copies those of the tables that exist, from one snapshot, and returns them.
func (d *Dispatcher) copyTables(ctx context.Context, names, attached []event.TableName) ([]*event.Table, error) {
	began := time.Now()
	d.progress.update(func(s *standing) { s.consistent, s.copy = false, CopyProgress{Tables: len(names)} })
	snapshot, err := d.Snapshot(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("opening a snapshot of the source: %w", err)
	}
	defer snapshot.Close()
	tables := snapshot.Tables()
	d.progress.update(func(s *standing) {
		s.copy.Tables = len(tables)
		for _, table := range tables {
			s.copy.EstimatedRows += table.EstimatedRows
		}
	})

	c := &copier{Dispatcher: d, snapshot: snapshot, workers: 1}
	c.finish = c.recordInCursor
	stages := [][]*event.Table{tables}
	if own, copies := d.Listener.(listener.Copier); copies {
		c.workers, c.finish = copyWorkers, own.FinishTable
		proof := proofOf(snapshot.Position(), snapshot.State())
		if stages, err = own.BeginCopy(ctx, listener.Copy{Tables: tables, Snapshot: snapshot.Position(), Proof: proof, Attached: attached}); err != nil {
			return nil, err
		}
	}
	for _, stage := range stages {
		if err := c.copyStage(ctx, stage); err != nil {
			return nil, err
		}
	}
	d.Log.Info("copied", "tables", len(tables), "rows", d.progress.get().copy.Rows, "took", time.Since(began).Round(time.Millisecond))
	return tables, nil
}

// copier moves the rows of one snapshot to the listener.
type copier struct {
	*Dispatcher
	snapshot Snapshot
	workers  int
	finish   func(ctx context.Context, table *event.Table) error
	finished atomic.Bool
}

func (c *copier) copyStage(ctx context.Context, tables []*event.Table) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.workers)
	largestFirst := func(a, b *event.Table) int { return cmp.Compare(b.EstimatedRows, a.EstimatedRows) }
	for _, table := range slices.SortedStableFunc(slices.Values(tables), largestFirst) {
		parts := c.snapshot.Parts(table)
		var done atomic.Int64
		for part := range parts {
			group.Go(func() error {
				if err := c.copyPart(ctx, table, part); err != nil || int(done.Add(1)) < parts {
					return err
				}
				if err := c.finish(ctx, table); err != nil {
					return err
				}
				c.finished.Store(true)
				c.progress.update(func(s *standing) { s.copy.TablesDone++ })
				return nil
			})
		}
	}
	err := group.Wait()
	if c.finished.Load() {
		c.failures = 0
	}
	return err
}

func (c *copier) copyPart(ctx context.Context, table *event.Table, part int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	read := event.Event{Op: event.OpRead, Table: table, PossibleDuplicate: c.mayHaveCopied,
		Transaction: event.Transaction{Position: c.snapshot.Position(), CommitMicros: time.Now().UnixMicro()}}
	var events []event.Event
	return c.snapshot.Read(ctx, table, part, func(rows []event.Row) error {
		events = slices.Grow(events[:0], len(rows))
		for _, read.After = range rows {
			events = append(events, read)
		}
		if err := c.process(ctx, event.Batch{Events: events}); err != nil {
			return err
		}
		c.progress.update(func(s *standing) {
			s.copy.Rows += int64(len(rows))
			c.recovered(s)
		})
		return nil
	})
}

// recordInCursor keeps track of copies for a listener that does not.
func (c *copier) recordInCursor(_ context.Context, table *event.Table) error {
	cursor, _ := c.Queue.Cursor(c.Name)
	copied := map[event.TableName]event.Position{}
	maps.Copy(copied, cursor.Copied)
	copied[table.TableName] = c.snapshot.Position()
	cursor.Copied = copied
	return c.Queue.SetCursor(c.Name, cursor)
}
