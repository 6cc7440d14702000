package node

import (
	"cmp"

	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
	"github.com/sqlsync-io/sqlsync/source/postgres"
	"github.com/sqlsync-io/sqlsync/source/sqlite"
)

func init() { listener.Register("dbsync", dbsync.New) }

// newArbiter makes the keeper of a group's lease, which connects to nothing yet.
func newArbiter(group config.Group, cluster string) (*arbiter.Arbiter, error) {
	a, err := arbiter.New(arbiter.Config{URL: cmp.Or(group.Arbiter, group.Source), Dir: group.Dir, Create: group.Arbiter != "", Cluster: cluster, Group: group.Name})
	if err != nil {
		return nil, group.ArbiterPlace.Errorf("arbiter: %w", err)
	}
	return a, nil
}

// newSource completes c from a group, and makes its connector, which connects to nothing yet.
func newSource(group config.Group, c source.Config) (db source.Database, err error) {
	c.URL, c.Dir, c.Tables = group.Source, group.Dir, group.Tables()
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
