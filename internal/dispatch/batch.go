package dispatch

import (
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// A batch takes blocks until it reaches either limit. Larger batches fold better, and cost memory.
const (
	maxBatchBytes  = 8 << 20
	maxBatchEvents = 100_000
)

// batcher gathers a reader's blocks into batches of the events that a listener needs.
type batcher struct {
	reader *eventqueue.Reader
	// after and copied say what the listener has: the stream up to a position, and each of its
	// tables up to a snapshot.
	after  event.Position
	copied map[event.TableName]event.Position
	// proves is set if batches carry proofs.
	proves bool

	decoder event.Decoder
	// waiting is a block that was read, but belongs to the next batch.
	waiting event.Block
	events  []event.Event
}

// next returns what is in the queue now, up to the limits, and the size of the blocks that it
// came from. That is zero at the queue's head. The batch is valid until the next call.
func (b *batcher) next() (batch event.Batch, size int, err error) {
	clear(b.events) // so that old blocks can be collected
	b.events = b.events[:0]
	for size < maxBatchBytes && len(b.events) < maxBatchEvents {
		block, ok := b.waiting, b.waiting != nil
		if b.waiting = nil; !ok {
			if block, ok, err = b.reader.Next(); err != nil {
				return batch, 0, err
			}
		}
		if !ok {
			break
		}
		if block.Continues() && size > 0 && !batch.Continues {
			b.waiting = block
			break
		}
		start := len(b.events)
		if b.events, err = b.decoder.Decode(block, b.events); err != nil {
			return batch, 0, err
		}
		b.filter(start)
		size += block.Size()
		if batch.Continues = block.Continues(); !batch.Continues {
			batch.Position = block.Through()
		}
	}
	batch.Events = b.events
	if b.proves && batch.Position != 0 {
		state, err := b.reader.State() // a waiting block holds no commit
		if err != nil {
			return batch, 0, err
		}
		batch.Proof = proofOf(batch.Position, state)
	}
	return batch, size, nil
}

// filter drops, from start on, the events that the listener has or does not want. A table with
// no copy is not wanted: its copy will come from a later snapshot.
func (b *batcher) filter(start int) {
	var table *event.Table
	var snapshot event.Position
	var wanted bool
	kept := start
	for i := start; i < len(b.events); i++ {
		e := &b.events[i]
		if e.Table != table {
			table = e.Table
			snapshot, wanted = b.copied[table.TableName]
		}
		if wanted && e.Transaction.Position > max(b.after, snapshot) {
			if kept != i {
				b.events[kept] = *e
			}
			kept++
		}
	}
	clear(b.events[kept:])
	b.events = b.events[:kept]
}
