package postgres

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// cancelTimeout bounds the request that cancels a statement.
const cancelTimeout = time.Second

// Conn is one lib/pq connection. Unless it is direct it keeps no state in its session, so it works
// through a transaction pooler. A []byte argument is sent in binary form. A call whose context ends closes it.
type Conn struct {
	*sql.Conn
	// Version is the server's major version.
	Version int
	// Direct is set by its owner once a backend has been seen to have ProcessID. A pooler makes that id up.
	Direct bool
	// ProcessID is the one that the server gave at the start.
	ProcessID uint32
	label     string
	pool      *sql.DB
	socket    net.Conn
	// interrupt cancels the running statement and closes the socket.
	interrupt func() error
	// frontend reads the server's answers to pipelines.
	frontend *pgproto3.Frontend
	prepared prepared
	// spare is the last pipeline's buffer.
	spare []byte
}

// Connect opens a connection, named as by ConnectRaw.
func (s *Server) Connect(ctx context.Context, label string) (*Conn, error) {
	raw, err := s.dial(ctx, label, func(*pgconn.Config) {})
	if err != nil {
		return nil, err
	}
	c := &Conn{Version: Version(raw), ProcessID: raw.PID(), label: label, socket: raw.Conn(), prepared: prepared{names: map[string]string{}}}
	if err := c.adopt(ctx, raw); err != nil {
		return nil, errors.Join(err, c.socket.Close())
	}
	return c, nil
}

// adopt gives lib/pq a session that pgconn has opened. So both drivers agree on every address,
// TLS option and way to authenticate, of which lib/pq lacks some and defaults others differently.
func (c *Conn) adopt(ctx context.Context, raw *pgconn.PgConn) error {
	session, err := Hijack(ctx, raw)
	if err != nil {
		return err
	}
	c.frontend = pgproto3.NewFrontend(session.Conn, session.Conn)
	greeting := []pgproto3.BackendMessage{&pgproto3.AuthenticationOk{}}
	for name, value := range session.ParameterStatuses {
		greeting = append(greeting, &pgproto3.ParameterStatus{Name: name, Value: value})
	}
	socket := &openSession{Conn: session.Conn, raw: raw}
	c.interrupt = socket.interrupt
	for _, message := range append(greeting, &pgproto3.ReadyForQuery{TxStatus: session.TxStatus}) {
		if socket.greeting, err = message.Encode(socket.greeting); err != nil {
			return err
		}
	}
	connector, err := pq.NewConnectorConfig(pq.Config{Password: "unused", SSLMode: pq.SSLModeDisable, BinaryParameters: true})
	if err != nil {
		return err
	}
	connector.Dialer(socket)
	c.pool = sql.OpenDB(connector)
	if c.Conn, err = c.pool.Conn(ctx); err != nil {
		return errors.Join(err, c.pool.Close())
	}
	return nil
}

// Ping fails on a connection that is closed or half-open.
func (c *Conn) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dialect.Patience)
	defer cancel()
	_, err := c.ExecContext(ctx, "SELECT")
	return err
}

// EndRivals ends the other sessions with this one's label. It spares those outside a transaction
// block that have no lock: a pooler may lend them to anyone, and they bear the label while it does.
func (c *Conn) EndRivals(ctx context.Context) error {
	_, err := c.ExecContext(ctx, `SELECT pg_catalog.pg_stat_clear_snapshot();
		SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
		WHERE pid <> pg_catalog.pg_backend_pid() AND usename = session_user AND datname = pg_catalog.current_database()
			AND (state LIKE 'idle in transaction%' OR pid IN (SELECT pid FROM pg_catalog.pg_locks WHERE locktype <> 'virtualxid'))
			AND pg_catalog.starts_with(application_name, `+Quoter.Literal(c.label)+`)`)
	return err
}

// Close ends the session, also one that has failed. A sql.Tx on it must have ended.
func (c *Conn) Close() error {
	// These fail only where the connection is gone already.
	_, _, _ = c.Conn.Close(), c.pool.Close(), c.socket.Close()
	return nil
}

// openSession is a socket past its start-up, and lib/pq's dialer for it. It answers the driver's
// start-up message itself, with what the server said before.
type openSession struct {
	net.Conn
	raw      *pgconn.PgConn
	greeting []byte
	dialed   atomic.Bool
}

func (s *openSession) Read(p []byte) (int, error) {
	if len(s.greeting) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.greeting)
	s.greeting = s.greeting[n:]
	return n, nil
}

func (s *openSession) Write(p []byte) (int, error) {
	if len(s.greeting) == 0 {
		return s.Conn.Write(p)
	}
	return len(p), nil
}

// Dial is called a second time only to cancel a statement.
func (s *openSession) Dial(string, string) (net.Conn, error) {
	if !s.dialed.Swap(true) {
		return s, nil
	}
	return nil, errors.Join(net.ErrClosed, s.interrupt())
}

// interrupt closes the socket too, since cancelling alone would leave a call blocked on a half-open one.
func (s *openSession) interrupt() error {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	return errors.Join(s.raw.CancelRequest(ctx), s.Close())
}

func (s *openSession) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return s.Dial(network, address)
}
