package cluster_test

import (
	"errors"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestTheClusterFollowsAPromotedSource(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, testdb.Postgres, testdb.Options{}).NewDatabase(t)
	c := newCluster(t, primary, 1000, "a", "b")
	replica := primary.StartReplica(t)
	primary.Client(t, "ALTER SYSTEM SET synchronized_standby_slots = '"+testdb.StandbySlot+"'; SELECT pg_reload_conf();")
	c.groups = func(*node) string { return bankGroup(primary.URLWith(replica), c.target.URL) }
	c.begin()
	testdb.Eventually(t, "the slot on the source's standby", func() error {
		primary.Exec(t, "SELECT pg_log_standby_snapshot()")
		if replica.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") != "1" {
			return errors.New("it has none that lasts")
		}
		return nil
	})

	c.step("the source crashes, and its standby is promoted", func() {
		c.roles()
		primary.Server.Crash(t)
		c.load.Abandon()
		replica.Promote(t)
		c.source, c.bank = replica, c.bank.At(replica)
		c.startLoad()
	})
	c.step("the active is destroyed", func() {
		active, _ := c.roles()
		c.destroy(active)
	})
	c.end()
}
