// Package cutover tests, through the built binary, what it takes to move an application to the
// target and back: counters, streams in both directions, and the walk-through in the manual.
package cutover

import (
	"os"
	"slices"
	"strings"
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

type pair [2]testdb.Engine

// onPairs runs a test on the given pairs of engines, or in a full run on all.
func onPairs(t *testing.T, pairs []pair, test func(t *testing.T, a, b *testdb.Database)) {
	if testdb.Full() {
		pairs = []pair{{testdb.OldestPostgres, testdb.OldestPostgres}}
		engines := []testdb.Engine{pg, testdb.MySQL, maria, lite}
		for _, a := range engines {
			for _, b := range engines {
				pairs = append(pairs, pair{a, b})
			}
		}
	}
	onJust(t, pairs, test)
}

func onJust(t *testing.T, pairs []pair, test func(t *testing.T, a, b *testdb.Database)) {
	t.Parallel()
	for _, p := range pairs {
		t.Run(string(p[0]+"-"+p[1]), func(t *testing.T) {
			t.Parallel()
			test(t, testdb.New(t, p[0]), testdb.New(t, p[1]))
		})
	}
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

// expect checks a query's rows, which have spaces between them and commas between their values.
func expect(t *testing.T, db *testdb.Database, query, want string) {
	t.Helper()
	var got []string
	for _, row := range db.Rows(t, query) {
		got = append(got, strings.Join(row, ","))
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("%s: %s gave %q, want %s", db.Engine, query, got, want)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
