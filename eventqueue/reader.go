package eventqueue

import (
	"errors"
	"fmt"
	"sort"

	"github.com/sqlsync-io/sqlsync/event"
)

// Reader reads a queue's blocks in order, on one goroutine. It does not hold back trimming: a
// cursor does.
type Reader struct {
	queue   *Queue
	after   event.Position // blocks that reach no further are passed over
	next    mark
	segment *segment // the one that it last read from disk
	closed  bool
}

// Read starts at the first block that holds any part of a transaction past the position, or
// advances past it. That block may hold earlier events too. The position may lie beyond the
// head; if it lies before Oldest, the error is ErrTrimmed.
func (q *Queue) Read(after event.Position) (*Reader, error) {
	r := &Reader{queue: q, after: after}
	if err := r.seek(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// seek finds the first block that reaches past r.after.
func (r *Reader) seek() error {
	q := r.queue
	q.mu.Lock()
	oldest, head, segments := q.start(), q.head.Mark, q.segments
	q.mu.Unlock()
	if r.after < oldest.Reach {
		return fmt.Errorf("%w: %d is wanted, and it starts after %d", ErrTrimmed, r.after, oldest.Reach)
	}
	if r.after >= head.Reach {
		r.next = head
		return nil
	}
	place := sort.Search(len(segments), func(i int) bool { return segments[i].start.Reach > r.after })
	low, high := segments[place-1].start.Blocks, head.Blocks
	if place < len(segments) {
		high = min(high, segments[place].start.Blocks)
	}
	for low < high {
		middle := low + (high-low)/2
		e, err := r.entry(middle)
		switch {
		case err != nil:
			return err
		case e.reach > r.after:
			r.next, high = e.before, middle
		default:
			low = middle + 1
		}
	}
	return nil
}

func (r *Reader) entry(number uint64) (entry, error) {
	recent, s, err := r.locate(number)
	switch {
	case err != nil:
		return entry{}, err
	case s != nil:
		return s.entry(number)
	}
	return recent.entry(), nil
}

var errAtHead = errors.New("no block follows the head")

// locate returns a block from memory, or else the segment that holds it.
func (r *Reader) locate(number uint64) (recent placedBlock, s *segment, err error) {
	q := r.queue
	q.mu.Lock()
	held := false
	if number < q.head.Mark.Blocks {
		recent, held = q.recent.get(number)
	}
	switch {
	case q.closed || r.closed:
		err = ErrClosed
	case number >= q.head.Mark.Blocks:
		err = errAtHead
	case held: // even if it is trimmed, which spares a reader that is just behind the cursors
	case number < q.start().Blocks:
		err = ErrTrimmed
	default:
		s = q.segments[sort.Search(len(q.segments), func(i int) bool { return q.segments[i].start.Blocks > number })-1]
	}
	q.mu.Unlock()
	r.moveTo(s)
	return recent, s, err
}

func (r *Reader) moveTo(s *segment) {
	if r.segment == s {
		return
	}
	if s != nil {
		s.readers.Add(1)
	}
	if r.segment != nil && r.segment.readers.Add(-1) == 0 {
		if err := r.segment.release(); err != nil {
			r.queue.options.Log.Warn("a segment of the queue did not close", "error", err)
		}
	}
	r.segment = s
}

// Next returns the next block, or false at the head. It does not wait: Queue.Changed tells when
// to call again. The block stays valid for ever, and must not be changed.
func (r *Reader) Next() (block event.Block, ok bool, err error) {
	for {
		recent, s, err := r.locate(r.next.Blocks)
		if block = recent.block; s != nil {
			block, err = s.block(r.next)
		}
		if errors.Is(err, ErrTrimmed) {
			// That does no harm if the blocks that are gone were to be passed over.
			if err = r.seek(); err == nil {
				continue
			}
		}
		if errors.Is(err, errAtHead) {
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		r.next = r.next.past(block)
		if block.Reach() > r.after {
			r.after = max(r.after, block.Through())
			return block, true, nil
		}
	}
}

// State returns the connector's state at the last commit before the reader's next block. It
// must not be changed.
func (r *Reader) State() ([]byte, error) {
	q := r.queue
	q.mu.Lock()
	head := q.head
	q.mu.Unlock()
	if r.next.Blocks >= head.Mark.Blocks {
		return head.State, nil
	}
	e, err := r.entry(r.next.Blocks)
	return e.from.State, err
}

// EventsRead counts all events before the reader's next block, as Head.Events does.
func (r *Reader) EventsRead() uint64 { return r.next.Events }

// Close frees what the reader holds.
func (r *Reader) Close() {
	r.closed = true
	r.moveTo(nil)
}
