// Package e2e tests the built binary against real servers, through what users can see of it.
package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.MainSideBySide(m, 6) }

const (
	pg   = testdb.Postgres
	pg14 = testdb.OldestPostgres
	my   = testdb.MySQL
	ma   = testdb.MariaDB
	li   = testdb.SQLite
)

// engines is a set of engines, and all of them if it is nil.
type engines []testdb.Engine

var (
	postgres    = engines{pg, pg14}
	mysqls      = engines{my, ma}
	sqlite      = engines{li}
	servers     = engines{pg, pg14, my, ma}
	notPostgres = engines{my, ma, li}
)

func (e engines) has(engine testdb.Engine) bool { return e == nil || slices.Contains(e, engine) }

// directions returns ones in which each engine is source and target. A full run takes all sixteen.
func directions() []direction {
	return testdb.UsualAnd([]direction{{pg, pg}, {pg14, li}, {my, my}, {my, pg}, {ma, ma}, {li, ma}},
		[]direction{{pg, my}, {ma, li}, {li, li}, {pg, ma}, {my, ma}, {my, li}, {ma, pg}, {ma, my}, {li, my}, {li, pg14}}...)
}

var (
	everySource = []direction{{pg, pg}, {my, pg}, {ma, ma}, {li, li}}
	everyTarget = []direction{{pg, pg}, {li, my}, {ma, ma}, {li, li}}
)

type direction = testnode.Direction

// pair has the steps that this package's tests share.
type pair struct{ *testnode.Pair }

func newPair(t *testing.T, from, to testdb.Engine) *pair { return &pair{testnode.NewPair(t, from, to)} }

func pairOf(t *testing.T, source, target *testdb.Database) *pair {
	return &pair{testnode.PairOf(t, source, target)}
}

func inDirections(t *testing.T, all []direction, test func(*pair)) {
	testnode.InDirections(t, all, func(p *testnode.Pair) { test(&pair{p}) })
}

// listener is a DBSynchronizer in a config. Giving each case of a test its own lets one process
// show many holds.
type listener struct{ table, params string }

// run starts a node whose listeners are named for their tables.
func (p *pair) run(listeners ...listener) *testnode.Process {
	p.Helper()
	config := fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n", p.From)
	for _, l := range listeners {
		config += fmt.Sprintf("      %s: {type: dbsync, tables: [%[1]s], params: {target: %q, %s}}\n", l.table, p.To, l.params)
	}
	return p.Start(config)
}

func listenerOf(status testnode.Status, name string) testnode.Listener {
	all := status.Groups[0].Listeners
	return all[slices.IndexFunc(all, func(l testnode.Listener) bool { return l.Name == name })]
}

const (
	kv     = "CREATE TABLE kv (id int PRIMARY KEY, v int);"
	kvRows = kv + "INSERT INTO kv VALUES (1, 10), (2, 20);"
	// big is a value that PostgreSQL stores out of line, and leaves out of updates that keep it.
	big = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 2000) g)"
)
