// Package sqlconn gives a listener a connection to PostgreSQL, MySQL, MariaDB or SQLite that behaves
// as the DBSynchronizer's does: it is checked before each use, made anew if it is closed or
// half-open, and never hangs on a silent network. A Store adds a checkpoint, for exactly-once.
package sqlconn

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Config names a database.
type Config struct {
	// URL is as for a source. A missing SQLite file is created.
	URL string
	// Password, if set, replaces the URL's.
	Password string
	// States hear the connection's changes, on the goroutine that uses it.
	States []connection.StateListener
}

// DB is one connection at a time. One goroutine uses it, but any may call Report. A listener that
// embeds it shows the connection in the status, and closes it.
type DB struct {
	engine engine
	// owner names the listener's sessions and checkpoint.
	owner string
	state *connection.Connection
	log   *slog.Logger
	// session is nil while there is no connection.
	session *session
}

// New checks the URL, and connects to nothing.
func New(params listener.Params, config Config) (*DB, error) {
	digest := sha256.Sum256([]byte(params.Stream + "/" + params.Name))
	db := &DB{owner: hex.EncodeToString(digest[:8]), log: params.Log}
	if db.log == nil {
		db.log = slog.Default()
	}
	var err error
	if db.engine, err = newEngine(config, params.Dir, db.owner); err != nil {
		return nil, err
	}
	db.state = connection.New(db.engine.address, config.States...)
	return db, nil
}

// Conn returns a connection that has just answered. It is valid until the next call.
func (db *DB) Conn(ctx context.Context) (*sql.Conn, error) {
	if db.session != nil {
		err := db.session.Ping(ctx)
		if err == nil {
			return db.session.conn, nil
		}
		if err = db.lost(ctx, err); ctx.Err() != nil {
			return nil, err
		}
		db.log.Warn("reconnecting", "error", err)
	}
	session, err := db.engine.connect(ctx)
	if err != nil {
		return nil, db.failed(ctx, err)
	}
	db.session = session
	db.state.Connected()
	return session.conn, nil
}

// Transact runs work in a transaction on a checked connection, and commits unless work fails or
// panics. If the connection is lost at the commit, it is unknown whether that took place.
func (db *DB) Transact(ctx context.Context, work func(tx *sql.Conn) error) error {
	if err := db.begin(ctx); err != nil {
		return err
	}
	return db.proceed(ctx, work, true)
}

// begin uses no sql.Tx, since a large transaction outlives the contexts of its batches.
func (db *DB) begin(ctx context.Context) error {
	if _, err := db.Conn(ctx); err != nil {
		return err
	}
	if err := db.session.exec(ctx, db.engine.begin); err != nil {
		_ = db.Close() // the first error says more
		return db.failed(ctx, fmt.Errorf("%s: %w", db.engine.address, err))
	}
	return nil
}

// proceed does more of the open transaction, which it ends on a failure.
func (db *DB) proceed(ctx context.Context, work func(tx *sql.Conn) error, commit bool) (err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			err = db.abandon(ctx, err)
		}
	}()
	if err = work(db.session.conn); err == nil && commit {
		err = db.session.exec(ctx, db.engine.commit)
	}
	succeeded = err == nil
	return err
}

// abandon rolls back. If the connection is at fault, it takes any marks off the cause, so that an
// outage never passes for bad data.
func (db *DB) abandon(ctx context.Context, cause error) error {
	if db.session == nil {
		return cause
	}
	if _, err := db.session.conn.ExecContext(ctx, "ROLLBACK"); err == nil || db.session.Ping(ctx) == nil {
		return cause
	}
	return db.lost(ctx, errors.New(fmt.Sprint(cause)))
}

func (db *DB) lost(ctx context.Context, err error) error {
	_ = db.Close() // it is broken
	return db.failed(ctx, fmt.Errorf("lost the connection to %s: %w", db.engine.address, err))
}

func (db *DB) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return db.state.Failed(err)
}

// Report implements listener.Reporter.
func (db *DB) Report() listener.Report { return listener.Report{Connection: db.state.State()} }

// Close ends the connection, and any transaction on it. The next use connects again.
func (db *DB) Close() error {
	session := db.session
	if db.session = nil; session == nil {
		return nil
	}
	return session.Close()
}

// Engine tells which SQL to write. It is event.MySQL for MariaDB too.
func (db *DB) Engine() event.Engine { return db.engine.kind }

// Quote makes the name of a table or column safe in a statement.
func (db *DB) Quote(name string) string { return db.engine.Name(name) }

// Placeholder stands for a statement's nth argument, counted from one. Use each once, in order.
func (db *DB) Placeholder(n int) string {
	if db.engine.kind == event.Postgres {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// Args turns fields into a statement's arguments.
func (db *DB) Args(fields ...event.Field) ([]any, error) {
	args := make([]any, len(fields))
	for i, f := range fields {
		var err error
		if args[i], err = f.Any(); err != nil {
			return nil, err
		}
		// MySQL cannot read an instant's text, and SQLite's driver would write Go's own form.
		if _, dated := args[i].(time.Time); dated && db.engine.kind != event.MySQL {
			args[i] = db.timeText(f)
		}
	}
	return args, nil
}

func (db *DB) timeText(f event.Field) string {
	text := f.String()
	if db.engine.kind == event.SQLite && f.Kind() == event.KindInstant && strings.HasSuffix(text, "+00") {
		return text + ":00"
	}
	return text
}
