package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

var ways = []struct {
	name      string
	direction testdb.Direction
}{{"both ways", testdb.BothWays}, {"its requests", testdb.Requests}, {"the answers", testdb.Answers}}

func TestPartitionsLoseAndDoubleNothing(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.New(t, engine), copiedAccounts, "a", "b")
		c.useProxies()
		copier := c.interruptCopy()
		copier.isolate()
		c.others(copier)[0].toTarget.Restore()
		c.others(copier)[0].Wait(c)
		c.heal()
		c.beginAudit()

		c.step("the nodes are parted", func() {
			active, standby := c.roles()
			active.inbound.block()
			standby.inbound.block()
			c.awaitActive("the loss of redundancy", alone)
			c.flows()
			c.heal()
		})
		c.step("the active cannot reach the standby", func() {
			active, standby := c.roles()
			standby.inbound.block()
			active.WaitStatus(c, "the loss of redundancy", func(s testnode.Status) bool { return !s.Groups[0].Redundant })
			c.flows()
			c.heal()
		})
		c.step("the standby cannot reach the active, which then dies", func() {
			active, _ := c.roles()
			active.inbound.block()
			c.flows()
			c.kill(active)
			c.flows()
			c.heal()
			c.start(active)
		})
		for _, way := range ways {
			c.step("between the active and the source, the network drops "+way.name, func() {
				active, standby := c.roles()
				active.toSource.Stall(way.direction)
				standby.awaitOwnTerm()
				c.flows()
				c.heal()
			})
			c.step("between the active and the target, the network drops "+way.name, func() {
				active, standby := c.roles()
				active.toTarget.Stall(way.direction)
				c.commit()
				c.commit()
				c.handOverTo(standby, active)
				c.flows()
				c.heal()
			})
		}
		c.step("the active is cut off from everything", func() {
			active, _ := c.roles()
			active.isolate()
			c.flows()
			c.heal()
		})
		c.roles()
		c.end()
	})
}

func (n *node) isolate() {
	n.toSource.Stall(testdb.BothWays)
	n.toTarget.Stall(testdb.BothWays)
	for _, member := range n.c.nodes {
		member.inbound.block() // of two members, each hears only from the other
	}
}

func (n *node) awaitOwnTerm() {
	n.c.Helper()
	n.WaitStatus(n.c, "node "+n.name+" to take over", func(s testnode.Status) bool { return s.Groups[0].Active == n.name })
}

// handOverTo has a member ask for handovers until the given node is active.
func (c *cluster) handOverTo(successor, asked *node) {
	c.Helper()
	testdb.Eventually(c, "a handover to node "+successor.name, func() error {
		if successor.group().Active == successor.name {
			return nil
		}
		return fmt.Errorf("the command ended with %+v", asked.command("handover", group))
	})
}

func TestNobodyTakesOverWhileTheArbiterIsDown(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		arbiter := testdb.Start(t, engine, testdb.Options{}).NewDatabase(t)
		c := newCluster(t, testdb.New(t, engine), 1000, "a", "b")
		c.groups = func(*node) string { return bankGroup(c.source.URL, c.target.URL, "arbiter: "+arbiter.URL) }
		c.begin()

		c.step("the arbiter crashes, and comes back", func() {
			c.roles()
			arbiter.Server.Crash(t)
			c.awaitActive("a lapsed lease", func(g testnode.Group) bool { return strings.Contains(fmt.Sprint(g.Problems), "the lease has lapsed") })
			arbiter.Server.Start(t)
		})
		c.step("the active dies while the arbiter is down", func() {
			active, standby := c.roles()
			arbiter.Server.Stop(t)
			c.destroy(active)
			missing := c.commit()
			standby.shows("status", "cannot read the lease")
			// Were the standby to take over, this would be long enough for it.
			standby.command("wait", "--timeout", "4s").Expect(t, 1)
			c.lacks(missing)
			arbiter.Server.Start(t)
		})
		c.end()
		if tables, _ := c.source.Query("SELECT 1 FROM sqlsync_leases"); tables != nil {
			t.Error("the source holds a lease, although the group has another arbiter")
		}
	})
}
