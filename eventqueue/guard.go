package eventqueue

import (
	"context"
	"math"

	"github.com/sqlsync-io/sqlsync/event"
)

const unlimited = event.Position(math.MaxUint64)

// guard is what a cluster imposes on the queue of its active node.
type guard struct {
	record         func(context.Context) error // nil without a cluster
	readable, safe event.Position
}

// Guard puts the queue under a cluster. Park, Discard, Rewind and SetRecoveryPoint then end by
// calling record, which returns once the queue's Record will outlast a takeover. Nothing is safe
// until Allow says so, and if gated is set, nothing is readable.
func (q *Queue) Guard(record func(context.Context) error, gated bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.guard = (guard{record: record}); !gated {
		q.guard.readable = unlimited
	}
}

// Allow raises how far a guarded queue is readable and safe. Both lie between blocks.
func (q *Queue) Allow(readable, safe event.Position) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if g := &q.guard; readable > g.readable || safe > g.safe {
		g.readable, g.safe = max(g.readable, readable), max(g.safe, safe)
		q.changed.Raise()
	}
}

// Ungate makes all readable again, for a node that is no longer active.
func (q *Queue) Ungate() { q.Allow(unlimited, 0) }

// secure returns once the record will outlast a takeover.
func (q *Queue) secure(ctx context.Context) error {
	q.mu.Lock()
	record := q.guard.record
	q.mu.Unlock()
	if record == nil {
		return nil
	}
	return record(ctx)
}

// Readable returns how far readers can go. That is the head, unless a cluster gates the queue.
func (q *Queue) Readable() event.Position {
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(q.head.Mark.Reach, q.guard.readable)
}

// Safe returns the position up to which nobody else need keep the events: the head or, in a
// cluster, what is on two disks or delivered.
func (q *Queue) Safe() event.Position {
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(q.head.Mark.Reach, q.guard.safe)
}

// AwaitReadable waits until Readable has reached the position.
func (q *Queue) AwaitReadable(ctx context.Context, position event.Position) error {
	return q.await(ctx, q.Readable, position)
}

// AwaitSafe waits until Safe has reached the position.
func (q *Queue) AwaitSafe(ctx context.Context, position event.Position) error {
	return q.await(ctx, q.Safe, position)
}

func (q *Queue) await(ctx context.Context, reached func() event.Position, position event.Position) error {
	for {
		changed := q.Changed()
		if reached() >= position {
			return nil
		}
		select {
		case <-changed:
		case <-q.closing:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
