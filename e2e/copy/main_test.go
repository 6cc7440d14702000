// Package copy tests, through the built binary, copies that are interrupted, repeated or slowed down.
package copy

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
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

	// rows of padding make a table of three chunks, and firstChunk is enough bytes for just one.
	rows       = 1500
	firstChunk = 3 << 20
	// crawl is a rate at which no copy ends.
	crawl = "1B/s"

	wentOn     = "going on with an interrupted copy"
	beganAgain = "an interrupted copy begins again"
)

var padding = "'" + strings.Repeat("x", 3000) + "'"

type direction struct{ from, to testdb.Engine }

// usualAnd returns the usual cases, and in a full run the further ones too.
func usualAnd[T any](usual []T, further ...T) []T {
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
	// proxy lies before a target that is a server, and to is the URL through it.
	proxy *testdb.Proxy
	to    string
	// tables and params are the listener's, as YAML without their brackets.
	tables, params string
	// options are further keys of the listener, each with its comma.
	options string
}

func newPair(t *testing.T, d direction) *pair {
	p := &pair{T: t, node: testnode.New(t), source: testdb.New(t, d.from), target: testdb.New(t, d.to), tables: `"*"`}
	if p.to = p.target.URL; d.to != li {
		parsed, err := url.Parse(p.target.URL)
		if err != nil {
			t.Fatal(err)
		}
		p.proxy = testdb.NewProxy(t, parsed.Host)
		p.to = p.target.URLVia(p.proxy)
	}
	return p
}

// inDirections runs a test side by side on a new pair for each direction.
func inDirections(t *testing.T, all []direction, test func(*pair)) {
	t.Parallel()
	for _, d := range all {
		t.Run(fmt.Sprintf("%s to %s", d.from, d.to), func(t *testing.T) {
			t.Parallel()
			test(newPair(t, d))
		})
	}
}

// run starts a node whose listener copies at a rate, or at full speed.
func (p *pair) run(rate string) {
	p.Helper()
	if rate != "" {
		rate = "copy_rate: " + rate + ", "
	}
	p.process = p.node.Run(p, fmt.Sprintf("groups:\n  g:\n    source: %q\n    listeners:\n      replica: {type: dbsync, tables: [%s], %sparams: {target: %q, %s}}\n",
		p.source.URL, p.tables, p.options+rate, p.to, p.params))
}

// converge runs a node at full speed until the tables, or all, are equal.
func (p *pair) converge(tables ...string) {
	p.Helper()
	p.run("")
	p.settle(tables...)
}

func (p *pair) settle(tables ...string) {
	p.Helper()
	p.process.Settle(p)
	testnode.Equal(p, p.source, p.target, tables...)
}

func (p *pair) resync(tables string) {
	p.Helper()
	p.process.Settle(p)
	p.node.Command(p, "listener", "resync", "g/replica", "--tables", tables, "--addr", p.process.Addr(p)).Expect(p, 0)
}

// killWhenStalled ends the node once the proxy holds back its writes.
func (p *pair) killWhenStalled() {
	p.Helper()
	testdb.Eventually(p, "the copy to stall", func() error {
		if !p.proxy.Stalled() {
			return errors.New("it has not")
		}
		return nil
	})
	p.process.Kill()
	p.proxy.Cut()
	p.proxy.Restore()
}

// interrupt leaves a copy with one chunk on the target.
func (p *pair) interrupt() {
	p.Helper()
	p.proxy.StallAfter(firstChunk)
	p.run("")
	p.killWhenStalled()
}

func (p *pair) expectLog(phrase string, wanted bool) {
	p.Helper()
	if log := p.process.Log(); strings.Contains(log, phrase) != wanted {
		p.Fatalf("whether the log says %q: want %v\n%s", phrase, wanted, log)
	}
}

func (p *pair) expect(query, want string) {
	p.Helper()
	if got := p.target.Value(p, query); got != want {
		p.Fatalf("%s gives %s, want %s", query, got, want)
	}
}

// expectNoLeftovers checks that the target has nothing of sqlsync's but its bookkeeping.
func (p *pair) expectNoLeftovers() {
	p.Helper()
	names := "information_schema.tables WHERE table_schema = 'public' AND table_name"
	if p.target.Engine.IsMySQL() {
		names = strings.Replace(names, "'public'", "DATABASE()", 1)
	} else if p.target.Engine == li {
		names = "sqlite_master WHERE type = 'table' AND name"
	}
	p.expect("SELECT count(*) FROM "+names+" LIKE 'sqlsync%'", "3")
	p.expect("SELECT count(*) FROM sqlsync_spans", "0")
}

// series is SQL for a table whose column g counts from one.
func series(db *testdb.Database, last int) string {
	switch db.Engine {
	case li:
		return fmt.Sprintf("(WITH RECURSIVE s(g) AS (SELECT 1 UNION ALL SELECT g + 1 FROM s WHERE g < %d) SELECT g FROM s) s", last)
	case ma:
		return fmt.Sprintf("(SELECT seq AS g FROM seq_1_to_%d) s", last)
	case my:
		return fmt.Sprintf("(SELECT g FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', %d), ']'), '$[*]' COLUMNS (g FOR ORDINALITY)) j) s", last-1)
	default:
		return fmt.Sprintf("generate_series(1, %d) g", last)
	}
}

// fillKV makes a table of three chunks.
func (p *pair) fillKV() {
	p.Helper()
	p.source.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v int, pad text); INSERT INTO kv SELECT g, g, "+padding+" FROM "+series(p.source, rows))
}
