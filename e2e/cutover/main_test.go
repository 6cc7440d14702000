// Package cutover tests, through the built binary, what it takes to move an application to the
// target and back: counters, streams in both directions, and the walk-through in the manual.
package cutover

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

const (
	pg    = testdb.Postgres
	maria = testdb.MariaDB
	lite  = testdb.SQLite
)

type direction = testnode.Direction

// usualOrAll returns the given directions, and in a full run all.
func usualOrAll(usual []direction) []direction {
	return testdb.UsualOr(usual, append(testnode.EveryDirection(), direction{testdb.OldestPostgres, testdb.OldestPostgres}))
}

// inDirections gives a test the bare databases, since it runs streams both ways.
func inDirections(t *testing.T, all []direction, test func(t *testing.T, a, b *testdb.Database)) {
	testnode.InDirections(t, all, func(p *testnode.Pair) { test(p.T, p.Source, p.Target) })
}

// serial declares a key that the database numbers.
func serial(db *testdb.Database) string {
	switch {
	case db.Engine.IsPostgres():
		return "serial PRIMARY KEY"
	case db.Engine.IsMySQL():
		return "int AUTO_INCREMENT PRIMARY KEY"
	}
	return "INTEGER PRIMARY KEY AUTOINCREMENT"
}
