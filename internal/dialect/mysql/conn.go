package mysql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

const (
	connectTimeout = 10 * time.Second
	pingTimeout    = 5 * time.Second
	largestPacket  = 1 << 30 // that any server takes
)

// Endpoint is how the address that answered was reached, for a client of another protocol.
type Endpoint struct {
	Host        string
	Port        uint16
	Credentials connection.Credentials
	// TLS is nil if the connection is not encrypted.
	TLS *tls.Config
	// ServerID tells whether the address still leads to the same server.
	ServerID uint64
}

// Conn is one session, with the same settings whatever the server's are. A query may hold several
// statements. UPDATE counts the rows that it found, changed or not.
type Conn struct {
	*sql.Conn
	Engine  event.Engine
	Version string
	// Identity is equal for two connections that reach the same database of the same server.
	Identity string
	// Database is the URL's, as the server spells it.
	Database string
	// ID is the session's number in the process list.
	ID uint64
	// MaxPacket is the server's max_allowed_packet.
	MaxPacket int
	Endpoint  Endpoint

	pool           *sql.DB
	foldsNames     bool // table names are compared without case
	followsPrimary bool
	slots          []string
}

// Connect opens a session on the first address that answers and passes CheckPrimary. Its socket cannot hang.
func (s *Server) Connect(ctx context.Context) (*Conn, error) {
	return connection.Dial(ctx, s.Chooser, s.Authenticator, func(address string, credentials connection.Credentials) (*Conn, error) {
		conn, err := s.open(ctx, address, credentials)
		if err != nil {
			return nil, fmt.Errorf("connect to %s as %q: %w", address, credentials.User, explain(err))
		}
		return conn, nil
	})
}

// ConnectBeside is Connect for a look at the server. If the URL's database is missing or closed to
// the user, it returns that refusal with a session in information_schema.
func (s *Server) ConnectBeside(ctx context.Context) (_ *Conn, shutOut, _ error) {
	const errDatabaseDenied, errUnknownDatabase = 1044, 1049
	conn, err := s.Connect(ctx)
	if number := ErrorNumber(err); number != errDatabaseDenied && number != errUnknownDatabase {
		return conn, nil, err
	}
	beside := *s
	beside.Database = "information_schema"
	conn, failure := beside.Connect(ctx)
	if failure != nil {
		return nil, nil, err
	}
	conn.Database = s.Database
	return conn, err, nil
}

// CheckPrimary fails with dialect.ErrNotPrimary if the URL has several hosts, and this one has
// read_only on. With one host it does nothing.
func (c *Conn) CheckPrimary(ctx context.Context) error {
	_, err := c.Ask(ctx, c.PrimaryCheck()...)
	return err
}

// PrimaryCheck returns the queries of CheckPrimary. What is sent behind them runs even if they fail.
func (c *Conn) PrimaryCheck() []Query {
	if !c.followsPrimary {
		return nil
	}
	return []Query{{SQL: "SELECT @@global.read_only", Scan: func(rows *sql.Rows) error {
		var readOnly string
		err := rows.Scan(&readOnly)
		if err == nil && readOnly != "0" && readOnly != "OFF" {
			return dialect.ErrNotPrimary
		}
		return err
	}}}
}

// Ping fails on a connection that is closed or half-open.
func (c *Conn) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return c.PingContext(ctx)
}

// Close ends the session.
func (c *Conn) Close() error {
	_ = c.Conn.Close() // only hands the session back to the pool, and fails if it is already lost
	return c.pool.Close()
}

func (s *Server) open(ctx context.Context, address string, credentials connection.Credentials) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := splitAddress(address)
	if err != nil {
		return nil, connection.Rejected(err)
	}
	config := driver.NewConfig()
	if config.TLS, err = s.encryption.config(host); err != nil {
		return nil, connection.Rejected(err)
	}
	config.Net, config.Addr, config.DBName = "tcp", address, s.Database
	config.User, config.Passwd = credentials.User, credentials.Password
	config.AllowFallbackToPlaintext = s.encryption.mode == sslPreferred
	config.ClientFoundRows, config.MultiStatements, config.InterpolateParams = true, true, true
	config.MaxAllowedPacket = largestPacket
	config.Logger = &driver.NopLogger{}
	unguarded, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}

	var id atomic.Uint64
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return dialect.Guard(socket, func(ctx context.Context) bool {
			// Until the session has a number, connectTimeout is the limit.
			return id.Load() == 0 || isWorking(ctx, sql.OpenDB(unguarded), id.Load())
		}), nil
	}
	guarded, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c := &Conn{pool: sql.OpenDB(guarded), Endpoint: Endpoint{Host: host, Port: port, Credentials: credentials, TLS: config.TLS}, followsPrimary: s.FollowsPrimary}
	if c.Conn, err = c.pool.Conn(ctx); err != nil {
		_ = c.pool.Close() // it holds no session
		return nil, err
	}
	if err := c.prepare(ctx); err != nil {
		_ = c.Close() // the first error says more
		return nil, err
	}
	id.Store(c.ID)
	return c, nil
}

// isWorking reports whether the server is busy with a session's statement. One that waits for the
// network while we do is not. It closes the pool.
func isWorking(ctx context.Context, pool *sql.DB, id uint64) (working bool) {
	defer pool.Close()
	err := pool.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.PROCESSLIST
		WHERE ID = ? AND ID <> CONNECTION_ID() AND COMMAND <> 'Sleep' AND COALESCE(STATE, '') NOT IN
		('Sending to client', 'Receiving from client', 'Writing to net', 'Reading from net')`, id).Scan(&working)
	// A server that turns the probe away, as for too many connections, is at least alive.
	return working || ErrorNumber(err) != 0
}
