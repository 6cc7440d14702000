package cluster_test

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestSuccessorGoesOnWithACopy(t *testing.T) {
	onPostgres(t, func(t *testing.T, engine testdb.Engine) {
		const accounts = 60_000 // three chunks
		c := newCluster(t, testdb.New(t, engine), accounts, "a", "b")
		c.groups = func(*node) string {
			return strings.Replace(bankGroup(c.source.URL, c.target.URL), "type: dbsync,", "type: dbsync, copy_rate: 700kB/s,", 1)
		}
		// The active sleeps through a takeover once it has stored a chunk.
		strike := func() {
			c.target.Await(c, "SELECT count(*) FROM (SELECT 1 FROM sqlsync_spans WHERE loaded > 1000 LIMIT 1) s", "1")
			sleeper, _ := c.awaitActive("a copy", func(testnode.Group) bool { return true })
			sleeper.freeze()
			successor, _ := c.awaitActive("a successor", func(testnode.Group) bool { return true })
			successor.WaitLog(c, "going on with an interrupted copy")
			sleeper.wake()
			sleeper.WaitLog(c, "another epoch has begun")
		}
		c.start(c.nodes...)
		strike()
		c.running()[0].Wait(c)
		active, _ := c.roles()
		active.obeys("listener", "resync", listener, "--tables", "pgbench_accounts")
		c.target.Await(c, `SELECT count(*) FROM sqlsync_tables WHERE record LIKE '%"staged":true%'`, "1")
		strike()
		c.beginAudit()
		c.audit.Advance(c)
		c.end()
	})
}
