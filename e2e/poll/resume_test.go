package poll_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestAKilledTraversalResumes(t *testing.T) {
	t.Parallel()
	const rows = 3000
	source, target, node := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.SQLite), testnode.New(t)
	// The view hangs at row 2500 until the trap is armed, and from then on fails at row 1.
	source.Exec(t, fmt.Sprintf(`CREATE TABLE stored (id int PRIMARY KEY, text text NOT NULL);
		INSERT INTO stored SELECT n, repeat('x', 1500) FROM generate_series(1, %d) n;
		CREATE TABLE trap (armed bool); INSERT INTO trap VALUES (false);
		CREATE FUNCTION guarded(id int, text text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
			IF id = 2500 AND NOT (SELECT armed FROM trap) THEN PERFORM pg_sleep(600); END IF;
			IF id = 1 AND (SELECT armed FROM trap) THEN RAISE 'the traversal began again'; END IF;
			RETURN text; END $$;
		CREATE VIEW items AS SELECT id, guarded(id, text) AS text FROM stored; ANALYZE`, rows))
	config := group(readOnly(t, source), "key: id, interval: 1h", replica("replica", target, "tables: items"))

	p := node.Run(t, config)
	target.Await(t, "SELECT count(*) > 1000 FROM items", "1")
	p.Kill()
	source.Exec(t, "UPDATE trap SET armed = true")
	p = node.Run(t, config)
	target.Await(t, "SELECT count(*) FROM items", fmt.Sprint(rows))
	if status := p.Status(t); status.Listener().Conflicts > 0 || strings.Contains(p.Log(), "began again") {
		t.Errorf("rows were read or sent again: %+v", status)
	}
	p.Stop(t)
}

func TestListenersGetEachDifferenceOnce(t *testing.T) {
	t.Parallel()
	source, node := testdb.New(t, testdb.SQLite), testnode.New(t)
	source.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY, n INT); INSERT INTO items VALUES (1, 1), (2, 2), (3, 3)")
	listeners := []string{journal("first"), journal("news", "snapshot: never"), journal("large", "tables: [{name: items, where: n > 2}]")}
	once(t, node, group(source.URL, "", listeners...)).Expect(t, 0)
	source.Exec(t, "UPDATE items SET n = 0 WHERE id = 3; DELETE FROM items WHERE id = 1; INSERT INTO items VALUES (4, 4)")
	once(t, node, group(source.URL, "", append(listeners, journal("later"))...)).Expect(t, 0)

	expectChanges(t, node, "first", "c1 c2 c3 u3 c4 d1")
	expectChanges(t, node, "news", "u3 c4 d1")
	expectChanges(t, node, "large", "c3 d3 c4 d1")
	expectChanges(t, node, "later", "r2 r3 r4")
}

func TestASuccessorDoesNotMissDeletes(t *testing.T) {
	t.Parallel()
	source, target, arbiter := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testdb.New(t, testdb.Postgres)
	source.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY, n INT); INSERT INTO items VALUES (1, 1), (2, 2), (3, 3)")
	names := []string{"a", "b"}
	cluster := testnode.NewCluster(t, names...)
	var members []*testnode.Process
	for _, name := range names {
		config := cluster.Member(name) + group(source.URL, "interval: 1h", replica("replica", target))
		members = append(members, testnode.New(t).Run(t, fmt.Sprintf("%s    arbiter: %q\n", config, arbiter.URL)))
	}
	members[0].Wait(t)
	status := members[0].WaitRedundant(t)
	testnode.Equal(t, source, target)

	active := slices.Index(names, status.Active)
	members[active].Kill()
	source.Exec(t, "DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (4, 4)")
	awaitEqual(t, source, target)
	members[1-active].WaitLog(t, "each table is truncated and sent again")
}

func TestSendingAllAgainSparesTheTargetsOwnRows(t *testing.T) {
	t.Parallel()
	source, target, want, node := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testnode.New(t)
	const items = "CREATE TABLE items (id INTEGER PRIMARY KEY, n INT); INSERT INTO items VALUES "
	source.Exec(t, items+"(1, 1)")
	target.Exec(t, items+"(9, 9)")
	want.Exec(t, items+"(1, 2), (9, 9)")
	config := group(source.URL, "", fmt.Sprintf("replica: {type: dbsync, params: {target: %q, existing: keep}}", target.URL))
	once(t, node, config).Expect(t, 0)
	testdb.Must(t, os.RemoveAll(filepath.Join(node.DataDir(), "groups", "shop", "source")))
	source.Exec(t, "UPDATE items SET n = 2")
	once(t, node, config).Expect(t, 0, "keeps its own")
	testnode.Equal(t, want, target)
}

func TestATargetThatIsAheadOfARestoredDataDirectoryIsResynced(t *testing.T) {
	t.Parallel()
	source, target, node, backup := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite), testnode.New(t), testnode.New(t)
	source.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY); INSERT INTO items VALUES (1)")
	config := group(source.URL, "", replica("replica", target))
	once(t, node, config).Expect(t, 0)
	testdb.Must(t, os.CopyFS(backup.DataDir(), os.DirFS(node.DataDir())))
	source.Exec(t, "INSERT INTO items VALUES (2)")
	once(t, node, config).Expect(t, 0)
	source.Exec(t, "UPDATE items SET id = 3 WHERE id = 2")

	other := group(source.URL, "", replica("replica", target), journal("other")) // which keeps the node running
	p := backup.Run(t, other)
	p.WaitHolding(t, "restore of the data directory", "listener resync")
	p.Command(t, "listener", "resync", "shop/replica").Expect(t, 0)
	p.Wait(t)
	testnode.Equal(t, source, target)
}
