package cluster_test

import (
	"bytes"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestBadInputIsExplainedAndHarmsNoGroup(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.New(t, engine), 1000, "a", "b")
		c.begin()
		c.roles()

		c.step("a node has another key", func() {
			stranger := c.newNode("stranger")
			stranger.key = testnode.NewKey(t)
			c.start(stranger)
			stranger.WaitLog(t, "different keys", "cluster.key")
			stranger.shows("status", "lacks the key", "cluster.other_keys")
			c.nodes[0].WaitLog(t, "another key")
			if members := c.nodes[0].obeys("members").Stdout; strings.Contains(members, stranger.name) {
				t.Errorf("the node has joined:\n%s", members)
			}
			// Even a lease that is free is not for it.
			c.stop(c.nodes...)
			missing := c.commit()
			stranger.command("wait", "--timeout", "2s").Expect(t, 1)
			c.lacks(missing)
			c.start(c.nodes...)
			c.stop(stranger)
		})
		c.step("a node has the active's name", func() {
			active, _ := c.roles()
			twin := c.newNode(active.name)
			twin.run(twin.config())
			twin.Exit(t).Expect(t, 1, "already running at "+active.bind.String(), "a name of its own")
		})
		c.step("a node has other groups", func() {
			const mismatch = "differ"
			if status := c.nodes[0].obeys("members").Stdout; strings.Contains(status, mismatch) {
				t.Errorf("equal configs are said to differ:\n%s", status)
			}
			odd := c.newNode("odd")
			odd.run(odd.config() + groupOf("extra", c.source.URL, c.target.URL, "*", "server_group: nowhere"))
			c.nodes[0].shows("members", "odd", mismatch)
			c.nodes[0].shows("status", "odd", mismatch)
			odd.shows("status", "extra", "no eligible member", "nowhere")
			c.stop(odd)
		})
		c.step("garbage arrives on both ports", func() {
			for _, n := range c.nodes {
				c.sendGarbage("udp", n.bind.String())
				c.sendGarbage("tcp", n.bind.String())
				c.sendGarbage("tcp", testdb.NextPort(n.bind).String())
				n.WaitLog(t, "on the gossip port that is not from sqlsync", "members' port that is not from sqlsync")
			}
			c.roles()
		})
		c.end()
	})
}

// sendGarbage writes to a port of the test's own node, and leaves the connections open.
func (c *cluster) sendGarbage(network, addr string) {
	noise := make([]byte, 1400)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	for _, garbage := range [][]byte{noise, []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"), bytes.Repeat([]byte{0xff}, 1400), {0}, {}} {
		conn, err := net.Dial(network, addr)
		c.must(err)
		c.Cleanup(func() { _ = conn.Close() })
		_, _ = conn.Write(garbage) // the node may have hung up
	}
}

func TestABadClusterConfigIsRefused(t *testing.T) {
	t.Parallel()
	source, target := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite)
	bind, key := "cluster:\n  bind: "+testdb.Ports(t).String()+"\n", "  key: "+testnode.NewKey(t)+"\n"
	for name, bad := range map[string]struct {
		cluster, option string
		phrases         []string
	}{
		"no key":       {bind, "redundancy: 1", []string{"cluster.key", "sqlsync keygen"}},
		"a short key":  {bind + "  key: hunter2\n", "redundancy: 1", []string{"sqlsync keygen"}},
		"two standbys": {bind + key, "redundancy: 2", []string{"redundancy", "one standby"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := testnode.New(t).Run(t, bad.cluster+"groups:\n"+bankGroup(source.URL, target.URL, bad.option)).Exit(t)
			if result.Expect(t, 2, bad.phrases...); strings.Contains(result.Stderr, "hunter2") {
				t.Errorf("the key is shown: %s", result.Stderr)
			}
		})
	}
}
