package dispatch

import (
	"github.com/sqlsync-io/sqlsync/event"
)

// A batch takes blocks until it reaches either limit. Larger batches fold better, and cost memory.
const (
	maxBatchBytes  = 8 << 20
	maxBatchEvents = 100_000
	// usualBatchEvents is enough for a listener that folds nothing.
	usualBatchEvents = 8192
)

func (f *follower) eventLimit() int {
	if f.owns || f.Conflate {
		return maxBatchEvents
	}
	return min(max(f.BatchSize, usualBatchEvents), maxBatchEvents)
}

// batcher gathers a reader's blocks into batches of the events that a listener needs.
type batcher struct {
	reader interface {
		Next() (event.Block, bool, error)
	}
	// state is set if batches carry proofs.
	state func() ([]byte, error)
	// wants returns the position after which a table's events are needed, those of parked aside.
	wants  func(event.TableName) event.Position
	parked event.Position
	limit  int
	// altered, if set, is told of each schema change that is kept, and may change the answers of wants.
	altered func(*event.Event)
	// ends, if set, may rewrite a schema change that is not wanted, and have it kept all the same.
	ends func(*event.Event) bool

	// Batch is valid until the next reset. Size is that of its blocks, and zero at the queue's head.
	event.Batch
	size int
	// continuing is the transaction of a batch that continues.
	continuing event.Position

	decoder event.Decoder
	answers map[*event.Table]event.Position
	// waiting is a block that was read, but belongs to the next batch.
	waiting event.Block
}

func (b *batcher) reset() {
	clear(b.Events) // so that old blocks can be collected
	b.Batch, b.size, b.continuing = event.Batch{Events: b.Events[:0]}, 0, 0
}

// fill adds what there is to read now, up to the limits.
func (b *batcher) fill() (err error) {
	b.CaughtUp = false
	for b.size < maxBatchBytes && len(b.Events) < b.limit {
		block, ok := b.waiting, b.waiting != nil
		if b.waiting = nil; !ok {
			if block, ok, err = b.reader.Next(); err != nil {
				return err
			}
		}
		if b.CaughtUp = !ok; b.CaughtUp {
			break
		}
		if block.Continues() && b.size > 0 && !b.Continues {
			b.waiting = block
			break
		}
		if err := b.add(block); err != nil {
			return err
		}
	}
	if b.state != nil && b.Position != 0 {
		state, err := b.state() // a waiting block holds no commit
		if err != nil {
			return err
		}
		b.Proof = proofOf(b.Position, state)
	}
	return nil
}

func (b *batcher) add(block event.Block) (err error) {
	start := len(b.Events)
	if b.Events, err = b.decoder.Decode(block, b.Events); err != nil {
		return err
	}
	b.filter(start)
	b.size += block.Size()
	if b.Continues = block.Continues(); b.Continues {
		b.continuing = block.Reach()
	} else {
		b.Position, b.continuing = block.Through(), 0
	}
	return nil
}

// filter drops, from start on, the events that the listener has or does not want.
func (b *batcher) filter(start int) {
	var table *event.Table
	var after event.Position
	kept := start
	for i := start; i < len(b.Events); i++ {
		e := &b.Events[i]
		if e.Table != table {
			table = e.Table
			after = b.wanted(table)
		}
		wanted := e.Transaction.Position > after || e.Op == event.OpSchemaChange && b.ends != nil && b.ends(e)
		if wanted && e.Transaction.Position != b.parked {
			if e.Op == event.OpSchemaChange && b.altered != nil {
				b.altered(e)
				clear(b.answers)
			}
			if kept != i {
				b.Events[kept] = *e
			}
			kept++
		}
	}
	clear(b.Events[kept:])
	b.Events = b.Events[:kept]
}

// wanted remembers the answers of wants, which is too slow to ask for each event.
func (b *batcher) wanted(table *event.Table) event.Position {
	after, known := b.answers[table]
	if !known {
		if after = b.wants(table.TableName); b.answers == nil {
			b.answers = map[*event.Table]event.Position{}
		}
		b.answers[table] = after
	}
	return after
}
