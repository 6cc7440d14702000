// Package dialect holds what all SQL engines share. The folders below it hold what is particular
// to each, once for sources and targets: connecting, quoting, and reading the catalog.
package dialect

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// ErrNotPrimary is why one of a URL's several hosts is passed over, or left.
var ErrNotPrimary = errors.New("the server is read-only, and of several hosts only the primary is used: promote one, or add the primary to the URL")

// EngineOf tells by its scheme which engine a URL is for. Only a server can tell MariaDB from
// MySQL, so both are event.MySQL. The error does not repeat the URL, which may hold a password.
func EngineOf(url string) (event.Engine, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "postgres", "postgresql":
		return event.Postgres, nil
	case "mysql", "mariadb":
		return event.MySQL, nil
	case "sqlite":
		return event.SQLite, nil
	}
	return "", errors.New("not a database URL: write postgres://user:password@host:5432/db, mysql://user:password@host:3306/db or sqlite:PATH")
}

// Querier is a connection or transaction of database/sql.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// EachRow runs a query and calls scan for each row.
func EachRow(ctx context.Context, q Querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Stamp is cheap to read, and tells whether a table is still the one that was described. It is
// zero for a table that does not exist.
type Stamp struct {
	// Shape changes with the table's columns.
	Shape string
	// Birth changes when the table is made anew, and may with other DDL.
	Birth string
}

// Quoter writes users' text into one engine's SQL, on a connection that its package opened.
type Quoter interface {
	Name(identifier string) string
	Table(name event.TableName) string
	Literal(text string) string
}

// NameList quotes identifiers and joins them with commas.
func NameList(q Quoter, identifiers []string) string {
	quoted := make([]string, len(identifiers))
	for i, identifier := range identifiers {
		quoted[i] = q.Name(identifier)
	}
	return strings.Join(quoted, ", ")
}
