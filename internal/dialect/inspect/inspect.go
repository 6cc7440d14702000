// Package inspect tells how a database is reached, and whether a user could write there. It only
// reads, and so asks the catalog where a start would simply try.
package inspect

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Database is a URL, with the password that replaces its own and the folder that its path starts from.
type Database struct {
	URL, Password, Dir string
}

// Use is how tables are going to be used. Those that are missing are going to be created.
type Use struct {
	// Replicated tables are also emptied, indexed and altered.
	Replicated []event.TableName
	// Own tables are sqlsync's, whose rows are all that changes.
	Own []event.TableName
}

// Examine reports whether a connection could be made, and all that is wrong with it or stands in
// the way of the use. A SQLite file is not opened.
func (d Database) Examine(ctx context.Context, use Use) (reached bool, _ error) {
	switch engine, err := dialect.EngineOf(d.URL); {
	case err != nil:
		return false, err
	case engine == event.Postgres:
		return d.examinePostgres(ctx, use)
	case engine == event.SQLite:
		return d.examineSQLite(use)
	}
	return d.examineMySQL(ctx, use)
}

func (u Use) writes() bool { return len(u.Replicated)+len(u.Own) > 0 }
