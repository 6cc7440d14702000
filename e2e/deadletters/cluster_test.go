package deadletters_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// duo is a cluster of two nodes.
type duo struct {
	shop
	cluster testnode.Cluster
	nodes   [2]*node
}

func (d *duo) start(i int) {
	d.nodes[i].Process = d.nodes[i].home.Run(d, d.cluster.Member(fmt.Sprint("n", i))+d.groups())
}

func (d *duo) destroy(i int) {
	d.nodes[i].Kill()
	testdb.Must(d, os.RemoveAll(d.nodes[i].home.DataDir()))
}

// active returns which node that is, once the other is its standby and has everything.
func (d *duo) active() int {
	g := d.nodes[0].WaitRedundant(d)
	return int(g.Active[1] - '0')
}

func TestDeadLettersOutliveOneDiskAfterAnother(t *testing.T) {
	t.Parallel()
	d := &duo{shop: newShop(t), cluster: testnode.NewCluster(t, "n0", "n1")}
	for i := range d.nodes {
		d.nodes[i] = &node{t: t, home: testnode.New(t)}
	}
	var parked []letter
	kept := func(i int) {
		t.Helper()
		if got := d.nodes[i].awaitLetters(len(parked)); !slices.Equal(got, parked) {
			t.Fatalf("node %d has %+v, and not %+v", i, got, parked)
		}
	}

	// Parked with no standby, so that the source is the second copy.
	d.start(0)
	d.nodes[0].Wait(t)
	d.Source.Exec(t, "INSERT INTO orders VALUES (2, -2, 'alone', NULL)")
	d.Source.Exec(t, "INSERT INTO orders VALUES (3, 3, 'passes it', NULL)")
	d.nodes[0].Wait(t)
	parked = d.nodes[0].awaitLetters(1)
	d.destroy(0)
	d.start(1)
	kept(1)

	// One is refilled into a new standby, one is mirrored, and one is discarded through the standby.
	d.start(0)
	standby := d.nodes[1-d.active()]
	d.Source.Exec(t, "INSERT INTO orders VALUES (4, -4, 'mirrored', NULL)")
	d.Source.Exec(t, "INSERT INTO orders VALUES (5, -5, 'discarded', NULL)")
	parked = standby.awaitLetters(3)
	d.Source.Exec(t, "DELETE FROM orders WHERE id = 5")
	testdb.Eventually(t, "the discard", func() error {
		if result := standby.letters("discard", parked[2].ID); result.Code != 0 && !strings.Contains(result.Stderr, "no dead letter") {
			return errors.New(result.Stderr)
		}
		return nil
	})
	parked = parked[:2]
	end := d.Source.Value(t, "SELECT pg_current_wal_insert_lsn()")
	testdb.Eventually(t, "the source has forgotten them", func() error {
		d.Source.Exec(t, "UPDATE orders SET amount = amount + 1 WHERE id = 3")
		if d.Source.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= '"+end+"'") == "0" {
			return fmt.Errorf("its slot is before %s", end)
		}
		return nil
	})
	lost := d.active()
	d.destroy(lost)
	kept(1 - lost)

	d.start(lost)
	d.active()
	d.nodes[lost].Obeys(t, "handover", "shop")
	kept(lost)
	d.Mend()
	d.nodes[1-lost].Obeys(t, "dead-letters", "replay", listener, "--all")
	d.nodes[0].Wait(t)
	d.equal()
	parked = nil
	lost = d.active()
	d.nodes[lost].Stop(t)
	kept(1 - lost)
}
