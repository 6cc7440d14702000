// Package sqlite writes to a SQLite file.
package sqlite

import (
	"context"
	"errors"

	lib "modernc.org/sqlite/lib"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

var quote sqlite.Quoter

type database struct {
	sqlite.Quoter
	path   string
	config target.Config
}

// New returns the target at "sqlite:PATH". A missing file is created by the first Connect.
func New(config target.Config) (target.Database, error) {
	path, err := sqlite.Path(config.URL, config.Dir)
	if err != nil {
		return nil, err
	}
	return database{path: path, config: config}, nil
}

func (d database) Address() string { return "sqlite:" + d.path }

func (database) Writers() int { return 1 }

func (database) Place(source event.TableName) event.TableName {
	return event.TableName{Name: source.Name}
}

func (d database) Connect(ctx context.Context) (target.Session, error) {
	conn, err := sqlite.OpenOrCreate(ctx, d.path, "foreign_keys(OFF)")
	if err != nil {
		return nil, err
	}
	// A session on a captured source only reads. One that writes gets the triggers at its first Begin.
	if err = conn.SkimSchema(ctx); err == nil && conn.LacksTriggers() {
		_, err = conn.ExecContext(ctx, "PRAGMA query_only = ON")
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &session{Conn: conn, config: d.config, leave: sqlite.Announce(d.path, d.config.Owner), writers: map[event.TableName]*tableWriter{}}, nil
}

func (database) Classify(err error) target.Failure {
	code := sqlite.Code(err)
	switch code {
	case lib.SQLITE_CONSTRAINT_UNIQUE, lib.SQLITE_CONSTRAINT_PRIMARYKEY, lib.SQLITE_CONSTRAINT_ROWID:
		return target.Duplicate
	}
	switch code & 0xff {
	case lib.SQLITE_CONSTRAINT, lib.SQLITE_MISMATCH, lib.SQLITE_TOOBIG:
		return target.BadData
	case lib.SQLITE_ERROR, lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_FULL, lib.SQLITE_READONLY, lib.SQLITE_PERM:
		return target.Refused
	}
	switch {
	case errors.Is(err, sqlite.ErrValue):
		return target.BadData
	case errors.Is(err, errUnwritable):
		return target.Refused
	}
	return target.Lost
}
