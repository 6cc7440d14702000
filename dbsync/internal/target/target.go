// Package target is the contract between the DBSynchronizer and the writer for each engine, which
// lives in a folder below it.
package target

import (
	"context"
	"math"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Config is what a Database is made from.
type Config struct {
	URL string
	// Password, if set, replaces the URL's.
	Password string
	// Dir is the folder that a relative path in the URL starts from.
	Dir string
	// Owner is 16 hex digits that stand for this stream and listener.
	Owner string
	// Trail, if set, is asked with the context of each Begin for the trail that the transaction
	// leaves in the database's log.
	Trail func(context.Context) event.Trail
}

// TrailOf returns the trail of a transaction that is about to begin.
func (c Config) TrailOf(ctx context.Context) event.Trail {
	if c.Trail == nil {
		return event.Trail{}
	}
	return c.Trail(ctx)
}

// Database is a target. Making one connects to nothing.
type Database interface {
	dialect.Quoter
	// Address names the database, with no secret in it.
	Address() string
	// Writers is the most sessions that are worth writing at once.
	Writers() int
	// Place returns the name that a source's table has here.
	Place(source event.TableName) event.TableName
	// Connect opens a session on which no call can hang on a dead socket, and all end with ctx.
	Connect(ctx context.Context) (Session, error)
	// Classify says what an error from a session means.
	Classify(err error) Failure
}

// Failure is a class of errors.
type Failure int

const (
	// Lost means that the session is unusable, and that a commit's outcome is unknown.
	Lost Failure = iota
	// Refused means that the statement cannot run now, whatever its rows: a missing privilege or
	// table, a lock timeout, a deadlock, a full disk. The transaction must be rolled back.
	Refused
	// BadData means that a row broke a constraint, or a value did not fit. Rolling back to a
	// savepoint undoes the statement.
	BadData
	// Duplicate is BadData from a unique index.
	Duplicate
)

// Session is one connection, used by one goroutine at a time. Transactions are begun and ended
// through it; savepoints and bookkeeping are plain SQL on the Querier.
type Session interface {
	dialect.Querier
	Writer
	Counting
	// Server describes what the session is connected to.
	Server() Server
	// Ping fails within seconds if the connection is closed or half-open.
	Ping(ctx context.Context) error
	// EndRivals ends all other sessions of this Owner, whose locks may outlive a lost connection.
	EndRivals(ctx context.Context) error
	// Begin starts a transaction that commits durably, with foreign-key checks and triggers off
	// where that is allowed. Locks are awaited with a timeout.
	Begin(ctx context.Context) error
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
	// Describe returns those of the tables that exist, by the name that was asked for. It is
	// called outside transactions.
	Describe(ctx context.Context, names []event.TableName) (map[event.TableName]*Description, error)
	// Stamps returns one for each name. Within a transaction, that of a table which it has written
	// holds until the end.
	Stamps(ctx context.Context, names []event.TableName) ([]dialect.Stamp, error)
	// Streams returns the ids of streams that are certain to have this database as their source.
	Streams(ctx context.Context) ([]string, error)
	Close() error
}

// Server is what a session found when it connected.
type Server struct {
	Engine event.Engine
	// Identity is equal for two connections exactly when they reach the same running database.
	Identity string
	// ChecksStayOn is set if the user may not switch off foreign-key checks.
	ChecksStayOn bool
}

// Description is a table as the target has it.
type Description struct {
	*event.Table
	// Reacts is set if triggers or foreign keys act on this session's writes to the table, so
	// that their order matters.
	Reacts bool
	// Triggers are those that fire on this session's writes, as far as its user can see them.
	Triggers []Trigger
	// Referenced is set if a foreign key points at the table.
	Referenced bool
	// Partitioned is set for a PostgreSQL table whose rows are in its partitions.
	Partitioned bool
	Counters    []Counter
}

// Trigger is a trigger, with the text of what it runs.
type Trigger struct {
	Name, Body string
}

// Table is a target table as it is written. Rows hold one value for each of Columns, in the form
// of that column's type: with a storage class for SQLite, otherwise Plain. A writer may cache
// statements by the pointer, for as long as its session lasts.
type Table struct {
	Name    event.TableName
	Columns []event.Column
	// Key is the source's key, as places in Columns.
	Key         []int
	Description *Description
}

// NoLimit is the limit of a Select that returns all that it finds.
const NoLimit = math.MaxInt

// Writer changes rows, within a transaction, any number at a time, in a few statements. Columns
// are places in Table.Columns. Values that a call uses are never absent; others may be.
type Writer interface {
	// Truncate empties tables, and no others.
	Truncate(ctx context.Context, tables []*Table) error
	// Insert adds rows.
	Insert(ctx context.Context, t *Table, rows []event.Row) error
	// InsertMissing adds those rows whose key is not there.
	InsertMissing(ctx context.Context, t *Table, rows []event.Row) error
	// Update gives the set columns of news[i] to the rows whose by columns equal those of olds[i].
	// It returns how many rows it found, changed or not. No row matches twice. If by and set
	// overlap, there is one pair of rows. Rows that swap unique values pass only in the given order.
	Update(ctx context.Context, t *Table, by, set []int, olds, news []event.Row) (int, error)
	// Delete removes the rows whose by columns equal those of a given row, and returns how many.
	Delete(ctx context.Context, t *Table, by []int, rows []event.Row) (int, error)
	// Select returns the wanted columns of the rows whose by columns equal those of a given row.
	// The other columns are absent. It stops at limit rows.
	Select(ctx context.Context, t *Table, by, wanted []int, rows []event.Row, limit int) ([]event.Row, error)
	// DeleteExact removes, for each given row, one row that is the same in every column: NULL
	// matches NULL, and no collation applies. Rows may repeat. It returns how many it removed.
	DeleteExact(ctx context.Context, t *Table, rows []event.Row) (int, error)
	// UpdateExact replaces one row that is the same as old, and reports whether there was one.
	UpdateExact(ctx context.Context, t *Table, old, row event.Row) (bool, error)
}
