// Package copy tests, through the built binary, copies that are interrupted, repeated or slowed down.
package copy

import (
	"errors"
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

	// rows of padding make a table of three chunks, and firstChunk is enough bytes for just one.
	rows       = 1500
	firstChunk = 3 << 20
	// crawl is a rate at which no copy ends.
	crawl = "1B/s"

	wentOn     = "going on with an interrupted copy"
	beganAgain = "an interrupted copy begins again"
)

var padding = "'" + strings.Repeat("x", 3000) + "'"

type direction = testnode.Direction

// pair has the steps that this package's tests share.
type pair struct {
	*testnode.Pair
	// proxy lies before a target that is a server.
	proxy *testdb.Proxy
	// tables and params are the listener's, as YAML without their brackets.
	tables, params string
	// options are further keys of the listener, each with its comma.
	options string
}

func withProxy(plain *testnode.Pair) *pair {
	p := &pair{Pair: plain, tables: `"*"`}
	if p.Target.Engine != li {
		p.proxy = testdb.NewProxy(p, p.Target.Server.Addr)
		p.To = p.Target.URLVia(p.proxy)
	}
	return p
}

func newPair(t *testing.T, from, to testdb.Engine) *pair {
	return withProxy(testnode.NewPair(t, from, to))
}

func inDirections(t *testing.T, all []direction, test func(*pair)) {
	testnode.InDirections(t, all, func(p *testnode.Pair) { test(withProxy(p)) })
}

// run starts a node whose listener copies at a rate, or at full speed.
func (p *pair) run(rate string) {
	p.Helper()
	if rate != "" {
		rate = "copy_rate: " + rate + ", "
	}
	p.Start(p.Config(p.tables, p.params, p.options+rate))
}

// runUntilEqual runs a node at full speed until the tables, or all, are equal.
func (p *pair) runUntilEqual(tables ...string) {
	p.Helper()
	p.run("")
	p.Converge(tables...)
}

func (p *pair) resync(tables string) {
	p.Helper()
	p.Process.Settle(p)
	p.Command("listener", "resync", "g/replica", "--tables", tables).Expect(p, 0)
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
	p.Process.Kill()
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
	if log := p.Process.Log(); strings.Contains(log, phrase) != wanted {
		p.Fatalf("whether the log says %q: want %v\n%s", phrase, wanted, log)
	}
}

// expectNoLeftovers checks that the target has nothing of sqlsync's but its bookkeeping.
func (p *pair) expectNoLeftovers() {
	p.Helper()
	names := "information_schema.tables WHERE table_schema = 'public' AND table_name"
	if p.Target.Engine.IsMySQL() {
		names = strings.Replace(names, "'public'", "DATABASE()", 1)
	} else if p.Target.Engine == li {
		names = "sqlite_master WHERE type = 'table' AND name <> 'sqlsync_doubts' AND name"
	}
	p.Expect("SELECT count(*) FROM "+names+" LIKE 'sqlsync%'", "3")
	p.Expect("SELECT count(*) FROM sqlsync_spans", "0")
}

// fillKV makes a table of three chunks.
func (p *pair) fillKV() {
	p.Helper()
	p.Source.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v int, pad text); INSERT INTO kv SELECT g, g, "+padding+" FROM "+p.Source.Series(1, rows))
}
