package cluster_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestSuccessorGoesOnWithACopy(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.New(t, engine), 45_000, "a", "b")
		c.useProxies()
		c.sleepThroughCopy(func() { c.start(c.nodes...) })
		active, _ := c.roles()
		c.sleepThroughCopy(func() { active.obeys("listener", "resync", listener, "--tables", "pgbench_accounts") })
		c.beginAudit()
		c.audit.Advance(c)
		c.end()
	})
}

// sleepThroughCopy freezes the active in the second chunk of a copy, and wakes it once its successor has gone on.
func (c *cluster) sleepThroughCopy(begin func()) {
	for _, n := range c.nodes {
		n.toTarget.StallAfter(3 << 20)
	}
	begin()
	testdb.Eventually(c, "half a copy", func() error {
		if !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.toTarget.Stalled() }) {
			return errors.New(c.describe())
		}
		return nil
	})
	sleeper, successor := c.roles()
	sleeper.freeze()
	c.heal()
	successor.WaitLog(c, "going on with an interrupted copy")
	c.awaitActive("a successor", func(testnode.Group) bool { return true })
	sleeper.wake()
	sleeper.WaitLog(c, "another epoch has begun")
	successor.Wait(c)
}
