package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// A backlog comes several times faster from function calls than from the stream. Sizes are in bytes
// of log.
const (
	bulkThreshold = 4 << 20
	// overlapThreshold is the size of a chunk beside whose delivery the next is decoded.
	overlapThreshold = 2 << 20
	// bulkRest is how long only the stream is used after reading in bulk has failed.
	bulkRest = 10 * time.Minute
)

// restPeriod is a time during which something is not tried.
type restPeriod struct{ until atomic.Int64 }

func (r *restPeriod) begin(d time.Duration) { r.until.Store(time.Now().Add(d).UnixNano()) }
func (r *restPeriod) over() bool            { return time.Now().UnixNano() >= r.until.Load() }

// span is the size of the log between two positions, or zero if they are the wrong way round.
func span(from, to event.Position) event.Position { return to - min(from, to) }

// farBehind reports whether reading in bulk would pay, going by the slot as last seen. The restart
// address of a slot that nobody is reading can first be brought forward.
func (s *session) farBehind(position event.Position) bool {
	slot := s.slot.Load()
	backlog := span(position, slot.bulkEnd())
	return backlog > bulkThreshold && (s.stream == nil || rereadPays(slot, position)) && s.bulkRest.over()
}

func rereadPays(slot *slotStatus, position event.Position) bool {
	return span(slot.restart, position) < min(2*span(position, slot.bulkEnd()), longestReread)
}

// readInBulk reads up to the present head of the log through temporary copies of the slot, which
// can run ahead without releasing anything. Where that fails, the stream takes over.
func (s *session) readInBulk(ctx context.Context, d *decoder) error {
	b := &bulkRead{session: s, decoder: d}
	from := d.position
	err := b.run(ctx)
	if err == nil && d.position > from && !s.farBehind(d.position) {
		s.bringForward(ctx, d.position)
	}
	if err == nil || b.delivery != nil || ctx.Err() != nil || connection.IsFatal(err) || errors.Is(err, errMoved) {
		return err
	}
	s.bulkRest.begin(bulkRest)
	s.log.Info("the backlog cannot be read in bulk, and is streamed instead", "cause", err)
	if d.inTxn {
		return err
	}
	return nil
}

type bulkRead struct {
	session *session
	decoder *decoder
	// readers[0] has the chunk in hand. The other, if there is one, decodes the next meanwhile.
	readers [2]*chunkReader
	// alone is set once a second reader was not to be had.
	alone    bool
	delivery error // from the decoder or the sink, which the stream would meet too
	// messages counts those of the chunk that is being received. It is zero between chunks.
	messages atomic.Uint64
}

func (b *bulkRead) run(ctx context.Context) (err error) {
	s, d := b.session, b.decoder
	calling, abandon := context.WithCancel(ctx)
	var beside sync.WaitGroup
	defer func() {
		abandon()
		beside.Wait()
		b.readers[0].close()
		b.readers[1].close()
	}()
	if b.readers[0], err = s.newChunkReader(ctx); err != nil {
		return err
	}
	// A run that ends before it streams never reads the slot itself, and only reading it moves its
	// restart address. That is made up for here, where it also shortens every chunk.
	if slot := s.slot.Load(); span(slot.restart, slot.confirmed) > smallestChunk {
		if err := s.release(ctx, b.readers[0].conn, slot.confirmed); err != nil {
			return err
		}
	}
	if err := b.readers[0].copySlot(ctx, s.name); err != nil {
		return err
	}
	if err := s.use(ctx, func(conn *pg.Conn) error { return s.checkSlot(ctx, conn, d.position) }); err != nil {
		return err
	}
	slot := s.slot.Load()
	if !rereadPays(slot, d.position) {
		s.bulkRest.begin(releaseInterval)
		return nil
	}
	beside.Go(func() { b.tend(calling, abandon) })
	s.log.Debug("reading the backlog in bulk", "bytes", uint64(span(d.position, slot.bulkEnd())))
	return b.readChunks(ctx, calling, newChunkPlan(d.position, slot))
}

// readChunks returns once one has ended at the head of the log, or the next would not pay. The
// calls to the source end with calling.
func (b *bulkRead) readChunks(ctx, calling context.Context, plan *chunkPlan) error {
	b.readers[0].call(calling, plan.chunk)
	for {
		reader, current := b.readers[0], plan.chunk
		empty, err := reader.await()
		if err != nil {
			return err
		}
		more, err := b.planNext(ctx, plan, empty)
		if err != nil {
			return err
		}
		ahead := more && !empty && span(current.start, current.end) > overlapThreshold && b.handOver(ctx)
		if ahead {
			b.readers[0].call(calling, plan.chunk)
		}
		if err := b.deliver(ctx, reader, current); err != nil || !more {
			return err
		}
		if !ahead {
			reader.call(calling, plan.chunk)
		}
	}
}

// planNext moves the plan past a chunk that has been decoded, and reports whether another follows.
func (b *bulkRead) planNext(ctx context.Context, plan *chunkPlan, empty bool) (more bool, err error) {
	if plan.isLast(empty) {
		return false, nil
	}
	err = b.session.use(ctx, func(conn *pg.Conn) error {
		slot, err := statusOf(ctx, conn, b.readers[0].slot)
		if more = err == nil && plan.advance(slot, empty); err == nil && !more {
			b.session.bulkRest.begin(releaseInterval)
		}
		return err
	})
	return more, err
}

// handOver makes the other reader the first, with its slot where that of the first is now. It
// reports whether it could.
func (b *bulkRead) handOver(ctx context.Context) bool {
	if b.alone {
		return false
	}
	var err error
	if b.readers[1] == nil {
		b.readers[1], err = b.session.newChunkReader(ctx)
	}
	if err == nil {
		err = b.readers[1].copySlot(ctx, b.readers[0].slot)
	}
	if b.alone = err != nil; b.alone {
		b.session.log.Debug("the backlog is read on one connection", "cause", err)
		return false
	}
	b.readers[0], b.readers[1] = b.readers[1], b.readers[0]
	return true
}

func (b *bulkRead) deliver(ctx context.Context, reader *chunkReader, c chunk) error {
	defer b.messages.Store(0)
	err := reader.each(func(message []byte) error {
		b.messages.Add(1)
		b.delivery = b.decoder.decode(ctx, message)
		return b.delivery
	})
	if err != nil {
		return err
	}
	if b.messages.Load() == 0 || !c.onlyFirst {
		b.decoder.reach(c.end)
	}
	b.delivery = b.decoder.flush(true)
	return b.delivery
}

// tend releases log now and then. It also abandons the calls if the sink has blocked for long,
// since their snapshots keep the source from vacuuming.
func (b *bulkRead) tend(ctx context.Context, abandon func()) {
	const patience = 6
	s := b.session
	var seen uint64
	for stalls := 0; connection.Sleep(ctx, releaseInterval) == nil; {
		if count := b.messages.Load(); count == 0 || count != seen {
			seen, stalls = count, 0
		} else if stalls++; stalls == patience {
			abandon()
		}
		if ctx.Err() == nil && event.Position(s.safe.Load()) > s.slot.Load().confirmed {
			s.releaseBeside(ctx)
		}
	}
}
