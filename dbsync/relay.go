package dbsync

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Each transaction on the target leaves a trail in its log: that of the source's transactions in
// it, and this stream. So a listener further on can tell the changes that have been in its own
// target, and leaves them out. Other listeners hear them all.

// relay writes a batch of the stream without the rows that return to the target, in one part for
// each run of transactions that share a trail.
func (s *Synchronizer) relay(ctx context.Context, batch event.Batch, write func(context.Context, event.Batch) error) error {
	var err error
	if batch.Events, err = s.withoutReturning(ctx, batch.Events); err != nil {
		return err
	}
	if len(batch.Events) == 0 {
		if batch.Continues {
			return nil
		}
		return write(ctx, batch)
	}
	own := s.compass.hop(ctx)
	for len(batch.Events) > 0 {
		part, trail := batch, batch.Events[0].Transaction.Trail
		if end := slices.IndexFunc(batch.Events, func(e event.Event) bool { return e.Transaction.Trail != trail }); end >= 0 {
			part = event.Batch{Epoch: batch.Epoch, Events: batch.Events[:end], Position: batch.Events[end-1].Transaction.Position, Proof: batch.Proof}
		}
		hops := trail.Hops()
		hops = append(hops[max(0, len(hops)+1-event.MaxHops):], own)
		if err := write(context.WithValue(ctx, trailKey{}, event.NewTrail(hops...)), part); err != nil {
			return err
		}
		batch.Events = batch.Events[len(part.Events):]
	}
	return nil
}

// withoutReturning keeps all schema changes, since the rows that follow them have the new form.
func (s *Synchronizer) withoutReturning(ctx context.Context, events []event.Event) (kept []event.Event, err error) {
	if !slices.ContainsFunc(events, func(e event.Event) bool { return !e.Transaction.Trail.IsZero() }) {
		return events, nil
	}
	var trail event.Trail
	var returns bool
	var noted *event.Table
	for i := range events {
		e := &events[i]
		if e.Transaction.Trail != trail {
			trail = e.Transaction.Trail
			if returns, err = s.returns(ctx, trail); err != nil {
				return nil, err
			}
		}
		if !returns || e.Op == event.OpSchemaChange {
			kept = append(kept, *e)
		} else if e.Table != noted {
			noted = e.Table
			s.returned.note(noted.TableName)
		}
	}
	if s.stream.open != 0 {
		return kept, nil // what the open transaction saved could be rolled back
	}
	return kept, s.saveOrigins(ctx, s.sessions.main)
}
