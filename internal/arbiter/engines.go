package arbiter

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// hostTimeout is the time for each of a URL's several hosts, so that a silent one does not hide the others.
const hostTimeout = 1500 * time.Millisecond

// engine is what differs between databases.
type engine struct {
	dialect.Quoter
	address string
	connect func(context.Context) (conn, error)
	kind    func(error) failure
	// now is the database's clock in milliseconds.
	now string
	// durably goes before a write, and onConflict after an INSERT.
	durably, onConflict string
	text, tableOptions  string
}

func newEngine(config Config) (engine, error) {
	kind, err := dialect.EngineOf(config.URL)
	switch {
	case err != nil:
		return engine{}, err
	case kind == event.Postgres:
		return postgresEngine(config.URL)
	case kind == event.SQLite:
		return sqliteEngine(config)
	}
	return mysqlEngine(config.URL)
}

var postgresFailures = map[string]failure{"42P01": noTable, "42501": denied, "3F000": denied, "25006": readOnly, "55P03": locked}

func postgresEngine(url string) (engine, error) {
	server, err := postgres.Parse(url, "")
	if err != nil {
		return engine{}, err
	}
	if server.FollowsPrimary {
		server.LimitConnect(hostTimeout)
	}
	return engine{
		Quoter: postgres.Quoter, address: server.Address(),
		connect: func(ctx context.Context) (conn, error) { return server.Connect(ctx, "sqlsync lease") },
		kind:    func(err error) failure { return postgresFailures[postgres.Code(err)] },
		now:     "(extract(epoch FROM pg_catalog.clock_timestamp()) * 1000)::bigint",
		// Both statements travel in one message, so the server commits without waiting for the client.
		durably:    "SELECT pg_catalog.set_config('synchronous_commit', 'on', true) WHERE pg_catalog.current_setting('synchronous_commit') = 'off'; ",
		onConflict: " ON CONFLICT DO NOTHING", text: "TEXT",
	}, nil
}

var mysqlFailures = map[uint16]failure{1146: noTable, 1062: duplicate, 1044: denied, 1142: denied, 1290: readOnly, 1792: readOnly, 1836: readOnly, 1205: locked}

func mysqlEngine(url string) (engine, error) {
	server, err := mysql.Parse(url, "")
	if err != nil {
		return engine{}, err
	}
	return engine{
		Quoter: mysql.Quoter, address: server.Address(),
		connect: func(ctx context.Context) (conn, error) {
			return connection.Dial(ctx, server.Chooser, server.Authenticator, func(address string, _ connection.Credentials) (conn, error) {
				return connectMySQL(ctx, *server, address)
			})
		},
		kind: func(err error) failure { return mysqlFailures[mysql.ErrorNumber(err)] },
		now:  "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)",
		text: "MEDIUMTEXT", tableOptions: " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
	}, nil
}

// connectMySQL refuses a replica even if it is the only host, since its lease may be old.
func connectMySQL(ctx context.Context, server mysql.Server, address string) (conn, error) {
	if server.FollowsPrimary {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hostTimeout)
		defer cancel()
	}
	server.Chooser, server.FollowsPrimary = connection.NewRotation(address), true
	c, err := server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// The server would go on waiting for a lock after its client has given up.
	if _, err = c.ExecContext(ctx, "SET SESSION lock_wait_timeout = 1, innodb_lock_wait_timeout = 1"); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return primary{c}, nil
}

// primary writes only while its server is not read-only, which does not stop a privileged user.
type primary struct{ *mysql.Conn }

func (p primary) ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	if err := p.CheckPrimary(ctx); err != nil {
		return nil, err
	}
	return p.Conn.ExecContext(ctx, statement, args...)
}

func sqliteEngine(config Config) (engine, error) {
	path, err := sqlite.Path(config.URL, config.Dir)
	if err != nil {
		return engine{}, err
	}
	pragmas := []string{"busy_timeout(900)", "synchronous(FULL)"}
	return engine{
		Quoter: sqlite.Quoter{}, address: "sqlite:" + path,
		connect: func(ctx context.Context) (conn, error) {
			if !config.Create {
				return sqlite.Open(ctx, path, pragmas...) // a source, which switches to WAL itself
			}
			// Without WAL, the members that poll would hold up the one that renews.
			return sqlite.OpenOrCreate(ctx, path, append(pragmas, "journal_mode(WAL)")...)
		},
		kind:       sqliteFailure,
		now:        "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
		onConflict: " ON CONFLICT DO NOTHING", text: "TEXT",
	}, nil
}

func sqliteFailure(err error) failure {
	switch {
	case sqlite.IsBusy(err):
		return locked
	case sqlite.IsReadOnly(err):
		return readOnly
	case sqlite.Code(err) != 0 && strings.Contains(err.Error(), "no such table"): // it has no code of its own
		return noTable
	}
	return other
}
