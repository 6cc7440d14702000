package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// A backlog comes several times faster from a function call than from the stream. But a call
// sends nothing until it has ended, and each reads the log again from the slot's restart address.
// So chunks start small, that listeners may start early, and grow. Sizes are in bytes of log.
const (
	bulkThreshold = 4 << 20
	firstShare    = 12
	chunkGrowth   = 3
	smallestChunk = 1 << 20
	largestChunk  = 256 << 20
	// longestReread is how far back the restart address may lie, as under a long transaction.
	longestReread = 4 * largestChunk

	// bulkRest is how long only the stream is used after reading in bulk has failed.
	bulkRest = 10 * time.Minute
)

var bulkSettings = []pg.Setting{{Name: "work_mem", Value: "128MB"}, {Name: "idle_session_timeout", Value: "0"}}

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

// readInBulk reads up to the present head of the log through a temporary copy of the slot, which
// can run ahead without releasing anything. Where that fails, the stream takes over.
func (s *session) readInBulk(ctx context.Context, d *decoder) error {
	b := &bulkRead{session: s, decoder: d, slot: s.temporaryName("bulk")}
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
	session  *session
	decoder  *decoder
	slot     string
	conn     *pgconn.PgConn
	delivery error // from the decoder or the sink, which the stream would meet too
	// messages counts those of the chunk that is being received. It is zero between chunks.
	messages atomic.Uint64
}

func (b *bulkRead) connect(ctx context.Context) (err error) {
	b.conn, err = b.session.connectRaw(ctx, "bulk", false, func(version int) string {
		return pg.SetSession(append(pg.Settings(version), bulkSettings...)...)
	})
	return err
}

func (b *bulkRead) run(ctx context.Context) error {
	s, d := b.session, b.decoder
	if err := b.connect(ctx); err != nil {
		return err
	}
	defer hangUp(b.conn)

	// A run that ends before it streams never reads the slot itself, and only reading it moves its
	// restart address. That is made up for here, where it also shortens every chunk.
	if slot := s.slot.Load(); span(slot.restart, slot.confirmed) > smallestChunk {
		if err := s.release(ctx, b.conn, slot.confirmed); err != nil {
			return err
		}
	}
	if err := b.copySlot(ctx); err != nil {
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

	ctx, cancel := context.WithCancel(ctx)
	var beside sync.WaitGroup
	beside.Go(func() { b.tend(ctx) })
	defer beside.Wait()
	defer cancel()
	return b.readChunks(ctx, slot)
}

// readChunks returns once one has ended at the head of the log, or the next would not pay.
func (b *bulkRead) readChunks(ctx context.Context, slot *slotStatus) error {
	s, d, head := b.session, b.decoder, slot.bulkEnd()
	s.log.Debug("reading the backlog in bulk", "bytes", uint64(span(d.position, head)))
	for size := max(span(d.position, head)/firstShare, smallestChunk); d.position < head; size *= chunkGrowth {
		reread := span(slot.restart, d.position)
		if reread > longestReread {
			s.bulkRest.begin(releaseInterval)
			return nil
		}
		head, size = slot.bulkEnd(), min(max(size, reread/2), largestChunk)
		end := d.position + size
		if span(end, head) < size/2 {
			end = head
		}
		empty, err := b.readChunk(ctx, end, false)
		if err == nil && empty && d.position < head {
			// This may be the inside of a huge transaction, which each chunk would decode anew. So
			// would one for what follows it, which therefore comes along unless it could be much.
			_, err = b.readChunk(ctx, head, span(d.position, head) > longestReread)
		}
		if err != nil || d.position >= head {
			return err
		}
		if err := s.use(ctx, func(conn *pg.Conn) (err error) {
			slot, err = statusOf(ctx, conn, b.slot)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// copySlot leaves the last free slot to snapshots, which have no other way.
func (b *bulkRead) copySlot(ctx context.Context) error {
	results, err := b.conn.Exec(ctx, fmt.Sprintf(`SELECT pg_catalog.pg_copy_logical_replication_slot('%s', '%s', true)
		WHERE pg_catalog.current_setting('max_replication_slots')::int > 1 + (SELECT count(*) FROM pg_catalog.pg_replication_slots)`,
		b.session.name, b.slot)).ReadAll()
	if err == nil && len(results[0].Rows) == 0 {
		return errors.New("the source has no replication slot to spare; raise max_replication_slots")
	}
	return err
}

// readChunk delivers the transactions up to a position, or only the first of them.
func (b *bulkRead) readChunk(ctx context.Context, end event.Position, onlyFirst bool) (empty bool, err error) {
	const binary = 1
	limit := "NULL"
	if onlyFirst {
		limit = "1" // the server looks at it only between transactions
	}
	defer b.messages.Store(0)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := b.conn.ExecParams(ctx, fmt.Sprintf(`SELECT data FROM pg_catalog.pg_logical_slot_get_binary_changes('%s', '%s', %s,
		'proto_version', '1', 'publication_names', '%s', 'messages', 'true')`, b.slot, lsn(end), limit, b.session.name), nil, nil, nil, []int16{binary})
	for result.NextRow() {
		b.messages.Add(1)
		if b.delivery = b.decoder.decode(ctx, result.Values()[0]); b.delivery != nil {
			cancel()
			_, _ = result.Close() // it was cut short
			return false, b.delivery
		}
	}
	if _, err := result.Close(); err != nil {
		return false, err
	}
	if empty = b.messages.Load() == 0; empty || !onlyFirst {
		b.decoder.reach(end)
	}
	b.delivery = b.decoder.flush(true)
	return empty, b.delivery
}

// tend releases log now and then. It also ends the call if the sink has blocked for long, since
// the call's snapshot keeps the source from vacuuming.
func (b *bulkRead) tend(ctx context.Context) {
	const patience = 6
	s, socket := b.session, b.conn.Conn()
	var seen uint64
	for stalls := 0; connection.Sleep(ctx, releaseInterval) == nil; {
		if count := b.messages.Load(); count == 0 || count != seen {
			seen, stalls = count, 0
		} else if stalls++; stalls == patience {
			socket.Close()
		}
		if event.Position(s.safe.Load()) > s.slot.Load().confirmed {
			s.releaseBeside(ctx)
		}
	}
}
