package dispatch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Once a Stager's tables are in use, further copies are made beside its stream. A second Dispatcher
// gives them to a stage, and then the changes since. When that one has caught up, both are brought
// to one position, and the listener adopts the copies.

// staging is a Dispatcher's part in that.
type staging struct {
	aside *aside
	// examined is the list of tables for which the aside was last found to be right.
	examined *eventqueue.Captured
	// held is the position after which a stage needs the queue, and unheld that of its parent.
	held   *atomic.Uint64
	unheld event.Position
	// still is set if the stream waits for the stage's copies.
	still bool
	// unadopted counts the adoptions that have failed in a row, whatever the stream did in between.
	unadopted int

	// parent is set in the Dispatcher of a stage, and family to all its parent's tables.
	parent       *Dispatcher
	family       []event.TableName
	missedAction bool
}

// aside is a copy beside the stream.
type aside struct {
	*Dispatcher
	stage listener.Stage
	// since holds its tables, and since when each has been captured.
	since map[event.TableName]event.Position
	// ready ends when the stage has caught up, or its Run has returned err.
	ready   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	err     error
}

// stages reports whether copies are to be made aside. A source that sends a table's first rows
// through the queue has no snapshot to stage.
func (d *Dispatcher) stages(at place) bool {
	_, stages := d.Listener.(listener.Stager)
	return stages && at.InUse && d.parent == nil && d.SnapshotAfter == nil
}

// reviewAside discards what has been staged of tables that need it no more, or are others by now.
func (d *Dispatcher) reviewAside(ctx context.Context, at place, missing []event.TableName, captured *eventqueue.Captured) error {
	keep, stale := missing, false
	if d.aside != nil {
		for table, since := range d.aside.since {
			if !slices.Contains(missing, table) || captured.Since[table] != since {
				keep, stale = slices.DeleteFunc(slices.Clone(keep), func(t event.TableName) bool { return t == table }), true
			}
		}
		if !stale {
			return nil
		}
		d.closeAside()
	}
	keep = d.shownNames(keep)
	if stale || slices.ContainsFunc(at.Staged, func(t event.TableName) bool { return !slices.Contains(keep, t) }) {
		return cmp.Or(guarded(func() error { return d.Listener.(listener.Stager).Unstage(ctx, keep) }), listener.ErrResume)
	}
	if len(at.Staged) == 0 {
		d.held = nil
	} else {
		d.holdCursor()
	}
	return nil
}

func (d *Dispatcher) shownNames(tables []event.TableName) (shown []event.TableName) {
	for _, table := range tables {
		shown = append(shown, d.View.Name(table))
	}
	return shown
}

// openAside starts copying the tables, unless the listener wants them in place.
func (d *Dispatcher) openAside(ctx context.Context, tables []event.TableName, captured *eventqueue.Captured) (err error) {
	a := &aside{since: map[event.TableName]event.Position{}}
	err = guarded(func() (err error) {
		a.stage, err = d.Listener.(listener.Stager).Stage(ctx, d.shownNames(tables))
		return err
	})
	if err != nil || a.stage == nil {
		return err
	}
	config := d.Config
	config.Listener, config.Tables, config.Options = a.stage, exactly(tables), Options{BatchSize: d.BatchSize}
	for _, table := range tables {
		a.since[table] = captured.Since[table]
	}
	d.holdCursor()
	a.Dispatcher, d.aside = newDispatcher(config), a
	a.parent, a.held, a.limiter, a.family, a.still = d, d.held, d.limiter, d.attached(captured), d.still
	a.start(ctx)
	return nil
}

func exactly(tables []event.TableName) (selection event.Selection) {
	for _, table := range tables {
		selection = append(selection, table.Pattern())
	}
	return selection
}

func (a *aside) start(ctx context.Context) {
	ctx, a.stop = context.WithCancel(ctx)
	ready, signal := context.WithCancel(ctx)
	a.ready = ready
	a.running.Go(func() {
		defer signal()
		defer a.stage.Close()
		a.err = a.Run(ctx, nil)
	})
	a.running.Go(func() {
		defer signal()
		if a.Wait(ctx, 0) == nil && !a.still {
			_ = a.Wait(ctx, a.Queue.Head().Position) // it fails only as ctx ends
		}
	})
	began := event.Position(a.held.Load())
	a.running.Go(func() {
		for {
			s, changed := a.progress.watch()
			a.parent.showAside(s.copy, s.failure, new(max(began, s.acknowledged)))
			select {
			case <-changed:
			case <-ctx.Done():
				a.parent.showAside(a.progress.get().copy, "", nil)
				return
			}
		}
	})
}

func (d *Dispatcher) showAside(copied CopyProgress, failure string, reached *event.Position) {
	d.progress.update(func(s *standing) {
		if s.failure == s.asideFailure {
			s.failure = failure
		}
		s.copy, s.asideFailure, s.asideReached = copied, failure, reached
	})
}

func (d *Dispatcher) closeAside() {
	if a := d.aside; a != nil {
		a.stop()
		a.running.Wait()
		_ = a.stage.Close() // what it has not committed comes again
		d.aside, d.still = nil, a.still || a.missedAction
	}
}

// streamBeside follows the queue until the stage is ready, and then adopts its copies.
func (d *Dispatcher) streamBeside(ctx, eager context.Context, at place, captured *eventqueue.Captured) error {
	a := d.aside
	if a.ready.Err() != nil {
		return d.join(ctx, eager, at)
	}
	if d.still {
		<-a.ready.Done()
		return nil
	}
	d.examined = captured
	if err := d.follow(ctx, a.ready, at, forever); a.ready.Err() == nil {
		return err
	}
	return nil // any failure comes again
}

// join brings the stream up to the stage, and then the stage up to the stream.
func (d *Dispatcher) join(ctx, eager context.Context, at place) error {
	a := d.aside
	a.stop()
	if a.running.Wait(); a.err != nil && !errors.Is(a.err, errMissedAction) {
		d.closeAside()
		return connection.Fatal(a.err)
	}
	staged, err := a.resume(eager)
	end := max(staged.reached, staged.newest())
	switch {
	case err != nil:
	case len(a.missing(staged.Copied, d.Queue.Captured())) > 0:
		err = listener.ErrResume
	case at.reached < end:
		return d.follow(ctx, eager, at, end)
	case staged.reached < at.reached && len(staged.Copied) > 0:
		if err = a.follow(ctx, eager, staged, at.reached); errors.Is(err, errMissedAction) {
			return nil // the next resume voids the copies
		} else if err == nil {
			_, err = a.resume(eager)
		}
	}
	defer d.closeAside()
	if err != nil || eager.Err() != nil {
		return err
	}
	if err := guarded(func() error { return d.Listener.(listener.Stager).Adopt(eager, a.stage, at.reached, at.proof()) }); err != nil {
		d.failures, d.unadopted = max(d.failures, d.unadopted), d.unadopted+1
		return err
	}
	a.still, a.missedAction, d.failures, d.unadopted = false, false, 0, 0
	maps.Copy(d.vanished, a.vanished)
	cursor := d.loadCursor()
	maps.DeleteFunc(cursor.Views, func(t event.TableName, _ string) bool { return a.Tables.Matches(t) })
	return d.saveCursor(cursor)
}

// errMissedAction ends a stage whose tables were changed through a parent that it does not have.
var errMissedAction = errors.New("a foreign-key action that is not logged has changed a table as it was copied")

// watchParents has a stage read the events of the other tables whose actions reach its own.
func (f *follower) watchParents(at place) {
	f.watched = map[event.TableName][]action{}
	for table := range at.Copied {
		for _, a := range f.actionsOn(table, at.UnloggedKeys, f.family) {
			if !f.Tables.Matches(a.Parent) {
				f.watched[table] = append(f.watched[table], a)
			}
		}
	}
}

func (f *follower) watches(parent event.TableName) bool {
	for _, actions := range f.watched {
		if slices.ContainsFunc(actions, func(a action) bool { return a.Parent == parent }) {
			return true
		}
	}
	return false
}

// forStage ends a batch exactly where the pass does, and takes the watched events out of it. If one
// of them changed a staged table, that is copied once more while the stream stands still.
func (f *follower) forStage(batch event.Batch) (event.Batch, error) {
	if batch.Position > f.until {
		batch.Events, batch.Position = batch.Events[:startOf(batch.Events, f.until+1)], f.until
	}
	if len(f.watched) == 0 {
		return batch, nil
	}
	for table, actions := range f.watched {
		for i := startOf(batch.Events, f.copied[table]+1); i < len(batch.Events); i++ {
			if slices.ContainsFunc(actions, func(a action) bool { return a.setOffBy(&batch.Events[i]) }) {
				f.Log.Warn("the table is copied once more, while the other tables wait", "table", table.String(), "cause", errMissedAction)
				f.givenUp, f.missedAction = slices.Collect(maps.Keys(f.watched)), true
				return batch, connection.Fatal(errMissedAction)
			}
		}
	}
	batch.Events = slices.DeleteFunc(batch.Events, func(e event.Event) bool {
		_, staged := f.copied[e.Table.TableName]
		return !staged
	})
	return batch, nil
}

// standStill is what a stage does in place of following, while the stream waits for it.
func (d *Dispatcher) standStill(ctx context.Context, at place, captured *eventqueue.Captured) error {
	changed := d.Queue.Changed()
	d.held.Store(uint64(at.reached))
	d.progress.update(func(s *standing) {
		s.consistent, s.covers = true, captured
		d.recovered(s)
	})
	select {
	case <-changed:
	case <-ctx.Done():
	}
	return nil
}
