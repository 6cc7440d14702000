package dbsync

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

// ledgerFormat is the version of the two tables below, of spansTable, and of record.
const ledgerFormat = 1

var (
	checkpointsTable = event.TableName{Name: event.OwnPrefix + "checkpoints"}
	recordsTable     = event.TableName{Name: event.OwnPrefix + "tables"}
)

var errFenced = errors.New("another writer has claimed this listener's checkpoint on the target")

// ledger is the bookkeeping on the target: one checkpoint row for this listener, which every
// transaction locks, and a record for each of its tables. Its methods return session errors.
type ledger struct {
	db                      target.Database
	owner, stream, listener string
	// token is written into the row at each claim, which shuts out every earlier connection.
	token string
}

// checkpoint is the listener's row.
type checkpoint struct {
	epoch    uint64
	holder   string
	position event.Position
	proof    string
}

// supersedes reports whether the row belongs to a later claim, or to a rival for the same epoch.
func (c *checkpoint) supersedes(claim listener.Claim) bool {
	return c.epoch > claim.Epoch || c.epoch == claim.Epoch && c.holder != claim.Holder
}

func (l *ledger) checkpoints() string { return l.db.Table(l.db.Place(checkpointsTable)) }
func (l *ledger) records() string     { return l.db.Table(l.db.Place(recordsTable)) }
func (l *ledger) mine() string        { return " WHERE owner = " + l.db.Literal(l.owner) }
func (l *ledger) held() string        { return l.mine() + " AND token = " + l.db.Literal(l.token) }

func (l *ledger) exec(ctx context.Context, session target.Session, statement string) (int64, error) {
	result, err := session.ExecContext(ctx, statement)
	if err != nil {
		return 0, classify(l.db, err)
	}
	return result.RowsAffected()
}

// exists reports whether the ledger's tables are on the target.
func (l *ledger) exists(ctx context.Context, session target.Session) (bool, error) {
	stamps, err := session.Stamps(ctx, []event.TableName{l.db.Place(checkpointsTable), l.db.Place(recordsTable), l.db.Place(spansTable)})
	return err == nil && !slices.Contains(stamps, dialect.Stamp{}), classify(l.db, err)
}

// awaitTurn keeps other listeners from creating what they share with this one until the transaction
// ends. In PostgreSQL, all but one of those that create an object at once fail, even with IF NOT EXISTS.
func (l *ledger) awaitTurn(ctx context.Context, session target.Session) error {
	if session.Server().Engine != event.Postgres {
		return nil
	}
	const key = 0x73716c73796e63 // "sqlsync"
	_, err := l.exec(ctx, session, fmt.Sprintf("SELECT pg_catalog.pg_advisory_xact_lock(%d)", key))
	return err
}

func (l *ledger) create(ctx context.Context, session target.Session) error {
	if err := l.awaitTurn(ctx, session); err != nil {
		return err
	}
	text, options := "TEXT", ""
	if engine := session.Server().Engine; engine == event.MySQL || engine == event.MariaDB {
		text, options = "LONGTEXT", " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
	}
	for _, definition := range []string{
		l.checkpoints() + ` (owner VARCHAR(16) NOT NULL PRIMARY KEY, stream TEXT NOT NULL, listener TEXT NOT NULL,
			format INTEGER NOT NULL, epoch BIGINT NOT NULL, holder TEXT NOT NULL, token VARCHAR(32) NOT NULL, applied BIGINT NOT NULL,
			proof ` + text + ` NOT NULL, origins ` + text + `)`,
		l.records() + ` (owner VARCHAR(16) NOT NULL, id VARCHAR(32) NOT NULL, record ` + text + ` NOT NULL, PRIMARY KEY (owner, id))`,
		l.spans() + ` (owner VARCHAR(16) NOT NULL, id VARCHAR(32) NOT NULL, span INTEGER NOT NULL, rest ` + text + ` NOT NULL,
			loaded BIGINT NOT NULL, PRIMARY KEY (owner, id, span))`,
	} {
		if _, err := l.exec(ctx, session, "CREATE TABLE IF NOT EXISTS "+definition+options); err != nil {
			return fmt.Errorf("creating sqlsync's own tables on the target, for which its user needs the CREATE privilege: %w", err)
		}
	}
	return nil
}

// read returns nil if the listener has no row.
func (l *ledger) read(ctx context.Context, session target.Session) (*checkpoint, error) {
	var format int
	var epoch, position int64
	var holder, proof string
	err := session.QueryRowContext(ctx, "SELECT format, epoch, holder, applied, proof FROM "+l.checkpoints()+l.mine()).Scan(&format, &epoch, &holder, &position, &proof)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, classify(l.db, err)
	case format != ledgerFormat:
		return nil, connection.Fatal(fmt.Errorf("the target's checkpoint has format %d, and this sqlsync reads %d: upgrade sqlsync", format, ledgerFormat))
	}
	return &checkpoint{uint64(epoch), holder, event.Position(position), proof}, nil
}

// claim makes this process the row's only writer, if the row still has the epoch with which it was
// seen. Nil stands for no row.
func (l *ledger) claim(ctx context.Context, session target.Session, claim listener.Claim, seen *checkpoint) error {
	l.token = rand.Text()
	holder, token := l.db.Literal(claim.Holder), l.db.Literal(l.token)
	if seen == nil {
		return fenced(l.exec(ctx, session, fmt.Sprintf(
			"INSERT INTO %s (owner, stream, listener, format, epoch, holder, token, applied, proof) VALUES (%s, %s, %s, %d, %d, %s, %s, 0, '')", l.checkpoints(),
			l.db.Literal(l.owner), l.db.Literal(l.stream), l.db.Literal(l.listener), ledgerFormat, claim.Epoch, holder, token)))
	}
	return fenced(l.exec(ctx, session, fmt.Sprintf("UPDATE %s SET epoch = %d, holder = %s, token = %s%s AND epoch = %d",
		l.checkpoints(), claim.Epoch, holder, token, l.mine(), seen.epoch)))
}

// move locks the row if it is still held and where it was, and takes it to a batch's position if that is further on.
func (l *ledger) move(ctx context.Context, session target.Session, from event.Position, to event.Batch) error {
	return fenced(l.exec(ctx, session, l.moveSQL(from, to)))
}

func (l *ledger) moveSQL(from event.Position, to event.Batch) string {
	set := "applied = applied"
	if to.Position > from {
		set = fmt.Sprintf("applied = %d, proof = %s", int64(to.Position), l.db.Literal(to.Proof))
	}
	return fmt.Sprintf("UPDATE %s SET %s%s AND applied = %d", l.checkpoints(), set, l.held(), int64(from))
}

// share keeps the row from being claimed until the transaction ends, beside others that do so.
func (l *ledger) share(ctx context.Context, session target.Session) error {
	lock := " LOCK IN SHARE MODE"
	switch session.Server().Engine {
	case event.Postgres:
		lock = " FOR SHARE"
	case event.SQLite:
		lock = "" // a transaction locks the whole file
	}
	var rows int64
	err := dialect.EachRow(ctx, session, func(*sql.Rows) error { rows++; return nil }, "SELECT 1 FROM "+l.checkpoints()+l.held()+lock)
	return fenced(rows, classify(l.db, err))
}

func fenced(rows int64, err error) error {
	if err == nil && rows != 1 {
		return errFenced
	}
	return err
}
