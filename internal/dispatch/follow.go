package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// heartbeat is how often a listener that owns its checkpoint gets a batch when there is nothing
// for it. That moves its checkpoint, so the queue can be trimmed, and tests its connection.
const heartbeat = 5 * time.Second

// follower is one unbroken pass over the queue.
type follower struct {
	*Dispatcher
	batches *batcher
	cursor  eventqueue.Cursor
	copied  map[event.TableName]event.Position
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
	newest  event.Position
	settled bool
	owns    bool
	// seen is the position up to which an earlier pass may have delivered.
	seen event.Position
	// open is set while the listener has part of a transaction.
	open bool
}

// follow delivers batches until a table needs a copy, eager ends, or the listener fails.
func (d *Dispatcher) follow(ctx, eager context.Context, at listener.Checkpoint) error {
	f := &follower{Dispatcher: d, copied: at.Copied, seen: d.attempted}
	_, f.owns = d.Listener.(listener.CheckpointOwner)
	f.cursor, _ = d.Queue.Cursor(d.Name)
	if snapshots := slices.Collect(maps.Values(at.Copied)); len(snapshots) > 0 {
		f.reached, f.newest = max(at.Position, slices.Min(snapshots)), slices.Max(snapshots)
	} else {
		f.reached = max(at.Position, f.cursor.Position)
	}
	reader, err := d.Queue.Read(f.reached)
	if errors.Is(err, eventqueue.ErrTrimmed) {
		return fmt.Errorf("the listener stands at position %d, but had reached %d and the queue no longer holds the changes between: "+
			"was its target restored from a backup? Drop the replicated tables there, and they are copied again", f.reached, f.cursor.Position)
	} else if err != nil {
		return err
	}
	defer reader.Close()
	f.batches = &batcher{reader: reader, after: f.reached, copied: at.Copied, proves: f.owns}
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

func (f *follower) run(ctx, eager context.Context) error {
	idle := time.NewTimer(heartbeat)
	defer idle.Stop()
	for eager.Err() == nil {
		changed := f.Queue.Changed()
		if !f.open {
			if covered, err := f.review(eager); err != nil || !covered {
				return err
			}
		}
		batch, size, err := f.batches.next()
		if err == nil {
			err = f.provePassed(eager)
		}
		if err != nil {
			return err
		}
		switch quiet := len(batch.Events) == 0; {
		case size == 0:
			if err := f.refuseUncaptured(); err != nil {
				return err
			}
			f.acknowledge()
			select {
			case <-changed:
				continue
			case <-eager.Done():
				continue
			case <-idle.C:
				if err := f.proveAhead(eager); err != nil {
					return err
				}
				batch.Position, batch.Proof = f.reached, f.proof
			}
		case quiet && batch.Position <= f.reached:
			continue
		case quiet && f.owns && !f.open && size < maxBatchBytes:
			f.reached, f.proof = batch.Position, batch.Proof
			continue
		}
		if err := f.deliver(ctx, batch); err != nil {
			return err
		}
		idle.Reset(heartbeat)
	}
	if f.open || f.reached == f.cursor.Position {
		return nil
	}
	return f.deliver(ctx, event.Batch{Position: f.reached, Proof: f.proof})
}

// review reports whether the listener has all its tables, and settles it once they agree.
func (f *follower) review(ctx context.Context) (covered bool, err error) {
	if captured := f.Queue.Captured(); captured != f.captured {
		if len(f.missing(f.copied, captured)) > 0 {
			return false, nil
		}
		f.captured = captured
		f.findUncaptured()
	}
	if !f.settled && f.reached >= f.newest {
		if copier, copies := f.Listener.(listener.Copier); copies {
			if err := copier.Settle(ctx); err != nil {
				return false, err
			}
		}
		f.settled = true
	}
	// Until capture has named its tables, the first copy is still to come.
	consistent := f.settled && f.captured != nil && len(f.uncaptured) == 0
	f.progress.update(func(s *standing) { s.acknowledged, s.consistent, s.covers = f.reached, consistent, f.captured })
	return true, nil
}

func (f *follower) deliver(ctx context.Context, batch event.Batch) error {
	if n := len(batch.Events); n > 0 && !f.owns {
		for i := 0; i < n && batch.Events[i].Transaction.Position <= f.seen; i++ {
			batch.Events[i].PossibleDuplicate = true
		}
		f.attempted = max(f.attempted, batch.Events[n-1].Transaction.Position)
	}
	if len(batch.Events) > 0 || f.owns || f.open {
		if err := f.process(ctx, batch); err != nil {
			return err
		}
	}
	if f.open = batch.Continues; f.open {
		return nil
	}
	f.reached, f.proof = batch.Position, batch.Proof
	f.acknowledge()
	return f.moveCursor()
}

// acknowledge records that all is well up to what has been reached.
func (f *follower) acknowledge() {
	f.failures = 0
	f.progress.update(func(s *standing) {
		s.acknowledged = f.reached
		f.recovered(s)
	})
}

// moveCursor lets the queue forget what has been reached.
func (f *follower) moveCursor() error {
	f.cursor.Position = f.reached
	return f.Queue.SetCursor(f.Name, f.cursor)
}
