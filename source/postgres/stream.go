package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const (
	statusInterval = time.Second
	// The server makes one send per message, and waking a reader for each costs both sides more
	// than the decoding. So after burstReads reads in a row that hardly waited, each that gets less
	// than a gulp is followed by a pause in which messages gather.
	burstReads = 16
	burstWait  = 500 * time.Microsecond
	burstPause = 2 * time.Millisecond
	gulp       = 64 << 10
)

var errStreamEnded = errors.New("the source ended the stream, as it does when it shuts down")

// stream is a connection on which replication has started.
type stream struct {
	socket   net.Conn
	frontend *pgproto3.Frontend
	safe     *atomic.Uint64
	received atomic.Uint64
	writing  sync.Mutex

	network    io.Reader
	beforeWait func() error
	quickReads int
	lastRead   int
	waiting    atomic.Bool // for the network
	asked      atomic.Bool // for a reply, and nothing has come since
}

// openStream starts replication on the idle sender, or on a new one.
func (s *session) openStream(ctx context.Context, from event.Position) (err error) {
	sender := s.sender
	if s.sender = nil; sender == nil {
		if sender, err = s.connectSender(ctx); err != nil {
			return err
		}
	}
	st := &stream{socket: sender.Conn(), safe: &s.safe}
	// A start that was cut short would hold the slot for a moment more, against the last confirmation.
	ctx, cancel := linger(ctx)
	defer cancel()
	if err := st.start(ctx, sender, s.name, from); err != nil {
		st.close()
		return fmt.Errorf("start replication from slot %s: %w", s.name, err)
	}
	s.stream = st
	return nil
}

func (st *stream) start(ctx context.Context, sender *pgconn.PgConn, name string, from event.Position) error {
	if _, err := pg.Hijack(ctx, sender); err != nil {
		return err
	}
	pg.WrapReads(st.socket, func(network io.Reader) io.Reader {
		st.network = network
		return st
	})
	defer context.AfterFunc(ctx, st.close)()
	st.frontend = pgproto3.NewFrontend(st.socket, nil)
	err := st.send(&pgproto3.Query{String: fmt.Sprintf(
		"START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%[1]s', messages 'true')", name, lsn(from))})
	if err == nil {
		_, err = st.receive()
	}
	return err
}

// receive returns the next message of the stream, which is empty for the one that opens it.
func (st *stream) receive() ([]byte, error) {
	for {
		received, err := st.frontend.Receive()
		switch m := received.(type) {
		case nil:
			return nil, err
		case *pgproto3.CopyData:
			return m.Data, nil
		case *pgproto3.CopyBothResponse:
			return nil, nil
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, errStreamEnded
		}
	}
}

// Read fills the connection's buffer once it is empty.
func (st *stream) Read(p []byte) (n int, err error) {
	if st.beforeWait != nil {
		if err := st.beforeWait(); err != nil {
			return 0, err
		}
	}
	if st.quickReads >= burstReads && st.lastRead < gulp {
		time.Sleep(burstPause)
	}
	began := time.Now()
	st.waiting.Store(true)
	st.lastRead, err = st.network.Read(p)
	st.waiting.Store(false)
	st.asked.Store(false)
	if st.quickReads++; time.Since(began) > burstWait {
		st.quickReads = 0
	}
	return st.lastRead, err
}

// readStream follows the log until it fails, or until bulk reading would be faster. After a
// failure the stream stays open for a last status update.
func (s *session) readStream(ctx context.Context, d *decoder) error {
	if err := s.openStream(ctx, d.position); err != nil {
		return err
	}
	// Now that the slot is held, nobody else can move it.
	if err := s.use(ctx, func(conn *pg.Conn) error { return s.checkSlot(ctx, conn, d.position) }); err != nil {
		return err
	}
	if err := s.stream.follow(ctx, d, func() bool { return s.farBehind(d.position) }); err != nil {
		return fmt.Errorf("read from slot %s: %w", s.name, err)
	}
	return s.finishStream(ctx)
}

func (st *stream) follow(ctx context.Context, d *decoder, enough func() bool) error {
	ctx, cancel := context.WithCancel(ctx)
	var beside sync.WaitGroup
	beside.Go(func() {
		st.keepAlive(ctx)
		// The server would wait for all to be confirmed, which a blocked sink can put off for ever.
		if pg.Code(context.Cause(ctx)) == shuttingDown {
			st.close()
		}
		_ = st.socket.SetReadDeadline(time.Now()) // fails only if reads fail anyway
	})
	st.beforeWait = func() error { return d.flush(false) }
	defer func() {
		st.beforeWait = nil
		cancel()
		beside.Wait()
	}()
	for d.inTxn || !enough() {
		data, err := st.receive()
		if err != nil {
			return err
		}
		c := cursor{rest: data}
		switch c.byte() {
		case 'w':
			c.take(24) // two addresses and the time
			err = d.decode(ctx, c.rest)
		case 'k':
			d.reach(event.Position(c.uint64()))
			st.received.Store(uint64(d.position))
			if c.uint64(); c.byte() != 0 {
				err = errors.Join(st.sendStatus(false), d.flush(true))
			}
		default:
			err = errMalformed
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepAlive sends status updates, also while the sink blocks the reader. While the reader waits,
// each asks for a reply, and the next is held back until something comes: so a live connection is
// never silent, and a half-open one is silent both ways, which the socket's guard notices.
func (st *stream) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if waiting := st.waiting.Load(); !waiting || !st.asked.Swap(true) {
			_ = st.sendStatus(waiting) // the reader meets the same failure
		}
	}
}

// sendStatus confirms the safe position. The server takes zero for no news.
func (st *stream) sendStatus(askForReply bool) error {
	safe := st.safe.Load()
	status := []byte{'r'}
	for _, field := range []uint64{max(st.received.Load(), safe), safe, safe, uint64(time.Now().UnixMicro() - epochMicros)} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	if status = append(status, 0); askForReply {
		status[len(status)-1] = 1
	}
	return st.send(&pgproto3.CopyData{Data: status})
}

func (st *stream) send(m pgproto3.FrontendMessage) error {
	encoded, err := m.Encode(nil)
	if err != nil {
		return err
	}
	st.writing.Lock()
	defer st.writing.Unlock()
	_, err = st.socket.Write(encoded)
	return err
}

// finishStream confirms the safe position, and waits until the server has let go of the slot.
func (s *session) finishStream(ctx context.Context) error {
	st := s.stream
	s.stream, st.quickReads = nil, 0
	defer st.close()
	defer context.AfterFunc(ctx, st.close)()
	if err := errors.Join(st.socket.SetDeadline(time.Now().Add(goodbyeTimeout)), st.sendStatus(false), st.send(&pgproto3.Terminate{})); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, st.socket) // however it ends, the next reader checks the slot
	return nil
}

func (st *stream) close() { st.socket.Close() }
