package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

// heartbeat is how often a listener that owns its checkpoint gets a batch when there is nothing
// for it. That moves its checkpoint, so the queue can be trimmed, and tests its connection.
const heartbeat = 5 * time.Second

// forever is the end of a pass that has none.
const forever = event.Position(math.MaxUint64)

// follower is one unbroken pass over the queue.
type follower struct {
	*Dispatcher
	batches *batcher
	lens    *view.Lens
	// shown holds the batch in hand as the view shows it.
	shown []event.Event
	// conflater is nil unless batches are conflated.
	conflater *conflater
	// until is where the pass ends.
	until  event.Position
	cursor eventqueue.Cursor
	copied map[event.TableName]event.Position
	void   []event.TableName
	// captured is the list of tables that copied is known to cover.
	captured *eventqueue.Captured
	// uncaptured holds the copied tables that it lacks.
	uncaptured []event.TableName
	// reached is how far the queue has been handled. It runs ahead of the cursor over events
	// that are not for a listener that owns its checkpoint.
	reached event.Position
	// proof goes with reached.
	proof string
	// unproven holds, in order, what the listener has that the queue has yet to bear out.
	unproven []eventqueue.Checkpoint
	// newest is the latest snapshot. From there on all tables stand at one position.
	newest       event.Position
	settled      bool
	owns, copies bool
	// seen is the position up to which an earlier pass may have delivered.
	seen event.Position
	// open is the transaction of which the listener has a part, or zero.
	open        event.Position
	alterations []alteration
	// watched holds, in a stage, the actions by which other tables reach each of its own.
	watched map[event.TableName][]action
}

// follow delivers batches until a table needs a copy, a position is reached, eager ends, or the
// listener fails. A pass with an end takes the listener's tables as they are.
func (d *Dispatcher) follow(ctx, eager context.Context, at place, until event.Position) error {
	f := &follower{Dispatcher: d, lens: d.View.Lens(), until: until, copied: at.Copied, void: at.Void, reached: at.reached, seen: d.attempted}
	if f.reached >= until {
		return nil
	}
	_, f.owns = d.Listener.(listener.CheckpointOwner)
	_, f.copies = d.Listener.(listener.Copier)
	// A Copier may commit part of a batch, and would lose what was merged into the rest.
	if d.Conflate && !f.copies {
		f.conflater = newConflater()
	}
	f.cursor = d.loadCursor()
	if f.newest = at.newest(); d.parent != nil {
		f.watchParents(at)
	}
	reader, err := d.Queue.Read(f.reached)
	if errors.Is(err, eventqueue.ErrTrimmed) && d.parent != nil && len(at.Copied) > 0 {
		d.givenUp = slices.Collect(maps.Keys(at.Copied))
		return listener.ErrResume
	} else if errors.Is(err, eventqueue.ErrTrimmed) {
		return fmt.Errorf("the listener stands at position %d, but had reached %d and the queue no longer holds the changes between: "+
			"was its target restored from a backup, or the listener removed and added again? Drop the replicated tables there, or run sqlsync listener resync, and they are copied again", f.reached, f.cursor.Position)
	} else if err != nil {
		return err
	}
	defer reader.Close()
	f.batches = &batcher{reader: reader, wants: f.wants, altered: f.noteAlteration, ends: f.endsVoidTable, parked: d.parked, limit: f.eventLimit()}
	if f.owns {
		f.batches.state = reader.State
	}
	if err := f.proveStart(eager, at); err != nil {
		return err
	}
	if f.reached > f.cursor.Position {
		d.failures = 0
	}
	if err := f.moveCursor(); err != nil {
		return err
	}
	return f.run(ctx, eager)
}

// wants returns the position after which the listener needs a table's events. A table with no
// copy is not wanted: its copy will come from a later snapshot.
func (f *follower) wants(table event.TableName) event.Position {
	if snapshot, found := f.copied[table]; found {
		return max(f.reached, snapshot)
	}
	if f.Snapshot == nil && f.Tables.Matches(table) || f.watches(table) {
		return f.reached
	}
	return forever
}

func (f *follower) run(ctx, eager context.Context) error {
	idle := time.NewTimer(heartbeat)
	defer idle.Stop()
	for eager.Err() == nil && f.reached < f.until {
		changed := f.Queue.Changed()
		if covered, err := f.review(eager); err != nil || !covered {
			return err
		}
		if f.replayDue() {
			f.answerReplay(f.replay(eager))
			return nil
		}
		if err := f.gather(eager); err != nil {
			return err
		}
		if f.batches.size == 0 {
			if err := f.idle(ctx, eager, changed, idle); err != nil {
				return err
			}
			continue
		}
		// The batch may hold the first events of a table that was not captured a moment ago.
		if f.captured != f.Queue.Captured() {
			if covered, err := f.review(eager); err != nil || !covered {
				return err
			}
		}
		if f.batches.continuing > f.until { // nothing lies before this large transaction
			f.reached = f.until
			break
		}
		if f.findUndeclared() {
			return nil
		}
		if delivered, err := f.handle(ctx, eager); err != nil {
			return err
		} else if delivered {
			idle.Reset(heartbeat)
		}
	}
	if f.open != 0 || f.reached == f.cursor.Position {
		return nil
	}
	return f.deliver(ctx, event.Batch{Position: f.reached, Proof: f.proof})
}

// gather fills the next batch, and with a batch interval waits that long for it to fill up.
func (f *follower) gather(ctx context.Context) error {
	f.batches.reset()
	var due <-chan time.Time
	for waiting := true; waiting; {
		var changed <-chan struct{}
		if f.BatchInterval > 0 {
			changed = f.Queue.Changed()
		}
		if err := f.batches.fill(); err != nil {
			return err
		}
		if !f.mayWait() {
			break
		}
		if due == nil {
			due = time.After(f.BatchInterval)
		}
		select {
		case <-changed:
		case <-due:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	return f.provePassed(ctx)
}

// mayWait reports whether the batch in hand has room, and is not to mend or finish anything.
func (f *follower) mayWait() bool {
	events := len(f.batches.Events)
	hasRoom := f.batches.CaughtUp && (f.BatchSize == 0 || events < f.BatchSize)
	urgent := f.open != 0 || f.until != forever || f.failures > 0 || f.suspect.through > f.reached
	return f.BatchInterval > 0 && events > 0 && hasRoom && !urgent
}

// idle waits at the queue's head.
func (f *follower) idle(ctx, eager context.Context, changed <-chan struct{}, beat *time.Timer) error {
	if err := f.refuseUncaptured(); err != nil {
		return err
	}
	f.acknowledge()
	select {
	case <-changed:
	case <-eager.Done():
	case f.replaying = <-f.freeForReplay():
	case <-beat.C:
		if err := f.proveAhead(eager); err != nil {
			return err
		}
		defer beat.Reset(heartbeat)
		return f.deliver(ctx, event.Batch{Position: f.reached, Proof: f.proof, CaughtUp: true})
	}
	return nil
}

// review reports whether the listener has all its tables, and settles it once they agree.
func (f *follower) review(ctx context.Context) (covered bool, err error) {
	if f.open != 0 || f.until != forever {
		return true, nil
	}
	if captured := f.Queue.Captured(); captured != f.captured {
		if f.aside == nil && len(f.missing(f.copied, captured)) > 0 || f.aside != nil && captured != f.examined {
			return false, nil
		}
		f.captured = captured
		f.findUncaptured()
	}
	if !f.settled && f.reached >= f.newest {
		if copier, copies := f.Listener.(listener.Copier); copies && f.aside == nil {
			if err := guarded(func() error { return copier.Settle(ctx) }); err != nil {
				return false, err
			}
		}
		f.settled = true
	}
	// Until capture has named its tables, the first copy is still to come.
	consistent := f.settled && f.captured != nil && len(f.uncaptured) == 0 && f.aside == nil
	f.progress.update(func(s *standing) { s.acknowledged, s.consistent, s.covers = f.reached, consistent, f.captured })
	return true, nil
}

// acknowledge records that all is well up to what has been reached. A pass that clears the way
// for a copy does not end the copy's hold.
func (f *follower) acknowledge() {
	f.progress.update(func(s *standing) {
		if s.acknowledged = f.reached; f.until == forever {
			f.failures = 0
			f.recovered(s)
		}
	})
}

// moveCursor lets the queue forget what has been reached.
func (f *follower) moveCursor() error {
	f.cursor.Position = f.reached
	return f.saveCursor(f.cursor)
}
