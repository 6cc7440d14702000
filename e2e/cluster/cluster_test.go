// Package cluster_test breaks the nodes of a cluster, and the network around them, while money
// moves. It checks that the replica never loses, doubles or half shows a transaction.
//
// A slow machine may cause a takeover at any moment, so the tests look up who is active just
// before they strike, and assert only what must hold whoever that is.
package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.MainSideBySide(m, 4) }

const (
	group    = "bank"
	listener = group + "/replica"
)

func perSecond() int { return testdb.UsualOr(20, 200) }

// onEachSource runs a test with PostgreSQL and with MariaDB.
func onEachSource(t *testing.T, test func(*testing.T, testdb.Engine)) {
	testdb.OnEngines(t, []testdb.Engine{testdb.Postgres, testdb.MariaDB}, test)
}

// onPostgres runs a test with PostgreSQL, and at full size with MariaDB too.
func onPostgres(t *testing.T, test func(*testing.T, testdb.Engine)) {
	testdb.OnEngines(t, testdb.UsualAnd([]testdb.Engine{testdb.Postgres}, testdb.MariaDB), test)
}

// cluster is some nodes that replicate a busy bank.
type cluster struct {
	*testing.T
	source, target *testdb.Database
	bank           *testload.Bank
	load           *testload.Load
	audit          *testload.Audit
	key            string
	nodes          []*node
	// groups returns the groups of a node's config file.
	groups func(*node) string
}

// newCluster fills a source, starts its load, and prepares nodes without starting them.
func newCluster(t *testing.T, source *testdb.Database, accounts int, names ...string) *cluster {
	c := &cluster{T: t, source: source, target: testdb.New(t, source.Engine), key: testnode.NewKey(t)}
	c.groups = func(*node) string { return bankGroup(c.source.URL, c.target.URL) }
	c.bank = testload.NewBank(t, source, accounts)
	c.startLoad()
	for _, name := range names {
		c.nodes = append(c.nodes, c.newNode(name))
	}
	return c
}

func bankGroup(source, target string, options ...string) string {
	return groupOf(group, source, target, "*", options...)
}

// groupOf defines a group with one listener. Each option is a key of the group, with its value.
func groupOf(name, source, target, tables string, options ...string) string {
	return fmt.Sprintf("  %s:\n    %s\n", name, strings.Join(slices.Concat(options, []string{
		fmt.Sprintf("source: %q", source),
		"reconnect: {max_delay: 500ms}",
		fmt.Sprintf("listeners: {replica: {type: dbsync, tables: [%q], params: {target: %q}}}", tables, target),
	}), "\n    "))
}

// begin starts all nodes, and audits the replica once it is copied.
func (c *cluster) begin() {
	c.Helper()
	c.start(c.nodes...)
	c.beginAudit()
}

func (c *cluster) beginAudit() {
	c.Helper()
	c.running()[0].Wait(c)
	c.audit = c.bank.Audit(c.T, c.target)
}

func (c *cluster) startLoad() { c.load = c.bank.Start(c.T, perSecond()) }

// step runs one part of a story, after which changes must flow again.
func (c *cluster) step(name string, run func()) {
	c.Helper()
	began := time.Now()
	c.Logf("%s %s", began.Format("15:04:05.000"), name)
	run()
	c.flows()
	c.audit.Advance(c)
	c.Logf("took %s", time.Since(began).Round(time.Millisecond))
}

func (c *cluster) transfers(db *testdb.Database) (n int) {
	c.Helper()
	testdb.Eventually(c, "the number of transfers", func() error {
		return db.DB.QueryRow("SELECT count(*) FROM pgbench_history").Scan(&n)
	})
	return n
}

// commit returns the number of transfers up to one that is committed after the call.
func (c *cluster) commit() int {
	c.Helper()
	c.load.Advance(c)
	return c.transfers(c.source)
}

// flows returns once a transfer that was committed after the call is on the target.
func (c *cluster) flows() {
	c.Helper()
	want := c.commit()
	testdb.Eventually(c, "a new transfer on the target", func() error {
		if got := c.transfers(c.target); got < want {
			return fmt.Errorf("it has %d of %d; %s", got, want, c.describe())
		}
		return nil
	})
}

// lacks fails the test if the target has so many transfers.
func (c *cluster) lacks(transfers int) {
	c.Helper()
	if got := c.transfers(c.target); got >= transfers {
		c.Fatalf("the target has %d transfers, and should have fewer than %d", got, transfers)
	}
}

// compare stops the load, and fails the test unless the replica becomes equal to its source.
func (c *cluster) compare() {
	c.Helper()
	c.load.Stop(c)
	c.running()[0].Wait(c)
	testnode.Equal(c, c.source, c.target)
}

func (c *cluster) end() {
	c.Helper()
	c.compare()
	c.Logf("the balances agreed at %d reads, over %d transfers", c.audit.Stop(), c.transfers(c.source))
	c.stop(c.running()...)
}

// running returns the nodes that can answer.
func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.Process == nil || n.frozen })
}

func (c *cluster) named(name string) *node {
	if i := slices.IndexFunc(c.running(), func(n *node) bool { return n.name == name }); i >= 0 {
		return c.running()[i]
	}
	return nil
}

// others returns the running nodes but the given ones.
func (c *cluster) others(but ...*node) []*node {
	return slices.DeleteFunc(c.running(), func(n *node) bool { return slices.Contains(but, n) })
}

// awaitActive waits for a node that calls itself active, with a status that meets a condition.
func (c *cluster) awaitActive(what string, condition func(testnode.Group) bool) (active *node, status testnode.Group) {
	c.Helper()
	testdb.Eventually(c, what, func() error {
		for _, active = range c.running() {
			if status = active.group(); status.Active == active.name && condition(status) {
				return nil
			}
		}
		return fmt.Errorf("%s", c.describe())
	})
	return active, status
}

// roles waits until the group is redundant.
func (c *cluster) roles() (active, standby *node) {
	c.Helper()
	active, status := c.awaitActive("a redundant group", func(g testnode.Group) bool {
		return g.Redundant && c.named(g.Standby) != nil && g.Source.Connection == "alive"
	})
	return active, c.named(status.Standby)
}

func (c *cluster) describe() (text string) {
	for _, n := range c.running() {
		text += fmt.Sprintf("\nnode %s says %+v", n.name, n.Status(c))
	}
	return text
}
