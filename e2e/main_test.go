// Package e2e tests the built binary against real servers, through what users can see of it.
package e2e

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
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testnode.Main(m)
}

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

type direction struct{ from, to testdb.Engine }

// directions returns ones in which each engine is source and target, to its own kind and to
// another. A full run takes all sixteen.
func directions() []direction {
	chosen := []direction{{pg, pg}, {pg, my}, {pg14, li}, {my, my}, {my, pg}, {ma, ma}, {ma, li}, {li, li}, {li, ma}}
	if testdb.Full() {
		chosen = append(chosen, []direction{{pg, ma}, {my, ma}, {my, li}, {ma, pg}, {ma, my}, {li, my}, {li, pg14}}...)
	}
	return chosen
}

var (
	everySource = []direction{{pg, pg}, {my, pg}, {ma, ma}, {li, li}}
	everyTarget = []direction{{pg, pg}, {li, my}, {ma, ma}, {li, li}}
)

// size picks a number for an ordinary run or a full one.
func size(small, full int) int {
	if testdb.Full() {
		return full
	}
	return small
}

// pair is a source, a target and the directory from which sqlsync is run on them.
type pair struct {
	*testing.T
	node           *testnode.Node
	source, target *testdb.Database
	// from and to are the URLs that sqlsync is given.
	from, to string
}

func pairOf(t *testing.T, source, target *testdb.Database) *pair {
	return &pair{T: t, node: testnode.New(t), source: source, target: target, from: source.URL, to: target.URL}
}

func newPair(t *testing.T, from, to testdb.Engine) *pair {
	return pairOf(t, testdb.New(t, from), testdb.New(t, to))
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

func (p *pair) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) sync(flags ...string) *testnode.Process {
	p.Helper()
	return p.node.Sync(p, p.from, p.to, flags...)
}

// follow starts a sync and waits until it has caught up.
func (p *pair) follow(flags ...string) *testnode.Process {
	p.Helper()
	process := p.sync(flags...)
	process.Settle(p)
	return process
}

func (p *pair) once(flags ...string) testnode.Result {
	p.Helper()
	return p.node.Once(p, p.from, p.to, flags...)
}

// catchUp runs a sync to its end, after which all tables must be equal.
func (p *pair) catchUp(flags ...string) {
	p.Helper()
	p.once(flags...).Expect(p, 0)
	p.equal()
}

// apply commits statements on the source, after which a running sync must make all tables equal.
func (p *pair) apply(process *testnode.Process, statements string) {
	p.Helper()
	p.source.Exec(p, statements)
	process.Settle(p)
	p.equal()
}

func (p *pair) equal(tables ...string) {
	p.Helper()
	testnode.Equal(p, p.source, p.target, tables...)
}

// expect checks a query's result on the target, written as values with commas between them and
// rows with spaces between them.
func (p *pair) expect(query, want string) {
	p.Helper()
	if got := rowsOf(p.T, p.target, query); got != want {
		p.Errorf("%s\n got: %.500s\nwant: %s", query, got, want)
	}
}

func rowsOf(t *testing.T, db *testdb.Database, query string) string {
	t.Helper()
	var rows []string
	for _, row := range db.Rows(t, query) {
		rows = append(rows, strings.Join(row, ","))
	}
	return strings.Join(rows, " ")
}

// awaitValue waits until a query gives the wanted single value.
func awaitValue(t *testing.T, db *testdb.Database, query, want string) {
	t.Helper()
	testdb.Eventually(t, query+" to give "+want, func() error {
		rows, err := db.Query(query)
		if err == nil && (len(rows) != 1 || rows[0][0] != want) {
			return fmt.Errorf("it gives %q", rows)
		}
		return err
	})
}

// listener is a DBSynchronizer in a config. Giving each case of a test its own lets one process
// show many holds.
type listener struct{ table, params string }

// run starts a node whose listeners are named for their tables.
func (p *pair) run(listeners ...listener) *testnode.Process {
	p.Helper()
	config := fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n", p.from)
	for _, l := range listeners {
		config += fmt.Sprintf("      %s: {type: dbsync, tables: [%[1]s], params: {target: %q, %s}}\n", l.table, p.to, l.params)
	}
	return p.node.Run(p, config)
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

// series is SQL for a table whose column g counts from first to last.
func series(db *testdb.Database, first, last int) string {
	switch db.Engine {
	case li:
		return fmt.Sprintf("(WITH RECURSIVE s(g) AS (SELECT %d UNION ALL SELECT g + 1 FROM s WHERE g < %d) SELECT g FROM s) s", first, last)
	case ma:
		return fmt.Sprintf("(SELECT seq AS g FROM seq_%d_to_%d) s", first, last)
	case my:
		return fmt.Sprintf("(SELECT g + %d AS g FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', %d), ']'), '$[*]' COLUMNS (g FOR ORDINALITY)) j) s",
			first-1, last-first)
	default:
		return fmt.Sprintf("generate_series(%d, %d) g", first, last)
	}
}
