package cluster_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// alone is the status of an active whose standby is gone.
func alone(g testnode.Group) bool { return !g.Redundant && g.Standby == "" }

func TestABacklogOutlastsTheLossOfADisk(t *testing.T) {
	onEachSource(t, func(t *testing.T, engine testdb.Engine) {
		c := newCluster(t, testdb.Start(t, engine, testdb.Options{}).NewDatabase(t), 1000, "a", "b", "c")
		c.useProxies()
		c.begin()

		c.step("the active is destroyed", func() {
			active, _ := c.releaseBacklog()
			c.destroy(active)
			c.heal()
			c.flows()
			c.start(active)
		})
		c.step("the standby is destroyed, a spare is filled, and the active is destroyed", func() {
			_, standby := c.releaseBacklog()
			c.destroy(standby)
			active, _ := c.roles()
			c.destroy(active)
			c.heal()
			c.flows()
			c.start(standby)
		})
		// Two nodes run from here on.
		c.step("the standby dies with no spare, and the active is destroyed later", func() {
			active, standby := c.releaseBacklog()
			c.kill(standby)
			c.awaitActive("the loss of redundancy", alone)
			c.commit()
			c.destroy(active)
			c.heal()

			c.start(active)
			active.shows("status", "cannot take over", "start the node that was last active or its standby")
			c.start(standby)
		})
		c.step("both disks are lost one after the other, while the target is up", func() {
			active, standby := c.roles()
			c.destroy(standby)
			c.awaitActive("the loss of redundancy", alone)
			c.awaitLease("delivered >= released")
			c.cutTarget()
			c.commit()
			c.destroy(active)
			c.heal()
			c.start(standby)
		})
		c.end()
	})
}

// releaseBacklog cuts the target off, and returns once it lacks transfers that the source can no
// longer send. They are then only in the nodes' queues.
func (c *cluster) releaseBacklog() (active, standby *node) {
	c.Helper()
	c.roles()
	c.cutTarget()
	c.commit()
	backlog := c.commit()
	if c.source.Engine.IsPostgres() {
		end := c.source.Value(c, "SELECT pg_current_wal_lsn()::text")
		c.source.Await(c, "SELECT confirmed_flush_lsn >= '"+end+"' FROM pg_replication_slots WHERE NOT temporary", "true")
	} else {
		c.purgeBinlog()
	}
	c.lacks(backlog)
	return c.roles()
}

// purgeBinlog removes all that has been logged so far, once the cluster says that it may go.
func (c *cluster) purgeBinlog() {
	c.source.Exec(c, "FLUSH BINARY LOGS")
	current := c.source.Rows(c, "SHOW MASTER STATUS")[0][0]
	c.commit()
	c.awaitLease("released > " + c.source.Value(c, "SELECT substring_index(@@gtid_binlog_pos, '-', -1)"))
	testdb.Eventually(c, "the purge", func() error {
		c.source.Exec(c, "PURGE BINARY LOGS TO '"+current+"'")
		if oldest := c.source.Rows(c, "SHOW BINARY LOGS")[0][0]; oldest != current {
			return fmt.Errorf("%s is left", oldest)
		}
		return nil
	})
}

// awaitLease waits for a condition on the positions in the lease.
func (c *cluster) awaitLease(condition string) {
	c.Helper()
	field := "cast(json_value(body, '$.%s') AS unsigned) AS %[1]s"
	if c.source.Engine.IsPostgres() {
		field = "(body::json ->> '%s')::numeric AS %[1]s"
	}
	c.source.Await(c, fmt.Sprintf("SELECT count(*) FROM (SELECT %s, %s FROM sqlsync_leases WHERE part = 'lease') lease WHERE %s",
		fmt.Sprintf(field, "released"), fmt.Sprintf(field, "delivered"), condition), "1")
}
