package node

import (
	"log/slog"

	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
	"github.com/sqlsync-io/sqlsync/source/postgres"
	"github.com/sqlsync-io/sqlsync/source/sqlite"
)

func init() { listener.Register("dbsync", dbsync.New) }

// newSource makes a group's connector, which connects to nothing yet.
func newSource(group config.Group, stream string, copyOnly bool, log *slog.Logger) (db source.Database, err error) {
	c := source.Config{URL: group.Source, Dir: group.Dir, Stream: stream, Tables: group.Tables(), CopyOnly: copyOnly, Log: log}
	switch group.Engine {
	case event.Postgres:
		db, err = postgres.New(c)
	case event.SQLite:
		db, err = sqlite.New(c)
	default:
		db, err = mysql.New(c)
	}
	if err != nil {
		return nil, group.SourcePlace.Errorf("source: %w", err)
	}
	return db, nil
}
