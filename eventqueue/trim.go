package eventqueue

import (
	"errors"
	"time"
)

const (
	tidyInterval = time.Second
	// keptDelivered is the size up to which the active segment stays although it is delivered,
	// since starting another costs milliseconds.
	keptDelivered = 4 << 20
	// retentionFloor is the free space that retained blocks leave to others.
	retentionFloor = 512 << 20
)

func (q *Queue) keepTidy() {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-q.closing:
			return
		case <-ticker.C:
		}
		err := errors.Join(q.tidyParcels(), q.tidy(), q.disk.keepReserve())
		if err != nil && !failing {
			q.options.Log.Error("the queue cannot save its cursors, keep a dead letter or give back space, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

// tidy saves the cursors, and then removes the segments that all of them have passed.
func (q *Queue) tidy() error { return q.tidyFor(0) }

// tidyFor is tidy for an Append that lacks room for so many bytes.
func (q *Queue) tidyFor(wanted int64) error {
	q.tidyMu.Lock()
	defer q.tidyMu.Unlock()
	delivered, err := q.unlistDelivered(wanted)
	return errors.Join(err, removeSegments(delivered))
}

func (q *Queue) unlistDelivered(wanted int64) ([]*segment, error) {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	saved, err := q.saveMovedCursors()
	if err != nil || len(saved) == 0 && !q.options.Subscribers {
		return nil, err
	}
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	if q.closed {
		return nil, ErrClosed
	}
	q.mu.Lock()
	passed := min(lowest(saved), q.passed())
	q.mu.Unlock()

	if len(q.segments) == 0 || q.end(0).Reach > passed {
		return nil, nil
	}
	// The queue must stay readable from Delivered, so a transaction's pieces go with its last block.
	place, err := q.PlaceAt(passed)
	if err != nil {
		return nil, err
	}
	passed = min(passed, place.Position)

	all, n := q.segments, 0
	for n < len(all) && q.end(n).Reach <= passed && q.end(n).Blocks <= q.head.Mark.Blocks {
		n++
	}
	n = q.expendable(all[:n], wanted)
	// Closing the active segment writes to it, and can wait for a better moment.
	if n > 0 && all[n-1] == q.active && (wanted == 0 && q.active.bytes.Load() <= keptDelivered || !q.disk.hasSteadyRoom()) {
		n--
	}
	if n == 0 {
		return nil, nil
	}
	q.mu.Lock()
	q.trimmedAt = all[n-1].writtenAt
	q.mu.Unlock()
	if err := q.setSegments(all[n:]); err != nil {
		return nil, err
	}
	return all[:n], nil
}

// expendable returns how many of the delivered segments are past their retention, or must make
// room. The caller holds writeMu.
func (q *Queue) expendable(delivered []*segment, wanted int64) int {
	if q.options.Retention == 0 {
		return len(delivered)
	}
	free, _ := q.disk.free(q.dir) // if that is not known, nothing is retained
	excess := retentionFloor + wanted - free
	if limit := q.options.MaxDisk; limit > 0 {
		excess = max(excess, q.Stats().DiskBytes+max(wanted, q.segmentSize)-limit)
	}
	for n, s := range delivered {
		if excess <= 0 && time.Since(s.writtenAt) < q.options.Retention {
			return n
		}
		excess -= s.bytes.Load()
	}
	return len(delivered)
}

// end is the mark after the segment at the given place. The caller holds writeMu.
func (q *Queue) end(place int) mark {
	if place+1 < len(q.segments) {
		return q.segments[place+1].start
	}
	return q.tail
}
