package dispatch

import (
	"context"
	"errors"
	"sort"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

// handle delivers what was gathered, unless none of it is of use to the listener.
func (f *follower) handle(ctx, eager context.Context) (delivered bool, err error) {
	if f.owns { // the batches of others are small
		defer f.batches.readAhead()()
	}
	batch := f.batches.Batch
	if f.parent != nil {
		if batch, err = f.forStage(batch); err != nil {
			return false, err
		}
	}
	if f.lens != nil {
		ctx = f.View.Handling(ctx, batch.Events)
		clear(f.shown)
		f.shown, err = f.show(batch.Events)
		batch.Events = f.shown
	}
	batch.Events = f.withoutLosses(f.withoutRowsToCome(batch.Events))
	if refused, ok := errors.AsType[*view.Error](err); ok {
		return false, errors.Join(f.deliverBefore(ctx, eager, batch, refused.Position), err)
	}
	switch quiet := len(batch.Events) == 0; {
	case quiet && batch.Position <= f.reached:
		return false, nil
	case quiet && f.owns && f.open == 0 && f.batches.size < maxBatchBytes && f.parked <= f.reached:
		f.reached, f.proof = batch.Position, batch.Proof
		return false, nil
	}
	return true, f.deliverInPieces(ctx, eager, batch)
}

// deliverBefore delivers the transactions that precede one, so that the listener holds exactly there.
func (f *follower) deliverBefore(ctx, eager context.Context, batch event.Batch, position event.Position) error {
	batch.Events, batch.Position, batch.CaughtUp = batch.Events[:startOf(batch.Events, position)], f.open, false
	if n := len(batch.Events); n > 0 {
		batch.Position = batch.Events[n-1].Transaction.Position
	}
	if batch.Position == 0 || batch.Position == position {
		return nil
	}
	return f.deliverInPieces(ctx, eager, batch)
}

func (f *follower) deliverInPieces(ctx, eager context.Context, batch event.Batch) error {
	for !batch.Continues {
		end := f.nextEnd(batch)
		n := startOf(batch.Events, end+1)
		if n == len(batch.Events) {
			break
		}
		if err := f.deliver(ctx, event.Batch{Events: batch.Events[:n:n], Position: end, Proof: batch.Proof}); err != nil {
			return err
		}
		if batch.Events = batch.Events[n:]; eager.Err() != nil || f.reached >= f.until {
			return nil
		}
	}
	return f.deliver(ctx, batch)
}

// nextEnd returns the position at which the next piece of a batch of whole transactions ends.
func (f *follower) nextEnd(batch event.Batch) event.Position {
	end := batch.Position
	// A large transaction ends a piece, so that no other's failure is taken for its own.
	for _, stop := range []event.Position{f.open, f.parked, f.until, endWithin(batch.Events, f.BatchSize), f.suspect.nextEnd(batch.Events)} {
		if stop > f.reached {
			end = min(end, stop)
		}
	}
	return end
}

// endWithin returns the last transaction that lies wholly among so many events, or else the first.
// It returns zero if there is no limit, or all lie within it.
func endWithin(events []event.Event, limit int) event.Position {
	if limit <= 0 || len(events) <= limit {
		return 0
	}
	return events[max(startOf(events, events[limit].Transaction.Position)-1, 0)].Transaction.Position
}

// startOf returns the index of the first event at or past a position.
func startOf(events []event.Event, position event.Position) int {
	return sort.Search(len(events), func(i int) bool { return events[i].Transaction.Position >= position })
}

func (f *follower) deliver(ctx context.Context, batch event.Batch) error {
	// The listener may reorder the events, so their span is taken first.
	first, last := f.open, f.open
	if n := len(batch.Events); n > 0 {
		first, last = batch.Events[0].Transaction.Position, batch.Events[n-1].Transaction.Position
	}
	if !f.owns {
		for i := range startOf(batch.Events, min(max(f.seen, f.Inherited()), last)+1) {
			batch.Events[i].PossibleDuplicate = true
		}
		f.attempted = max(f.attempted, last)
	}
	if f.conflater != nil && first > f.suspect.through {
		batch.Events = f.conflater.conflate(batch.Events)
	}
	if err := f.markAltered(last); err != nil {
		return err
	}
	if len(batch.Events) > 0 || f.owns || f.open != 0 {
		if err := f.process(ctx, f.Listener.ProcessEvents, batch); err != nil {
			return f.suspect.narrow(first, last, err)
		}
	} else if batch.Continues {
		return nil
	}
	if f.open = 0; batch.Continues {
		f.open = last
		return nil
	}
	f.reached, f.proof = batch.Position, batch.Proof
	changed := f.recordAlterations()
	if changed {
		f.progress.update(func(s *standing) { s.consistent = false })
	}
	f.acknowledge()
	if err := f.moveCursor(); err != nil || !changed {
		return err
	}
	return listener.ErrResume
}
