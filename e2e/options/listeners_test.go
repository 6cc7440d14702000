package options

import (
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestConflationWithoutASnapshot(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id integer PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)"
	g := newGroup(t, testdb.SQLite, testdb.SQLite, table)
	g.Target.Exec(t, table)
	g.start("snapshot: never, conflate: true, batch_size: 100, batch_interval: 10ms")
	g.Process.Settle(t)
	g.change(`BEGIN; UPDATE t SET v = 1 WHERE id = 1; INSERT INTO t VALUES (3, 0), (4, 0); UPDATE t SET v = 2 WHERE id <> 2; DELETE FROM t WHERE id = 4; COMMIT`)
	if events := g.expect("u t 1", "c t 3"); string(events[0].After["v"]) != "2" || string(events[1].After["v"]) != "2" {
		t.Errorf("the events are %s", events)
	}
	g.Equal("t")
}

func TestAParkedTransactionIsReplayedByItsMaskedKey(t *testing.T) {
	t.Parallel()
	g := newGroup(t, testdb.Postgres, testdb.Postgres, "CREATE TABLE t (email text PRIMARY KEY, id int)")
	g.start("on_error: dead_letter, error_tries: 1, tables: [{name: t, mask: {email: hash}, where: id > 0}]")
	g.Process.Settle(t)
	g.Target.Exec(t, "ALTER TABLE t ADD CONSTRAINT small CHECK (id < 100)")
	for _, statement := range []string{"INSERT INTO t VALUES ('a', 1), ('b', 100), ('c', 2)", "INSERT INTO t VALUES ('d', 3)", "UPDATE t SET id = -id WHERE email = 'c'"} {
		g.Source.Exec(t, statement)
	}
	g.Process.Wait(t)
	g.alike("SELECT 3", "SELECT id FROM t")

	g.Target.Exec(t, "ALTER TABLE t DROP CONSTRAINT small")
	g.Command("dead-letters", "replay", "shop/replica", "--all").Expect(t, 0)
	g.alike("SELECT id FROM t WHERE id > 0 ORDER BY id", "SELECT id FROM t ORDER BY id")
}

func TestTheAlertFiresWhileAListenerHolds(t *testing.T) {
	t.Parallel()
	g := newGroup(t, testdb.SQLite, testdb.SQLite, "CREATE TABLE t (id integer PRIMARY KEY)")
	g.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY CHECK (id < 100))")
	g.start("alert_threshold: 100ms")
	g.Process.Settle(t)
	g.Source.Exec(t, "INSERT INTO t VALUES (100)")
	g.Process.WaitLog(t, "alert_threshold is 100ms")
	g.Process.WaitStatus(t, "the file to go on while the replica holds", func(s testnode.Status) bool {
		return slices.EqualFunc(s.Groups[0].Listeners, []int{1, 0}, func(l testnode.Listener, queued int) bool { return l.QueuedEvents == queued })
	})
	g.Command("status").Expect(t, 0, "alert_threshold is 100ms")
}
