package dispatch

import (
	"sync"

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

	// gathered is valid until the next reset.
	gathered
	// ahead is the start of the next batch, not yet filtered, and failure is why it is not longer.
	ahead   gathered
	failure error

	decoder event.Decoder
	answers map[*event.Table]event.Position
	// waiting is a block that was read, but belongs to the next batch.
	waiting event.Block
}

// gathered is a batch in the making.
type gathered struct {
	event.Batch
	// size is that of its blocks, and zero at the queue's head.
	size int
	// continuing is the transaction of a batch that continues.
	continuing event.Position
}

func (g *gathered) clear() {
	clear(g.Events) // so that old blocks can be collected
	*g = gathered{Batch: event.Batch{Events: g.Events[:0]}}
}

// reset begins the next batch, with what was read ahead.
func (b *batcher) reset() {
	if b.clear(); b.ahead.size > 0 {
		b.gathered, b.ahead = b.ahead, b.gathered
		b.filter(0)
	}
}

// readAhead decodes the next batch while the listener works on a large one, unless that holds a
// huge row. No other method may be called until wait has returned.
func (b *batcher) readAhead() (wait func()) {
	var reading sync.WaitGroup
	if b.size >= event.BlockSize && b.size <= 2*maxBatchBytes {
		reading.Go(func() { b.failure = b.read(&b.ahead, func(int) {}) })
	}
	return reading.Wait
}

// fill adds what there is to read now, up to the limits.
func (b *batcher) fill() error {
	if b.failure != nil {
		return b.failure
	}
	if err := b.read(&b.gathered, b.filter); err != nil || b.state == nil || b.Position == 0 {
		return err
	}
	state, err := b.state() // a waiting block holds no commit
	if err == nil {
		b.Proof = proofOf(b.Position, state)
	}
	return err
}

// read adds blocks to a batch, and calls filter with the place where the events of each start.
func (b *batcher) read(into *gathered, filter func(start int)) (err error) {
	into.CaughtUp = false
	for into.size < maxBatchBytes && len(into.Events) < b.limit {
		block, ok := b.waiting, b.waiting != nil
		if b.waiting = nil; !ok {
			if block, ok, err = b.reader.Next(); err != nil {
				return err
			}
		}
		if into.CaughtUp = !ok; into.CaughtUp {
			break
		}
		if block.Continues() && into.size > 0 && !into.Continues {
			b.waiting = block
			break
		}
		start := len(into.Events)
		if into.Events, err = b.decoder.Decode(block, into.Events); err != nil {
			return err
		}
		filter(start)
		into.size += block.Size()
		if into.Continues = block.Continues(); into.Continues {
			into.continuing = block.Reach()
		} else {
			into.Position, into.continuing = block.Through(), 0
		}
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
