package eventqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// Earliest returns the lowest position to which a cursor can be rewound.
func (q *Queue) Earliest() (event.Position, error) {
	first, err := q.PlaceAt(0)
	return first.Position, err
}

// Rewind durably moves a cursor back, while its listener does not run. The error is ErrTrimmed
// for a position before Earliest.
func (q *Queue) Rewind(ctx context.Context, name string, to event.Position) error {
	if err := q.rewind(name, to); err != nil {
		return err
	}
	return q.secure(ctx)
}

func (q *Queue) rewind(name string, to event.Position) error {
	q.saveMu.Lock() // which also keeps trimming away
	defer q.saveMu.Unlock()
	cursor, known := q.Cursor(name)
	earliest, err := q.Earliest()
	switch {
	case err != nil:
		return err
	case !known:
		return fmt.Errorf("listener %s has not run yet, so there is nothing to rewind", name)
	case to > cursor.Position:
		return fmt.Errorf("listener %s has not come that far, and a rewind never skips events: name an earlier point", name)
	case to < earliest:
		return fmt.Errorf("%w: rewind to start or to a later point, and set the group's retention to keep more", ErrTrimmed)
	}
	cursor.Position, cursor.RewoundTo, cursor.Rewinds = to, to, cursor.Rewinds+1
	return q.revise(func(r *Record) {
		r.Rewinds++
		r.Cursors[name] = cursor
	})
}

// PositionAt returns the position after which lies all that committed at or after a time. If some
// of that may be gone, the error is ErrTrimmed.
func (q *Queue) PositionAt(t time.Time) (event.Position, error) {
	block, err := q.lastBegunBefore(t)
	if err != nil {
		return 0, err
	}
	if block == nil {
		q.mu.Lock()
		trimmedAt := q.trimmedAt
		q.mu.Unlock()
		if !trimmedAt.IsZero() && !t.After(trimmedAt) {
			return 0, fmt.Errorf("%w: it is whole only after %s", ErrTrimmed, trimmedAt.UTC().Format(time.RFC3339Nano))
		}
		return q.Earliest()
	}
	events, err := new(event.Decoder).Decode(block, nil)
	var position event.Position
	for i := 0; i < len(events) && events[i].Transaction.CommitTime().Before(t); i++ {
		position = events[i].Transaction.Position
	}
	return min(position, q.Readable()), err
}

// lastBegunBefore returns the last block whose first event committed before a time, if there is one.
func (q *Queue) lastBegunBefore(t time.Time) (found event.Block, err error) {
	r := &Reader{queue: q}
	defer r.Close()
	q.mu.Lock()
	low, high := q.start().Blocks, q.head.Mark.Blocks
	q.mu.Unlock()
	for low < high {
		middle := low + (high-low)/2
		// A block without events has no time, so the next one that has some stands in for it.
		e, err := r.entry(middle)
		if err != nil {
			return nil, err
		}
		past, _, err := r.search(middle+1, high, func(later entry) bool { return later.before.Events > e.before.Events })
		if err == nil {
			e, err = r.entry(past - 1)
		}
		if err != nil {
			return nil, err
		}
		block, err := r.block(e.before)
		if err != nil {
			return nil, err
		}
		if block.Events() > 0 && block.FirstCommit().Before(t) {
			found, low = block, past
		} else {
			high = middle
		}
	}
	return found, nil
}
