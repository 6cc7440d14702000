package cluster_test

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// node is a member's directory and settings, which outlast its processes.
type node struct {
	*testnode.Process // nil while it is down
	c                 *cluster
	home              *testnode.Node
	name              string
	// settings are further keys of the node section.
	settings        []string
	key             string
	otherKeys       []string
	bind, advertise netip.AddrPort
	frozen          bool

	// These are set in a cluster whose network can be broken.
	inbound            *relay
	toSource, toTarget *testdb.Proxy
}

func (c *cluster) newNode(name string, settings ...string) *node {
	bind := testdb.Ports(c)
	return &node{c: c, home: testnode.New(c), name: name, settings: settings, key: c.key, bind: bind, advertise: bind}
}

func (n *node) config() string {
	var peers []string
	for _, peer := range n.c.nodes {
		peers = append(peers, peer.advertise.String())
	}
	return fmt.Sprintf("  %s\ncluster:\n  bind: %s\n  advertise: %s\n  peers: %s\n  key: %q\n  other_keys: %s\ngroups:\n%s",
		strings.Join(append([]string{"name: " + n.name}, n.settings...), "\n  "),
		n.bind, n.advertise, list(peers), n.key, list(n.otherKeys), n.c.groups(n))
}

func list(items []string) string { return strings.ReplaceAll(fmt.Sprintf("%q", items), `" "`, `", "`) }

// drift is what a change that is applied twice or out of turn leaves in the log.
var drift = regexp.MustCompile(`.*missing or already there.*`)

// run starts a process, and waits for nothing.
func (n *node) run(config string) {
	process := n.home.Run(n.c, config)
	n.Process, n.frozen = process, false
	n.c.Cleanup(func() {
		if line := drift.FindString(process.Log()); line != "" {
			n.c.Errorf("node %s found the target out of step: %s", n.name, line)
		}
		if strings.Contains(process.Log(), n.c.key) {
			n.c.Errorf("node %s logged the cluster's key", n.name)
		}
	})
}

func (c *cluster) start(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		n.run(n.config())
	}
	for _, n := range nodes {
		n.Addr(c)
	}
}

// stop sends SIGTERM to all the nodes at once, and expects each to exit with 0.
func (c *cluster) stop(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		n.Signal(c, syscall.SIGTERM)
	}
	for _, n := range nodes {
		n.Exit(c).Expect(c, 0)
		n.Process = nil
	}
}

func (c *cluster) kill(nodes ...*node) {
	for _, n := range nodes {
		n.Kill()
		n.Process = nil
	}
}

// destroy kills nodes, and removes their data directories.
func (c *cluster) destroy(nodes ...*node) {
	c.Helper()
	c.kill(nodes...)
	for _, n := range nodes {
		c.must(os.RemoveAll(n.home.DataDir()))
	}
}

func (n *node) freeze() {
	n.Signal(n.c, syscall.SIGSTOP)
	n.frozen = true
}

func (n *node) wake() {
	n.Signal(n.c, syscall.SIGCONT)
	n.frozen = false
}

// group returns the node's status of the first group.
func (n *node) group() testnode.Group { return n.Status(n.c).Groups[0] }

func (n *node) command(args ...string) testnode.Result { return n.Command(n.c, args...) }

func (n *node) obeys(args ...string) testnode.Result {
	n.c.Helper()
	return n.Obeys(n.c, args...)
}

// shows waits until a command prints all the phrases.
func (n *node) shows(command string, phrases ...string) {
	n.c.Helper()
	testdb.Eventually(n.c, fmt.Sprintf("sqlsync %s to show %q", command, phrases), func() error {
		printed := n.obeys(command).Stdout
		for _, phrase := range phrases {
			if !strings.Contains(printed, phrase) {
				return fmt.Errorf("it shows:\n%s", printed)
			}
		}
		return nil
	})
}

func (c *cluster) must(err error) {
	c.Helper()
	testdb.Must(c, err)
}
