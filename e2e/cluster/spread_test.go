package cluster_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// regions name four groups, each with one table of the same name.
var regions = []string{"north", "east", "south", "west"}

func TestGroupsSpreadOverTheirServerGroup(t *testing.T) {
	t.Parallel()
	// A node that a slow machine holds up rightly loses its turn, so an uneven start is tried again.
	for tries := 1; ; tries++ {
		c := startRegions(t)
		a, outsider := c.nodes[0], c.nodes[2]
		hosts := c.writeRegions(outsider)
		if hosts[outsider.name] > 0 || len(hosts) < 2 && tries == 3 {
			t.Fatalf("the nodes host so many groups: %v", hosts)
		}
		if len(hosts) < 2 {
			t.Logf("one node took all: %v", hosts)
			c.stop(c.nodes...)
			continue
		}

		// A group without a standby goes on from what has been delivered.
		c.destroy(a)
		if hosts := c.writeRegions(outsider); hosts["b"] != len(regions) {
			t.Errorf("without node a, the nodes host so many groups: %v", hosts)
		}
		c.stop(c.running()...)
		return
	}
}

// startRegions starts two nodes in the groups' server group, and one in another.
func startRegions(t *testing.T) *cluster {
	c := &cluster{T: t, source: testdb.New(t, testdb.Postgres), target: testdb.New(t, testdb.Postgres), key: testnode.NewKey(t)}
	c.nodes = []*node{c.newNode("a", "server_groups: [SG1]"), c.newNode("b", "server_groups: [SG1]"), c.newNode("c", "server_groups: [SG2]")}
	arbiter, groups := testdb.NewProxy(t, c.source.Server.Addr), ""
	for _, name := range regions {
		c.source.Exec(t, "CREATE TABLE "+name+" (n int)")
		groups += groupOf(name, c.source.URL, c.target.URL, name, "server_group: SG1", "redundancy: 0", "arbiter: "+c.source.URLVia(arbiter))
	}
	c.groups = func(*node) string { return groups }

	// No lease can be taken until all have met.
	arbiter.Cut()
	c.start(c.nodes...)
	for _, n := range c.nodes {
		n.shows("members", "\nc ", "\na ", "\nb ")
	}
	arbiter.Restore()
	return c
}

// writeRegions sends a row through each group, and returns how many groups each node then runs.
func (c *cluster) writeRegions(asked *node) map[string]int {
	for _, name := range regions {
		c.source.Exec(c, fmt.Sprintf("INSERT INTO %s VALUES (1)", name))
	}
	asked.Wait(c)
	testnode.Equal(c, c.source, c.target)
	hosts := map[string]int{}
	asked.WaitStatus(c, "an active for each group", func(s testnode.Status) bool {
		clear(hosts)
		for _, g := range s.Groups {
			hosts[g.Active]++
		}
		return hosts[""] == 0
	})
	return hosts
}
