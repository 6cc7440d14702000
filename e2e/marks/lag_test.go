package marks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const lagConfig = `groups:
  shop:
    source: %s
    max_queue_disk: 16MiB
    max_source_lag: 16MiB
    listeners:
      replica: {type: dbsync, tables: [kv], params: {target: "%s"}}
      uncopied: {type: dbsync, tables: [kv], snapshot: never, params: {target: "sqlite:uncopied.db"}}
`

func TestABacklogPastMaxSourceLagIsGivenUpLoudly(t *testing.T) {
	testdb.OnEngines(t, []testdb.Engine{testdb.Postgres, testdb.SQLite}, func(t *testing.T, engine testdb.Engine) {
		source := testdb.New(t, engine)
		fill, kept := "hex(randomblob(250000))", "SELECT total(length(v2)) < 12e6 FROM "
		if source.Engine.IsPostgres() {
			// On a server of its own, since the log of other databases counts too.
			source = testdb.Start(t, source.Engine, testdb.Options{}).NewDatabase(t)
			fill = "repeat(md5(random()::text), 30000)"
			kept = "SELECT count(*) FROM pg_replication_slots WHERE NOT temporary AND pg_current_wal_lsn() - restart_lsn < 12e6"
		}
		source.Exec(t, "CREATE TABLE kv (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO kv VALUES (0, 'deleted in the gap'), (1, '')")
		if source.Engine.IsPostgres() {
			source.Exec(t, "ALTER TABLE kv ALTER v SET STORAGE EXTERNAL")
		}
		target, node := testdb.New(t, testdb.SQLite), testnode.New(t)
		process := node.Run(t, fmt.Sprintf(lagConfig, source.URL, target.URL))
		process.Settle(t)
		if source.Engine == testdb.SQLite {
			kept += source.Value(t, "SELECT name FROM sqlite_master WHERE name LIKE 'sqlsync%changes'")
		}
		command := func(verb, name string) {
			process.Command(t, "listener", verb, "shop/"+name).Expect(t, 0)
		}
		command("stop", "replica")

		// Each write is a megabyte. Only one is under way at a time, so that no limit is passed early.
		write := func() { source.Exec(t, "UPDATE kv SET v = "+fill+" WHERE id = 1") }
		for written, paused := 1, false; !paused; written++ {
			write()
			paused = process.WaitStatus(t, "a write to be queued", func(s testnode.Status) bool {
				return s.Groups[0].Queue.Paused || s.Listener().QueuedEvents == written
			}).Groups[0].Queue.Paused
		}
		source.Exec(t, "DELETE FROM kv WHERE id = 0")
		for range 24 {
			write()
		}
		process.WaitStatus(t, "the backlog to be given up", func(s testnode.Status) bool {
			return strings.Contains(strings.Join(s.Groups[0].Problems, ""), "max_source_lag")
		})
		process.WaitLog(t, "was given up")
		source.Await(t, kept, "1")

		command("start", "replica")
		process.WaitStatus(t, "the listener without a copy to hold", func(s testnode.Status) bool {
			l := s.Groups[0].Listeners[1]
			return l.State == "holding" && strings.Contains(l.Error, "resync")
		})
		command("resync", "uncopied")
		source.Exec(t, "UPDATE kv SET v = 'after the gap' WHERE id = 1")
		process.Wait(t)
		testnode.Equal(t, source, target)
	})
}
