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
    max_queue_disk: 1MiB
    max_source_lag: 1MiB
    listeners:
      replica: {type: dbsync, tables: [kv], params: {target: "%s"}}
      uncopied: {type: dbsync, tables: [kv], snapshot: never, params: {target: "sqlite:uncopied.db"}}
`

func TestABacklogPastMaxSourceLagIsGivenUpLoudly(t *testing.T) {
	onSources(t, []testdb.Engine{testdb.Postgres, testdb.SQLite}, func(t *testing.T, source *testdb.Database) {
		fill, kept := "hex(randomblob(100000))", "SELECT sum(length(v2)) > 1000000 IS NOT TRUE FROM "
		if source.Engine.IsPostgres() {
			// On a server of its own, since the log of other databases counts too.
			source = testdb.Start(t, source.Engine, testdb.Options{}).NewDatabase(t)
			fill = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 6000))"
			kept = "SELECT count(*) FROM pg_replication_slots WHERE NOT temporary AND pg_current_wal_lsn() - restart_lsn < 1000000"
		}
		source.Exec(t, "CREATE TABLE kv (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO kv VALUES (0, 'deleted in the gap')")
		target, node := testdb.New(t, testdb.SQLite), testnode.New(t)
		process := node.Run(t, fmt.Sprintf(lagConfig, source.URL, target.URL))
		process.Settle(t)
		if source.Engine == testdb.SQLite {
			kept += source.Value(t, "SELECT name FROM sqlite_master WHERE name LIKE 'sqlsync%changes'")
		}
		command := func(verb, name string) {
			node.Command(t, "listener", verb, "shop/"+name, "--addr", process.Addr(t)).Expect(t, 0)
		}
		command("stop", "replica")

		id := 0
		write := func() {
			id++
			source.Exec(t, fmt.Sprintf("INSERT INTO kv VALUES (%d, %s)", id, fill))
		}
		process.WaitStatus(t, "the queue to fill", func(s testnode.Status) bool {
			write()
			return s.Groups[0].Queue.Paused
		})
		source.Exec(t, "DELETE FROM kv WHERE id = 0")
		for range 12 {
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
