package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// The SQLSTATEs that are told apart.
const (
	undefinedTable   = "42P01"
	deadlockDetected = "40P01"
	lockNotAvailable = "55P03"
	noFreeSlot       = "53400"
	shuttingDown     = "57P03"
)

// goodbyeTimeout bounds the orderly end of a connection.
const goodbyeTimeout = time.Second

var (
	// The application's statements queue behind a lock that is awaited, so the wait is short; but
	// it outlasts the second after which autovacuum gives way. Commits are flushed, since only
	// flushed log is decoded, and wait for no standby.
	controlSettings = slices.Concat(pg.CatalogSettings, []pg.Setting{
		{Name: "lock_timeout", Value: "2s"},
		{Name: "synchronous_commit", Value: "local"},
		{Name: "default_transaction_isolation", Value: "read committed"},
		{Name: "idle_in_transaction_session_timeout", Value: "1min"},
		{Name: "idle_session_timeout", Value: "0"},
	})
	// A new slot waits for older transactions as for a lock.
	senderSettings = []pg.Setting{
		{Name: "lock_timeout", Value: "30min"},
		{Name: "wal_sender_timeout", Value: "1min"},
		{Name: "idle_session_timeout", Value: "0"},
	}
)

var errMoved = errors.New("the source has restarted or failed over")

// startQuery tells one running server from another.
const startQuery = "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text"

// dialer opens connections whose names start with its label, which no other dialer has.
type dialer struct {
	server *pg.Server
	label  string
	// pinned, unless it is nil, keeps all connections on the running server that the first reached.
	pinned *atomic.Value
}

func newDialer(server *pg.Server, name string, pinned *atomic.Value) dialer {
	return dialer{server, name + " " + strings.ToLower(rand.Text()[:4]) + " ", pinned}
}

func (d dialer) checkPin(started string) error {
	if d.pinned == nil || d.pinned.CompareAndSwap(nil, started) || d.pinned.Load() == started {
		return nil
	}
	return errMoved
}

// connectControl opens a connection that may change the source.
func (d dialer) connectControl(ctx context.Context) (*pg.Conn, error) {
	conn, err := d.server.Connect(ctx, d.label+"control")
	if err != nil {
		return nil, err
	}
	var started string
	if _, err = conn.ExecContext(ctx, pg.SetSession(append(pg.Settings(conn.Version), controlSettings...)...)); err == nil {
		err = conn.QueryRowContext(ctx, startQuery).Scan(&started)
	}
	if err == nil {
		err = d.checkPin(started)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// visit runs work in one read-only transaction, on a connection of its own.
func (d dialer) visit(ctx context.Context, work func(*pg.Conn) error) error {
	conn, err := d.server.Connect(ctx, d.label+"visit")
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, beginReading+pg.SetLocal(pg.CatalogSettings...)); err != nil {
		return err
	}
	return work(conn)
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"

// connectSender opens a connection that speaks the replication protocol.
func (d dialer) connectSender(ctx context.Context) (*pgconn.PgConn, error) {
	return d.connectRaw(ctx, "sender", true, func(version int) string {
		return pg.SetSession(append(pg.Settings(version), senderSettings...)...)
	})
}

// connectRaw opens a connection and runs the statements that setup gives for its version.
func (d dialer) connectRaw(ctx context.Context, purpose string, replication bool, setup func(version int) string) (*pgconn.PgConn, error) {
	conn, err := d.server.ConnectRaw(ctx, d.label+purpose, replication)
	if err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, setup(pg.Version(conn))+";"+startQuery).ReadAll()
	if err == nil {
		err = d.checkPin(string(results[len(results)-1].Rows[0][0]))
	}
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// hangUp closes a connection whose fate no longer matters.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
	defer cancel()
	conn.Close(ctx)
}

// linger returns a context that ends a little after ctx.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(goodbyeTimeout, cancel) })
	return lingering, func() { stop(); cancel() }
}

// warnings logs each text once.
type warnings struct {
	log  *slog.Logger
	said sync.Map
}

func (w *warnings) say(text string) {
	if _, again := w.said.LoadOrStore(text, true); !again {
		w.log.Warn(text)
	}
}
