package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestTakeoversLoseAndDoubleNothing(t *testing.T) {
	onEachSource(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.New(t, engine), copiedAccounts, "a", "b", "c")
		c.useProxies()
		copier := c.interruptCopy()
		c.kill(copier)
		c.heal()
		c.beginAudit()
		c.start(copier)

		c.step("the active is killed", func() {
			active, _ := c.roles()
			c.kill(active)
			c.flows()
			c.start(active)
		})
		c.step("the active freezes in a transaction", c.freezeInTransaction)
		c.step("the nodes restart one by one, the active first", func() {
			active, standby := c.roles()
			for _, n := range append([]*node{active, standby}, c.others(active, standby)...) {
				c.stop(n)
				c.flows()
				c.start(n)
				c.roles()
			}
		})
		c.step("all nodes are killed, and start again", func() {
			c.kill(c.nodes...)
			c.commit()
			c.start(c.nodes...)
		})
		c.step("all nodes stop, and start again", func() {
			c.stop(c.nodes...)
			c.commit()
			c.start(c.nodes...)
		})
		c.end()
	})
}

// copiedAccounts take about 100 bytes each, and so make a copy that can be stopped half way.
const copiedAccounts = 5000

// interruptCopy starts all nodes, and returns the one whose first copy is stuck half way.
func (c *cluster) interruptCopy() (copier *node) {
	for _, n := range c.nodes {
		n.toTarget.StallAfter(copiedAccounts * 100 / 2)
	}
	c.start(c.nodes...)
	testdb.Eventually(c, "half a copy", func() error {
		i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.toTarget.Stalled() })
		if i < 0 {
			return errors.New(c.describe())
		}
		copier = c.nodes[i]
		return nil
	})
	if rows := c.target.Value(c, "SELECT count(*) FROM pgbench_accounts"); rows == fmt.Sprint(copiedAccounts) {
		c.Fatal("the copy is over")
	}
	return copier
}

// freezeInTransaction stops the active while it reads the source's log and has written half a batch.
func (c *cluster) freezeInTransaction() {
	c.roles()
	waiting := "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	reading := "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND active AND NOT temporary"
	if c.source.Engine.IsMySQL() {
		waiting = "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND id <> connection_id() AND info LIKE '%pgbench_tellers%' AND time >= 1"
		reading = "SELECT count(*) > 0 FROM information_schema.processlist WHERE command = 'Binlog Dump'"
	}
	obstacle, err := c.target.DB.Begin()
	c.must(err)
	defer func() { _ = obstacle.Rollback() }() // it has ended, unless the test fails
	_, err = obstacle.Exec("SELECT tid FROM pgbench_tellers FOR UPDATE")
	c.must(err)
	c.target.Await(c, waiting, "1")
	sleeper, _ := c.roles()
	c.source.Await(c, reading, "1")
	sleeper.freeze()
	c.must(obstacle.Rollback())
	c.flows()

	// With the bank closed, no later change can cover up a stale write.
	c.compare()
	sleeper.wake()
	sleeper.WaitLog(c, "another epoch has begun")
	c.roles()
	testnode.Equal(c, c.source, c.target)
	c.startLoad()
}
