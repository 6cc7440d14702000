package eventqueue

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/sqlsync-io/sqlsync/event"
)

// maxOpened bounds the segments that are open for reading, since each maps its files into memory.
const maxOpened = 16

// Reader reads a queue's blocks in order, on one goroutine. It does not hold back trimming: a
// cursor does.
type Reader struct {
	queue   *Queue
	after   event.Position // blocks that reach no further are passed over
	next    mark
	ungated bool
	held    *placedBlock // the last block from disk, which other readers may share meanwhile
	segment *segment     // the one that it last read from disk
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

// ReadAll is Read, but goes up to the head even where Readable is short of it.
func (q *Queue) ReadAll(after event.Position) (*Reader, error) {
	r, err := q.Read(after)
	if err == nil {
		r.ungated = true
	}
	return r, err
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
	_, found, err := r.search(low, high, func(e entry) bool { return e.reach > r.after })
	if found != nil {
		r.next = found.before
	}
	return err
}

// search returns the first block of a range whose entry is far enough, or else the range's end and nil.
func (r *Reader) search(low, high uint64, far func(entry) bool) (number uint64, found *entry, err error) {
	for low < high {
		middle := low + (high-low)/2
		e, err := r.entry(middle)
		switch {
		case err != nil:
			return 0, nil, err
		case far(e):
			found, high = &e, middle
		default:
			low = middle + 1
		}
	}
	return high, found, nil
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
	evicted := q.noteOpened(s)
	q.mu.Unlock()
	q.release(evicted)
	r.moveTo(s)
	return recent, s, err
}

// noteOpened returns the segment, if any, that must close for this one. The caller holds mu.
func (q *Queue) noteOpened(s *segment) (evicted *segment) {
	if s == nil {
		return nil
	}
	q.opened = append(slices.DeleteFunc(q.opened, func(other *segment) bool { return other == s }), s)
	if len(q.opened) > maxOpened {
		evicted = q.opened[0]
		q.opened = slices.Delete(q.opened, 0, 1)
	}
	return evicted
}

func (q *Queue) release(s *segment) {
	if s == nil {
		return
	}
	if err := s.release(); err != nil {
		q.options.Log.Warn("a segment of the queue did not close", "error", err)
	}
}

func (r *Reader) moveTo(s *segment) {
	if r.segment == s {
		return
	}
	if s != nil {
		s.readers.Add(1)
	}
	if r.segment != nil && r.segment.readers.Add(-1) == 0 {
		r.queue.release(r.segment)
	}
	r.segment = s
}

func (r *Reader) block(at mark) (event.Block, error) {
	recent, s, err := r.locate(at.Blocks)
	if r.held = nil; s == nil {
		return recent.block, err
	}
	if r.held, err = s.block(at); err != nil {
		return nil, err
	}
	return r.held.block, nil
}

// Mark names the next block of a Reader, also within a transaction.
type Mark struct{ next mark }

// Mark returns where the reader stands.
func (r *Reader) Mark() Mark { return Mark{r.next} }

// Seek goes to a Mark of any reader of the queue. If its block is gone, Next fails with ErrTrimmed.
func (r *Reader) Seek(to Mark) { r.next, r.after = to.next, 0 }

// Next returns the next block, or false at the head. It does not wait: Queue.Changed tells when
// to call again. The block stays valid for ever, and must not be changed.
func (r *Reader) Next() (block event.Block, ok bool, err error) {
	for {
		block, err := r.block(r.next)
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
		if !r.ungated && block.Reach() > r.queue.Readable() {
			return nil, false, nil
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
	r.closed, r.held = true, nil
	r.moveTo(nil)
}
