package sqlconn

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// engine is what differs between databases.
type engine struct {
	dialect.Quoter
	kind               event.Engine
	address            string
	connect            func(context.Context) (*session, error)
	begin, commit      string
	text, tableOptions string
}

type link interface {
	Ping(ctx context.Context) error
	EndRivals(ctx context.Context) error
	Close() error
}

type session struct {
	link
	conn *sql.Conn
	// checkPrimary, if set, keeps a privileged user from writing to a demoted server.
	checkPrimary func(context.Context) error
}

func (s *session) exec(ctx context.Context, statement string) error {
	if s.checkPrimary != nil {
		if err := s.checkPrimary(ctx); err != nil {
			return err
		}
	}
	_, err := s.conn.ExecContext(ctx, statement)
	return err
}

func newEngine(config Config, dir, owner string) (engine, error) {
	switch kind, err := dialect.EngineOf(config.URL); {
	case err != nil:
		return engine{}, err
	case kind == event.Postgres:
		return postgresEngine(config, owner)
	case kind == event.SQLite:
		return sqliteEngine(config, dir)
	}
	return mysqlEngine(config, owner)
}

func postgresEngine(config Config, owner string) (engine, error) {
	server, err := postgres.Parse(config.URL, config.Password)
	if err != nil {
		return engine{}, err
	}
	return engine{
		Quoter: postgres.Quoter, kind: event.Postgres, address: server.Address(), text: "TEXT",
		begin: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL timezone = 'UTC'; SET LOCAL lock_timeout = '10s';" +
			"SELECT pg_catalog.set_config('synchronous_commit', 'local', true) WHERE pg_catalog.current_setting('synchronous_commit') = 'off'",
		// After a failed statement, COMMIT alone would roll back and report success.
		commit: "SELECT; COMMIT",
		connect: func(ctx context.Context) (*session, error) {
			c, err := server.Connect(ctx, "sqlsync listener "+owner)
			if err != nil {
				return nil, err
			}
			return &session{link: c, conn: c.Conn}, nil
		},
	}, nil
}

func mysqlEngine(config Config, owner string) (engine, error) {
	server, err := mysql.Parse(config.URL, config.Password)
	if err != nil {
		return engine{}, err
	}
	return engine{
		Quoter: mysql.Quoter, kind: event.MySQL, address: server.Address(), begin: "START TRANSACTION", commit: "COMMIT",
		text: "MEDIUMTEXT", tableOptions: " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		connect: func(ctx context.Context) (*session, error) {
			c, err := server.Connect(ctx)
			if err != nil {
				return nil, err
			}
			if err := c.TakeSlot(ctx, owner); err != nil {
				return nil, errors.Join(err, c.Close())
			}
			return &session{link: c, conn: c.Conn, checkPrimary: c.CheckPrimary}, nil
		},
	}, nil
}

func sqliteEngine(config Config, dir string) (engine, error) {
	path, err := sqlite.Path(config.URL, dir)
	if err != nil {
		return engine{}, err
	}
	return engine{
		Quoter: sqlite.Quoter{}, kind: event.SQLite, address: "sqlite:" + path, begin: "BEGIN IMMEDIATE", commit: "COMMIT", text: "TEXT",
		connect: func(ctx context.Context) (*session, error) {
			c, err := sqlite.OpenOrCreate(ctx, path, "synchronous(FULL)")
			if err != nil {
				return nil, err
			}
			if err := c.UseWAL(ctx); err != nil {
				return nil, errors.Join(err, c.Close())
			}
			return &session{link: c, conn: c.Conn}, nil
		},
	}, nil
}
