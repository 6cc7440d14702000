package poll

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// database is a parsed URL.
type database struct {
	// address holds no secret.
	address, name string
	connect       func(ctx context.Context) (session, error)
}

func open(url, password, dir string) (database, error) {
	switch engine, err := dialect.EngineOf(url); {
	case err != nil:
		return database{}, err
	case engine == event.Postgres:
		return openPostgres(url, password)
	case engine == event.SQLite:
		return openSQLite(url, dir)
	default:
		return openMySQL(url, password)
	}
}

// session is one connection that cannot write. No transaction outlasts a call.
type session interface {
	dialect.Quoter
	identity(ctx context.Context) (string, error)
	list(ctx context.Context) ([]listed, error)
	describeTables(ctx context.Context, names []event.TableName) ([]*event.Table, error)
	// describeResult gives the engine and the columns of a view or a query.
	describeResult(ctx context.Context, of listed, from string) (*event.Table, error)
	// fitKey gives the key of a query types that can be indexed.
	fitKey(table *event.Table) error
	// operand returns the SQL that compares with a column as ORDER BY does, and its arguments.
	operand(t event.Type, v event.Value) (sql string, args []event.Value)
	// comparesRows reports whether an index serves (a, b) >= (x, y).
	comparesRows() bool
	// read selects the table's columns from what stands after FROM, where it is named t. A row is
	// valid until each returns.
	read(ctx context.Context, table *event.Table, from string, args []event.Value, each func(event.Row)) error
	Close() error
}

// listed is something that has rows.
type listed struct {
	name event.TableName
	// derived marks a view or a query.
	derived, isQuery bool
	unreadable       bool
	// remote marks a table in another database of a MySQL server.
	remote bool
	// hasHeirs marks a PostgreSQL table whose name also stands for those that inherit from it.
	hasHeirs bool
}
