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
		err := errors.Join(q.tidy(), q.disk.keepReserve())
		if err != nil && !failing {
			q.options.Log.Error("the queue cannot save its cursors or give back space, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

// tidy saves the cursors, and then removes the segments that all of them have passed.
func (q *Queue) tidy() error {
	q.tidyMu.Lock()
	defer q.tidyMu.Unlock()
	delivered, err := q.unlistDelivered()
	return errors.Join(err, removeSegments(delivered))
}

func (q *Queue) unlistDelivered() ([]*segment, error) {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	saved, err := q.saveMovedCursors()
	if err != nil || len(saved) == 0 {
		return nil, err
	}
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	if q.closed {
		return nil, ErrClosed
	}
	q.mu.Lock()
	passed, paused := min(lowest(saved), lowest(q.cursors)), q.paused != ""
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
	// Closing the active segment writes to it, so that waits for room.
	if n > 0 && all[n-1] == q.active && (!paused && q.active.bytes.Load() <= keptDelivered || q.disk.needRoom() != nil) {
		n--
	}
	if n == 0 {
		return nil, nil
	}
	if err := q.setSegments(all[n:]); err != nil {
		return nil, err
	}
	return all[:n], nil
}

// end is the mark after the segment at the given place. The caller holds writeMu.
func (q *Queue) end(place int) mark {
	if place+1 < len(q.segments) {
		return q.segments[place+1].start
	}
	return q.tail
}
