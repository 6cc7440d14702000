package cluster_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestASingleNodeGrowsIntoAClusterThatAPeerClientRuns(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.New(t, engine), 1000, "a", "b")
		first, client := c.nodes[1], c.newNode("client", "host_data: false")
		c.nodes = append(c.nodes, client)
		c.source.Exec(t, "CREATE TABLE still (id int PRIMARY KEY, note text); INSERT INTO still VALUES (1, 'copied')")
		first.run("  name: b\ngroups:\n" + c.groups(first))
		c.beginAudit()

		// Another copy would undo this change.
		c.target.Exec(t, "UPDATE still SET note = 'kept'")
		c.step("the node's directory joins a cluster", func() {
			c.stop(first)
			c.commit()
			c.start(first)
			c.start(c.nodes[0], client)
			c.roles()
		})
		c.step("the client answers for the cluster", func() { c.askClient(client) })
		c.step("the client hands the group over, and back", func() {
			active, standby := c.roles()
			c.handOverTo(standby, client)
			c.flows()
			c.roles()
			c.handOverTo(active, client)
		})
		c.step("a listener stays stopped through a takeover and a restart", func() { c.stopListener(client) })
		c.step("the key is rotated, one node at a time", c.rotateKey)

		if note := c.target.Value(t, "SELECT note FROM still"); note != "kept" {
			t.Errorf("the tables were copied again: the note is %q", note)
		}
		c.target.Exec(t, "UPDATE still SET note = 'copied'")
		c.end()
	})
}

func (c *cluster) askClient(client *node) {
	client.shows("members", "client", c.nodes[0].advertise.String(), c.nodes[1].advertise.String(), "active", "standby")
	testdb.Eventually(c, "the client to show the active's status", func() error {
		active, standby := c.roles()
		var status testnode.Status
		c.must(json.Unmarshal([]byte(client.obeys("status", "--json").Stdout), &status))
		g := status.Groups[0]
		if status.Node != client.name || g.Active != active.name || g.Standby != standby.name || !g.Redundant || g.Epoch == 0 ||
			g.Source.Connection != "alive" || len(g.Listeners) != 1 || g.Listeners[0].State != "running" {
			return fmt.Errorf("it shows %+v", status)
		}
		return nil
	})

	// A wait outlasts the death of the active, and does not return early.
	active, _ := c.roles()
	active.freeze()
	committed := c.commit()
	waiting := client.home.Start(c, "wait", "--addr", client.Addr(c))
	c.kill(active)
	waiting.Exit(c).Expect(c, 0)
	if got := c.transfers(c.target); got < committed {
		c.Errorf("wait returned with %d of %d transfers on the target", got, committed)
	}
	c.start(active)
}

func (c *cluster) stopListener(client *node) {
	c.roles()
	client.obeys("listener", "stop", listener)
	delivered := c.transfers(c.target)
	queues := func() {
		c.Helper()
		// Every transfer is four events.
		queued := 4 * (c.commit() - delivered)
		c.awaitActive("a stopped listener's events to queue", func(g testnode.Group) bool {
			return len(g.Listeners) == 1 && g.Listeners[0].State == "stopped" && g.Listeners[0].QueuedEvents >= queued
		})
		c.lacks(delivered + 1)
	}

	active, standby := c.roles()
	c.destroy(active)
	queues()
	c.stop(standby)
	c.start(active, standby)
	queues()
	client.obeys("wait")
	c.lacks(delivered + 1)

	client.obeys("listener", "start", listener)
	active, _ = c.roles()
	c.kill(active)
	c.flows()
	c.start(active)
}

func (c *cluster) rotateKey() {
	old, next := c.key, testnode.NewKey(c.T)
	for _, keys := range [][]string{{old, next}, {next, old}, {next}} {
		for _, n := range c.nodes {
			c.stop(n)
			n.key, n.otherKeys = keys[0], keys[1:]
			c.start(n)
			c.roles()
			n.WaitStatus(c, "the node to hear of a redundant group", func(s testnode.Status) bool { return s.Groups[0].Redundant })
		}
		c.flows()
	}
}
