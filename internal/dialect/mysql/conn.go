package mysql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"net"
	"slices"
	"strings"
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

// SQLMode is every session's sql_mode. It is strict, but lets through each date and key that some
// server may hold. LenientSQLMode is the same, but warns where that fails.
const (
	SQLMode        = "STRICT_ALL_TABLES," + LenientSQLMode
	LenientSQLMode = "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
)

// net_write_timeout is long because a copy is read only as fast as its listener takes it. Only
// MySQL runs the first comment, and only MariaDB the second.
const settings = `SET NAMES utf8mb4 COLLATE utf8mb4_bin, SESSION sql_mode = '` + SQLMode + `',
	time_zone = '+00:00', lc_messages = 'en_US', autocommit = 1, completion_type = 'NO_CHAIN',
	lock_wait_timeout = 10, innodb_lock_wait_timeout = 10,
	wait_timeout = 28800, net_read_timeout = 60, net_write_timeout = 3600,
	sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1,
	sql_safe_updates = 0, sql_auto_is_null = 0, sql_buffer_result = 0, sql_notes = 1,
	sql_quote_show_create = 1, explicit_defaults_for_timestamp = 1
	/*!80000 , max_execution_time = 0, information_schema_stats_expiry = 0 */
	/*M! , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0 */`

// oldest holds the oldest version of each product that is supported.
var oldest = map[event.Engine]struct {
	product      string
	major, minor int
}{event.MySQL: {"MySQL", 8, 0}, event.MariaDB: {"MariaDB", 10, 11}}

// Endpoint is how the address that answered was reached, for a client of another protocol.
type Endpoint struct {
	Host        string
	Port        uint16
	Credentials connection.Credentials
	// TLS is nil if the connection is not encrypted.
	TLS *tls.Config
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
	c := &Conn{pool: sql.OpenDB(guarded), Endpoint: Endpoint{host, port, credentials, config.TLS}, followsPrimary: s.FollowsPrimary}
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

func (c *Conn) prepare(ctx context.Context) error {
	var name, cipher string
	_, err := c.Ask(ctx, append([]Query{
		{SQL: "SELECT VERSION() LIMIT 1", Scan: c.scanVersion},
		{SQL: settings + "; SHOW SESSION STATUS LIKE 'Ssl_cipher'", Scan: Into(&name, &cipher)},
		{SQL: `SELECT CONNECTION_ID(), DATABASE(), @@max_allowed_packet, @@lower_case_table_names > 0,
			CONCAT_WS(' ', /*!80000 @@server_uuid */ /*M! @@global.server_id */, @@hostname, @@port, @@datadir, DATABASE())`,
			Scan: Into(&c.ID, &c.Database, &c.MaxPacket, &c.foldsNames, &c.Identity)},
	}, c.PrimaryCheck()...)...)
	if cipher == "" {
		c.Endpoint.TLS = nil
	}
	return err
}

func (c *Conn) scanVersion(rows *sql.Rows) error {
	if err := rows.Scan(&c.Version); err != nil {
		return err
	}
	if c.Engine = event.MySQL; strings.Contains(c.Version, "MariaDB") {
		c.Engine = event.MariaDB
	}
	if o := oldest[c.Engine]; c.OlderThan(o.major, o.minor) {
		return connection.Rejected(fmt.Errorf("the server's version is %q; upgrade to %s %d.%d or later", c.Version, o.product, o.major, o.minor))
	}
	return nil
}

// OlderThan compares the server's version. One that cannot be read is older than any.
func (c *Conn) OlderThan(major, minor int) bool {
	version := make([]int, 2)
	_, err := fmt.Sscanf(c.Version, "%d.%d", &version[0], &version[1])
	return err != nil || slices.Compare(version, []int{major, minor}) < 0
}
