// Package schema tests, through the built binary, how changes to the source's schema reach the target.
package schema

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more run at once than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testnode.Main(m)
}

const (
	pg = testdb.Postgres
	my = testdb.MySQL
	ma = testdb.MariaDB
	li = testdb.SQLite

	kvRows = "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 10), (2, 20);"
)

type direction struct{ from, to testdb.Engine }

// directions returns the usual ones, and in a full run the further ones too.
func directions(usual []direction, further ...direction) []direction {
	if testdb.Full() {
		return slices.Concat(usual, further)
	}
	return usual
}

// pair is a source, a target, and the node that runs between them.
type pair struct {
	*testing.T
	node           *testnode.Node
	source, target *testdb.Database
	process        *testnode.Process
}

func newPair(t *testing.T, from, to testdb.Engine) *pair {
	return &pair{T: t, node: testnode.New(t), source: testdb.New(t, from), target: testdb.New(t, to)}
}

// inDirections runs a test side by side on a new pair for each direction.
func inDirections(t *testing.T, all []direction, test func(*pair)) {
	t.Parallel()
	for _, d := range all {
		t.Run(fmt.Sprintf("%s to %s", d.from, d.to), func(t *testing.T) {
			t.Parallel()
			test(newPair(t, d.from, d.to))
		})
	}
}

// follow starts a sync and waits until it has caught up.
func (p *pair) follow(flags ...string) {
	p.Helper()
	p.process = p.node.Sync(p, p.source.URL, p.target.URL, flags...)
	p.process.Settle(p)
}

// run starts a node with one DBSynchronizer, replica. Tables and params are YAML, without their brackets.
func (p *pair) run(tables, params string) {
	p.Helper()
	p.process = p.node.Run(p, p.config(tables, params))
}

func (p *pair) config(tables, params string) string {
	return fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n      replica: {type: dbsync, tables: [%s], params: {target: %q, %s}}\n",
		p.source.URL, tables, p.target.URL, params)
}

func (p *pair) command(args ...string) testnode.Result {
	p.Helper()
	return p.node.Command(p, append(args, "--addr", p.process.Addr(p))...)
}

// change commits statements on the source, after which the named tables, or all, must become equal
// with no hold.
func (p *pair) change(statements string, tables ...string) {
	p.Helper()
	p.source.Exec(p, statements)
	p.process.Settle(p)
	p.equal(tables...)
}

// catchUp runs sync --once, after which all tables must be equal.
func (p *pair) catchUp(flags ...string) testnode.Result {
	p.Helper()
	result := p.node.Once(p, p.source.URL, p.target.URL, flags...).Expect(p, 0)
	p.equal()
	return result
}

func (p *pair) equal(tables ...string) {
	p.Helper()
	testnode.Equal(p, p.source, p.target, tables...)
}

// copies counts the copies that a log tells of.
func copies(log string) int { return strings.Count(log, "msg=copied") + strings.Count(log, " copied ") }

// withoutCopy fails the test if the running process copies a table during work.
func (p *pair) withoutCopy(work func()) {
	p.Helper()
	before := len(p.process.Log())
	work()
	if log := p.process.Log()[before:]; copies(log) > 0 {
		p.Fatalf("a table was copied again:\n%s", log)
	}
}

// expect checks a query's result on the target, written as values with commas between them and
// rows with spaces between them.
func (p *pair) expect(query, want string) {
	p.Helper()
	var rows []string
	for _, row := range p.target.Rows(p, query) {
		rows = append(rows, strings.Join(row, ","))
	}
	if got := strings.Join(rows, " "); got != want {
		p.Fatalf("%s\n got: %.500s\nwant: %s", query, got, want)
	}
}

// expectTables checks the names of the target's tables, written in order with spaces between them.
func (p *pair) expectTables(want string) {
	p.Helper()
	if names, err := testnode.Tables(p.target); err != nil || strings.Join(names, " ") != want {
		p.Fatalf("the target has the tables %q, want %s: %v", names, want, err)
	}
}
