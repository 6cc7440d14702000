package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

const (
	// copyWorkers is how many parts of tables are copied at once, for a listener that allows it.
	copyWorkers = 4
	// chunkPatience is how long a snapshot stays open for a chunk that keeps failing.
	chunkPatience = time.Minute
)

// copier moves tables to the listener, as they are at one position.
type copier struct {
	*Dispatcher
	at place
	// tables holds the source's whole definitions, and attached all the listener's tables.
	tables   []*event.Table
	attached []event.TableName
	position event.Position
	proof    string
	// snapshot is nil if the listener takes no rows.
	snapshot Snapshot

	// own is the listener, if it is a Copier.
	own                 listener.Copier
	recording           sync.Mutex
	delivered, finished atomic.Bool
}

// tableCopy is one table of a copy.
type tableCopy struct {
	source, shown *event.Table
	stamp         string
	rows          atomic.Uint32
	partsDone     atomic.Int64
	// begun is used only for a listener that is no Copier, whose parts come one at a time.
	begun bool
}

func (c *copier) run(ctx context.Context) error {
	began := time.Now()
	c.own, _ = c.Listener.(listener.Copier)
	c.progress.update(func(s *standing) {
		s.copy = CopyProgress{Tables: len(c.tables)}
		for _, table := range c.tables {
			s.copy.EstimatedRows += table.EstimatedRows
		}
	})
	stages, err := c.begin(ctx)
	for i := 0; i < len(stages) && err == nil; i++ {
		err = c.copyStage(ctx, stages[i])
	}
	if err == nil && c.snapshot != nil {
		c.Log.Info("copied", "tables", len(c.tables), "rows", c.progress.get().copy.Rows, "took", time.Since(began).Round(time.Millisecond))
	}
	return err
}

// begin returns the tables in stages, each to be finished before the next begins.
func (c *copier) begin(ctx context.Context) (stages [][]*tableCopy, err error) {
	if err := c.View.CheckNames(c.attached); err != nil {
		return nil, err
	}
	plan := listener.Copy{Snapshot: c.position, Proof: c.proof, Views: map[event.TableName]string{}, NoRows: c.snapshot == nil}
	for _, name := range c.attached {
		plan.Attached = append(plan.Attached, c.View.Name(name))
	}
	byName := map[event.TableName]*tableCopy{}
	for _, source := range c.tables {
		t := &tableCopy{source: source, stamp: c.View.Stamp(source, c.own != nil)}
		if t.shown, err = c.View.Table(source); err == nil && c.own != nil {
			err = c.View.CheckCascades(source)
		}
		if err != nil {
			return nil, err
		}
		if plan.Tables, byName[t.shown.TableName] = append(plan.Tables, t.shown), t; t.stamp != "" {
			plan.Views[t.shown.TableName] = t.stamp
		}
	}
	order := [][]*event.Table{plan.Tables}
	if c.own != nil {
		err = guarded(func() (err error) {
			order, err = c.own.BeginCopy(ctx, plan)
			return err
		})
	}
	stages = make([][]*tableCopy, len(order))
	for i, stage := range order {
		for _, table := range stage {
			stages[i] = append(stages[i], byName[table.TableName])
		}
	}
	return stages, err
}

func (c *copier) copyStage(ctx context.Context, tables []*tableCopy) error {
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(1); c.own != nil {
		group.SetLimit(copyWorkers)
	}
	slices.SortStableFunc(tables, func(a, b *tableCopy) int { return cmp.Compare(b.source.EstimatedRows, a.source.EstimatedRows) })
	for _, t := range tables {
		parts := 1
		if c.snapshot != nil {
			parts = c.snapshot.Parts(t.source)
		}
		for part := range parts {
			group.Go(func() error {
				if err := c.copyPart(ctx, t, part); err != nil || int(t.partsDone.Add(1)) < parts {
					return err
				}
				return c.finish(ctx, t)
			})
		}
	}
	err := group.Wait()
	if c.finished.Load() {
		c.failures = 0
	}
	return err
}

func (c *copier) copyPart(ctx context.Context, t *tableCopy, part int) error {
	if err := ctx.Err(); err != nil || c.snapshot == nil {
		return err
	}
	read := event.Event{Op: event.OpRead, Table: t.source, PossibleDuplicate: c.mayHaveCopied,
		Transaction: event.Transaction{Position: c.position, CommitMicros: time.Now().UnixMicro()}}
	var events, shown []event.Event
	lens := c.View.Lens()
	return c.snapshot.Read(ctx, t.source, part, func(rows []event.Row) (err error) {
		events, read.Ordinal = slices.Grow(events[:0], len(rows)), t.rows.Add(uint32(len(rows)))-uint32(len(rows))
		for _, read.After = range rows {
			events = append(events, read)
			read.Ordinal++
		}
		if lens == nil {
			shown = events
		} else if shown, err = lens.Apply(shown[:0], events); err != nil {
			return err
		}
		for chunk := range slices.Chunk(shown, cmp.Or(c.BatchSize, len(rows), 1)) {
			if err := c.markUnfinished(t); err != nil {
				return err
			}
			if err := c.deliverChunk(c.View.Handling(ctx, events), chunk); err != nil {
				return err
			}
		}
		c.progress.update(func(s *standing) { s.copy.Rows += int64(len(rows)) })
		return nil
	})
}

// deliverChunk tries a chunk again for a while, so that a short outage does not undo a long copy.
// A listener that owns its checkpoint must be resumed after a failure instead.
func (c *copier) deliverChunk(ctx context.Context, events []event.Event) error {
	c.delivered.Store(true)
	_, owns := c.Listener.(listener.CheckpointOwner)
	for began, before := time.Now(), c.failures; ; {
		err := c.process(ctx, c.Listener.ProcessEvents, event.Batch{Events: events})
		if err == nil {
			if c.progress.update(c.recovered); !owns {
				c.failures = before
			}
			return nil
		}
		if owns || ctx.Err() != nil || connection.IsFatal(err) || c.GiveUpAfter > 0 && c.failures+1 >= c.GiveUpAfter || time.Since(began)+askedDelay(err) > chunkPatience {
			return err
		}
		c.failures++
		c.hold(err)
		if connection.Sleep(ctx, c.retryDelay(err)) != nil {
			return err
		}
		for i := range events {
			events[i].PossibleDuplicate = true
		}
	}
}

// finish records a table's copy: in the cursor, as far as the listener does not.
func (c *copier) finish(ctx context.Context, t *tableCopy) error {
	if c.own != nil {
		if err := guarded(func() error { return c.own.FinishTable(ctx, t.shown) }); err != nil {
			return err
		}
	}
	if err := c.record(t.source.TableName, t.stamp); err != nil {
		return err
	}
	c.finished.Store(true)
	c.progress.update(func(s *standing) { s.copy.TablesDone++ })
	return nil
}

func (c *copier) record(name event.TableName, stamp string) error {
	c.recording.Lock()
	defer c.recording.Unlock()
	cursor, _ := c.Queue.Cursor(c.Name)
	copied, stamps := map[event.TableName]event.Position{}, map[event.TableName]string{}
	maps.Copy(copied, cursor.Copied)
	maps.Copy(stamps, cursor.Views)
	if c.own == nil {
		copied[name] = c.position
	}
	if delete(stamps, name); stamp != "" && c.at.Views == nil {
		stamps[name] = stamp
	}
	cursor.Copied, cursor.Views = copied, stamps
	return c.Queue.SetCursor(c.Name, cursor)
}
