// Package schema tests, through the built binary, how changes to the source's schema reach the target.
package schema

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.MainSideBySide(m, 4) }

const (
	pg = testdb.Postgres
	my = testdb.MySQL
	ma = testdb.MariaDB
	li = testdb.SQLite

	kvRows = "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 10), (2, 20);"
)

type direction = testnode.Direction

// pair has the steps that this package's tests share.
type pair struct{ *testnode.Pair }

func newPair(t *testing.T, from, to testdb.Engine) *pair { return &pair{testnode.NewPair(t, from, to)} }

func inDirections(t *testing.T, all []direction, test func(*pair)) {
	testnode.InDirections(t, all, func(p *testnode.Pair) { test(&pair{p}) })
}

// run starts a node with one DBSynchronizer, replica. Tables and params are YAML, without their brackets.
func (p *pair) run(tables, params string) {
	p.Helper()
	p.Start(p.Config(tables, params, ""))
}

// copies counts the copies that a log tells of.
func copies(log string) int { return strings.Count(log, "msg=copied") + strings.Count(log, " copied ") }

// withoutCopy fails the test if the running process copies a table during work.
func (p *pair) withoutCopy(work func()) {
	p.Helper()
	before := len(p.Process.Log())
	work()
	if log := p.Process.Log()[before:]; copies(log) > 0 {
		p.Fatalf("a table was copied again:\n%s", log)
	}
}

// expectTables checks the names of the target's tables, written in order with spaces between them.
func (p *pair) expectTables(want string) {
	p.Helper()
	if names, err := testnode.Tables(p.Target); err != nil || strings.Join(names, " ") != want {
		p.Fatalf("the target has the tables %q, want %s: %v", names, want, err)
	}
}
