package deadletters_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// pair is a cluster of two nodes.
type pair struct {
	shop
	key   string
	binds [2]netip.AddrPort
	nodes [2]*node
}

func (p *pair) start(i int) {
	p.nodes[i].Process = p.nodes[i].home.Run(p, fmt.Sprintf("  name: n%d\ncluster: {bind: %q, peers: [%q, %q], key: %q}\n%s", i, p.binds[i], p.binds[0], p.binds[1], p.key, p.groups()))
}

func (p *pair) destroy(i int) {
	p.nodes[i].Kill()
	if err := os.RemoveAll(p.nodes[i].home.DataDir()); err != nil {
		p.Fatal(err)
	}
}

// active returns which node that is, once the other is its standby and has everything.
func (p *pair) active() int {
	g := p.nodes[0].WaitStatus(p, "a redundant group", func(s testnode.Status) bool { return s.Groups[0].Redundant }).Groups[0]
	return int(g.Active[1] - '0')
}

// obeys repeats a command until it succeeds, since a takeover may get in its way.
func (n *node) obeys(args ...string) {
	n.t.Helper()
	testdb.Eventually(n.t, fmt.Sprint("sqlsync ", args), func() error {
		if result := n.command(args...); result.Code != 0 {
			return fmt.Errorf("exit code %d: %s", result.Code, result.Stderr)
		}
		return nil
	})
}

func TestDeadLettersOutliveOneDiskAfterAnother(t *testing.T) {
	t.Parallel()
	p := &pair{shop: newShop(t), key: newKey(t)}
	for i := range p.nodes {
		p.binds[i], p.nodes[i] = testdb.Ports(t), &node{t: t, home: testnode.New(t)}
	}
	var parked []letter
	kept := func(i int) {
		t.Helper()
		if got := p.nodes[i].awaitLetters(len(parked)); !slices.Equal(got, parked) {
			t.Fatalf("node %d has %+v, and not %+v", i, got, parked)
		}
	}

	// Parked with no standby, so that the source is the second copy.
	p.start(0)
	p.nodes[0].Wait(t)
	p.source.Exec(t, "INSERT INTO orders VALUES (2, -2, 'alone', NULL)")
	p.source.Exec(t, "INSERT INTO orders VALUES (3, 3, 'passes it', NULL)")
	p.nodes[0].Wait(t)
	parked = p.nodes[0].awaitLetters(1)
	p.destroy(0)
	p.start(1)
	kept(1)

	// One is refilled into a new standby, one is mirrored, and one is discarded through the standby.
	p.start(0)
	standby := p.nodes[1-p.active()]
	p.source.Exec(t, "INSERT INTO orders VALUES (4, -4, 'mirrored', NULL)")
	p.source.Exec(t, "INSERT INTO orders VALUES (5, -5, 'discarded', NULL)")
	parked = standby.awaitLetters(3)
	p.source.Exec(t, "DELETE FROM orders WHERE id = 5")
	testdb.Eventually(t, "the discard", func() error {
		if result := standby.letters("discard", parked[2].ID); result.Code != 0 && !strings.Contains(result.Stderr, "no dead letter") {
			return errors.New(result.Stderr)
		}
		return nil
	})
	parked = parked[:2]
	end := p.source.Value(t, "SELECT pg_current_wal_insert_lsn()")
	testdb.Eventually(t, "the source has forgotten them", func() error {
		p.source.Exec(t, "UPDATE orders SET amount = amount + 1 WHERE id = 3")
		if p.source.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= '"+end+"'") == "0" {
			return fmt.Errorf("its slot is before %s", end)
		}
		return nil
	})
	lost := p.active()
	p.destroy(lost)
	kept(1 - lost)

	p.start(lost)
	p.active()
	p.nodes[lost].obeys("handover", "shop")
	kept(lost)
	p.mend()
	p.nodes[1-lost].obeys("dead-letters", "replay", listener, "--all")
	p.nodes[0].Wait(t)
	p.equal()
	parked = nil
	lost = p.active()
	p.nodes[lost].Stop(t)
	kept(1 - lost)
}
