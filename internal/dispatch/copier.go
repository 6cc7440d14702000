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
	own listener.Copier
	// resumer and spanner are the listener and the snapshot, if they can do that.
	resumer listener.Resumer
	spanner spanner
	// restoring has a place for each table whose changed rows may be read at once.
	restoring           chan struct{}
	recording           sync.Mutex
	delivered, finished atomic.Bool
}

// tableCopy is one table of a copy.
type tableCopy struct {
	source, shown *event.Table
	stamp         string
	// key names the source's key, and place is the table's in CopyProgress.
	key   []string
	place int
	// spans is nil unless the table is copied by spans, and packed is set if their rows come packed.
	spans  []string
	packed bool
	// progress is nil unless the copy can go on after an interruption. If it was resumed, actions are those that
	// reach it, and changed is set if the queue has events that bear on it.
	progress  *listener.Progress
	actions   []action
	changed   bool
	rows      atomic.Uint32
	partsDone atomic.Int64
	// begun is used only for a listener that is no Copier, whose parts come one at a time.
	begun bool
}

func (c *copier) run(ctx context.Context) error {
	began := time.Now()
	c.own, _ = c.Listener.(listener.Copier)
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
	plan := listener.Copy{Snapshot: c.position, Proof: c.proof, Views: map[event.TableName]string{}, NoRows: c.snapshot == nil,
		Hidden: map[event.TableName][]string{}, Progress: map[event.TableName]listener.Progress{}}
	for _, name := range c.attached {
		plan.Attached = append(plan.Attached, c.View.Name(name))
	}
	byName := map[event.TableName]*tableCopy{}
	var all []*tableCopy
	for i, source := range c.tables {
		t := &tableCopy{source: source, key: source.ColumnNames(source.Key), place: i, stamp: c.View.Stamp(source, c.own != nil)}
		if t.shown, err = c.View.Table(source); err == nil && c.own != nil {
			err = c.View.CheckCascades(source)
		}
		if err != nil {
			return nil, err
		}
		if plan.Tables, byName[t.shown.TableName] = append(plan.Tables, t.shown), t; t.stamp != "" {
			plan.Views[t.shown.TableName] = t.stamp
		}
		all = append(all, t)
	}
	if err := c.divide(ctx, all); err != nil {
		return nil, err
	}
	for _, t := range all {
		for _, column := range t.source.Columns {
			if t.shown != t.source && t.shown.ColumnIndex(column.Name) < 0 {
				plan.Hidden[t.shown.TableName] = append(plan.Hidden[t.shown.TableName], column.Name)
			}
		}
		if t.progress != nil {
			plan.Progress[t.shown.TableName] = *t.progress
		}
	}
	c.announce(all)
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
	for _, t := range all {
		if err == nil {
			err = c.chooseForm(ctx, t)
		}
		if err == nil && t.resumed() {
			c.Log.Info("going on with an interrupted copy", "table", t.source.String(), "rows", t.progress.Rows)
			err = c.removeChanged(ctx, t)
		}
	}
	return stages, err
}

// announce starts the copy's progress.
func (c *copier) announce(tables []*tableCopy) {
	all := CopyProgress{Tables: len(tables)}
	for _, t := range tables {
		one := TableProgress{Name: t.shown.TableName, EstimatedRows: t.source.EstimatedRows}
		if t.resumed() {
			one.Rows, one.ResumedRows = t.progress.Rows, t.progress.Rows
		}
		all.Table, all.Rows, all.EstimatedRows = append(all.Table, one), all.Rows+one.Rows, all.EstimatedRows+one.EstimatedRows
	}
	c.progress.update(func(s *standing) { s.copy = all })
}

// advance counts a table's rows, or its end.
func (c *copier) advance(t *tableCopy, rows int, done bool) {
	c.progress.update(func(s *standing) {
		s.copy.Table = slices.Clone(s.copy.Table)
		s.copy.Table[t.place].Rows += int64(rows)
		s.copy.Rows += int64(rows)
		if s.copy.Table[t.place].Done = done; done {
			s.copy.TablesDone++
		}
	})
}

func (c *copier) copyStage(ctx context.Context, tables []*tableCopy) error {
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(1); c.own != nil {
		group.SetLimit(copyWorkers)
	}
	slices.SortStableFunc(tables, func(a, b *tableCopy) int { return cmp.Compare(b.source.EstimatedRows, a.source.EstimatedRows) })
	for _, t := range tables {
		parts := 1
		if t.spans != nil {
			parts = len(t.spans)
		} else if c.snapshot != nil {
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
	if t.spans != nil {
		return c.copySpan(ctx, t, part)
	}
	show := c.shower(t)
	return c.snapshot.Read(ctx, t.source, part, func(rows []event.Row) error {
		handling, shown, err := show(ctx, rows)
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(shown, cmp.Or(c.BatchSize, len(rows), 1)) {
			if err := c.markUnfinished(t); err != nil {
				return err
			}
			if err := c.deliverChunk(handling, chunk); err != nil {
				return err
			}
		}
		c.advance(t, len(rows), false)
		return nil
	})
}

// shower returns what turns a table's rows, at the allowed rate, into the events that the listener
// is shown, and the context to handle them in. Both are valid until its next call.
func (c *copier) shower(t *tableCopy) func(context.Context, []event.Row) (context.Context, []event.Event, error) {
	read := event.Event{Op: event.OpRead, Table: t.source, PossibleDuplicate: c.mayHaveCopied,
		Transaction: event.Transaction{Position: c.position, CommitMicros: time.Now().UnixMicro()}}
	var events, shown []event.Event
	lens := c.View.Lens()
	return func(ctx context.Context, rows []event.Row) (_ context.Context, _ []event.Event, err error) {
		if err := c.throttle(ctx, rows); err != nil {
			return ctx, nil, err
		}
		events, read.Ordinal = slices.Grow(events[:0], len(rows)), t.rows.Add(uint32(len(rows)))-uint32(len(rows))
		for _, read.After = range rows {
			events = append(events, read)
			read.Ordinal++
		}
		if lens == nil {
			shown = events
		} else {
			shown, err = lens.Apply(shown[:0], events)
		}
		return c.View.Handling(ctx, events), shown, err
	}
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
	if t.resumed() {
		if err := c.restoreChanged(ctx, t); err != nil {
			return err
		}
	}
	if c.own != nil {
		if err := guarded(func() error { return c.own.FinishTable(ctx, t.shown) }); err != nil {
			return err
		}
	}
	if err := c.record(t.source.TableName, t.stamp); err != nil {
		return err
	}
	c.finished.Store(true)
	c.advance(t, 0, true)
	return nil
}

func (c *copier) record(name event.TableName, stamp string) error {
	c.recording.Lock()
	defer c.recording.Unlock()
	cursor := c.loadCursor()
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
	return c.saveCursor(cursor)
}
