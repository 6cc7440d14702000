package eventqueue

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const pausePoll = 25 * time.Millisecond

// Write is a block, or nil where only the state changes, and the connector's state at the last
// commit, whether that is in the block or before it.
type Write struct {
	Block event.Block
	State []byte
}

// Append adds blocks that follow the queue's last one, and returns once they are synced, each
// atomically with its state. The queue keeps both, and neither may change afterwards.
//
// While there is no room, Append waits; only then does ctx matter. A transaction that can never
// fit is a *TooLargeError, once all before it has been delivered.
func (q *Queue) Append(ctx context.Context, writes []Write) error {
	shortage, err := q.tryAppend(writes)
	for first := true; shortage != ""; first = false {
		if !first { // giving up what is only retained is no pause
			q.setPaused(shortage, false)
			select {
			case <-ctx.Done():
				q.setPaused("", false)
				return ctx.Err()
			case <-time.After(pausePoll):
			}
		}
		wanted := int64(keyOverhead)
		for _, w := range writes {
			wanted += int64(w.Block.Size())
		}
		_ = q.tidyFor(wanted) // keepTidy reports a failure that lasts
		shortage, err = q.tryAppend(writes)
	}
	q.setPaused("", err == nil)
	return err
}

// pauseLogInterval keeps a queue that hovers at its limit from flooding the log.
const pauseLogInterval = time.Minute

func (q *Queue) setPaused(reason string, resumed bool) {
	q.mu.Lock()
	q.paused = reason
	warn := reason != "" && !q.pauseLogged && time.Since(q.pauseLoggedAt) > pauseLogInterval
	resumed = resumed && q.pauseLogged
	if warn {
		q.pauseLogged, q.pauseLoggedAt = true, time.Now()
	} else if resumed {
		q.pauseLogged = false
	}
	q.mu.Unlock()
	if warn {
		q.options.Log.Warn("capture is paused, and the source keeps its log meanwhile", "reason", reason)
	} else if resumed {
		q.options.Log.Info("the queue has room again, and capture goes on")
	}
}

// extension is what the end of the queue becomes with some more blocks.
type extension struct {
	blocks    []placedBlock
	head      commit
	tail      mark
	tailBytes int64
	bytes     int64 // of the new blocks
	largest   int64 // the most bytes in blocks that only become readable together
}

func (q *Queue) extend(writes []Write) (extension, error) {
	x := extension{head: q.head, tail: q.tail, tailBytes: q.tailBytes}
	for _, w := range writes {
		b, before := w.Block, x.head.State
		if x.head.State = w.State; b == nil {
			continue
		}
		if b.After() != x.head.Mark.Reach || b.Reach() < x.tail.Reach {
			return x, fmt.Errorf("a block from position %d to %d does not follow the queue's end at %d", b.After(), b.Reach(), x.tail.Reach)
		}
		x.blocks = append(x.blocks, placedBlock{x.tail, before, b})
		x.tail = x.tail.past(b)
		x.bytes += int64(b.Size())
		x.tailBytes += int64(b.Size())
		x.largest = max(x.largest, x.tailBytes)
		if !b.Continues() {
			x.head.Mark, x.tailBytes = x.tail, 0
		}
	}
	return x, nil
}

// tryAppend appends, or says why there is no room.
func (q *Queue) tryAppend(writes []Write) (shortage string, err error) {
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	if q.closed {
		return "", ErrClosed
	}
	x, err := q.extend(writes)
	if err != nil {
		return "", err
	}
	if shortage, err := q.shortage(x); shortage != "" || err != nil {
		return shortage, err
	}
	if s := q.active; s == nil || s.sealed || s.fault.err() != nil || s.bytes.Load() >= q.segmentSize {
		if err := q.startSegment(); err != nil {
			return "", err
		}
	}
	if err := q.active.write(x.blocks, x.head); err != nil {
		return "", err
	}
	q.active.writtenAt = time.Now()

	q.mu.Lock()
	defer q.mu.Unlock()
	q.recent.add(x.blocks, q.options.MaxMemory)
	if x.head.Mark != q.head.Mark || len(x.blocks) == 0 {
		q.changed.Raise()
	}
	q.head, q.tail, q.tailBytes = x.head, x.tail, x.tailBytes
	return "", nil
}

func (q *Queue) shortage(x extension) (string, error) {
	if limit := q.options.MaxDisk; limit > 0 {
		// However low the limit, an ordinary block passes, since it may hold many transactions.
		tooLarge := x.largest > max(limit, event.OrdinaryBlockSize)
		if used := q.Stats().DiskBytes; tooLarge || used+x.bytes > limit {
			if q.canShrink() {
				return fmt.Sprintf("the queue holds %s, and max_queue_disk is %s: mend or remove the listener that is behind, or raise max_queue_disk", size(used), size(limit)), nil
			}
			if tooLarge {
				return "", &TooLargeError{Bytes: x.largest, MaxDisk: limit}
			}
		}
	}
	free, err := q.disk.free(q.dir)
	if err != nil || free-x.bytes >= freeFloor {
		return "", err
	}
	shortage := fmt.Sprintf("the disk of %s has %s free, and the queue leaves %s alone", q.dir, size(free), size(freeFloor))
	if x.largest > 2*event.BlockSize {
		shortage += fmt.Sprintf(", while a transaction of at least %s is arriving", size(x.largest))
	}
	return shortage + ": free some space, or mend a listener that is behind", nil
}

// canShrink reports whether delivery and trimming have anything left to do. The caller holds writeMu.
func (q *Queue) canShrink() bool {
	if q.start().Blocks >= q.head.Mark.Blocks && q.tail != q.head.Mark || len(q.segments) == 0 {
		return false
	}
	if q.end(0).Blocks <= q.head.Mark.Blocks {
		return true
	}
	// The first segment stays, for it holds the start of the unfinished transaction.
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.passed() < q.head.Mark.Reach
}

// DropTail drops the pieces of an unfinished transaction.
func (q *Queue) DropTail() error {
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	if q.closed {
		return ErrClosed
	}
	if q.tail == q.head.Mark {
		return nil
	}
	return q.sealAtHead()
}
