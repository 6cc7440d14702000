package property_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// replica is a target. A trigger forces an ordered one off the fast path.
type replica struct {
	*testdb.Database
	ordered bool
}

func TestRandomTransactionsEndEqualOnTheFastAndTheOrderedPath(t *testing.T) {
	for i, engine := range testdb.Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			// Each engine is a target on each path, for itself and for another.
			fast, ordered := []testdb.Engine{engine, testdb.Engines[(i+1)%4], testdb.Postgres}, []testdb.Engine{engine, testdb.Engines[(i+2)%4]}
			rounds := 1
			if testdb.Full() {
				fast, ordered, rounds = testdb.Engines, testdb.Engines, 10
			}
			var replicas []replica
			for _, target := range slices.Compact(slices.Sorted(slices.Values(fast))) {
				replicas = append(replicas, replica{Database: testdb.New(t, target)})
			}
			for _, target := range ordered {
				replicas = append(replicas, replica{testdb.New(t, target), true})
			}
			replicateShop(t, testdb.New(t, engine), replicas, rounds)
		})
	}
}

func replicateShop(t *testing.T, source *testdb.Database, replicas []replica, rounds int) {
	const backlog = 60 // transactions
	shop, node, config := newShop(t, source, testload.Random(t)), testnode.New(t), shopConfig(source, replicas)
	allMoves := slices.Concat(calmMoves, swaps)
	compare := func() {
		t.Helper()
		for _, r := range replicas {
			if err := testnode.Diff(source, r.Database, shopTables...); err != nil {
				t.Fatalf("ordered %t: %v", r.ordered, err)
			}
		}
	}
	once := func() {
		t.Helper()
		requireQuietLog(t, node.Run(t, config, "--once").Exit(t).Expect(t, 0).Stderr)
		compare()
	}

	shop.transact(backlog, allMoves)
	once()
	trace(t, source)
	for _, r := range replicas {
		if r.ordered {
			trace(t, r.Database)
		}
	}
	folding := replicas[slices.IndexFunc(replicas, func(r replica) bool { return r.Engine == testdb.Postgres && !r.ordered })]
	for range rounds {
		before := clockUpdates(t, folding.Database)
		shop.transact(backlog, calmMoves)
		once()
		if n := clockUpdates(t, folding.Database) - before; n < 1 || n > backlog/2 {
			t.Errorf("%d transactions updated one row, and the fast path wrote it %d times", backlog, n)
		}
		for range 3 {
			shop.transact(backlog/3, allMoves)
			shop.truncate()
		}
		shop.transact(backlog/3, allMoves)
		once()
	}
	// The last backlog runs into live changes, and its process can be asked for its count of conflicts.
	shop.transact(backlog, allMoves)
	process := node.Run(t, config)
	catchUp(t, process)
	shop.transact(backlog/2, allMoves)
	catchUp(t, process)
	compare()
	process.Stop(t)

	for _, r := range replicas {
		if r.ordered {
			requireSameTrace(t, source, r.Database)
		}
	}
	for _, m := range allMoves {
		if testdb.Full() && shop.effects[m.statements] == 0 {
			t.Errorf("this never changed a row: %s", m.statements)
		}
	}
}

func shopConfig(source *testdb.Database, replicas []replica) string {
	config := fmt.Sprintf("groups:\n  shop:\n    source: %q\n    listeners:\n", source.URL)
	for _, r := range replicas {
		name := map[bool]string{false: "fast", true: "ordered"}[r.ordered]
		config += fmt.Sprintf("      %s_%s: {type: dbsync, tables: [%s], params: {target: %q}}\n", name, r.Engine, strings.Join(shopTables, ", "), r.URL)
	}
	return config
}

// clockUpdates returns how often PostgreSQL has written the clock's row. A session reports as it ends.
func clockUpdates(t *testing.T, db *testdb.Database) int {
	testdb.Eventually(t, "the end of sqlsync's sessions", func() error {
		left, err := db.Query("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()")
		if len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return err
	})
	n, err := strconv.Atoi(db.Value(t, "SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'clock'"))
	testdb.Must(t, err)
	return n
}

// trace has triggers note each change to the tables that no cascade or truncate reaches, since the
// engines differ in whether those fire triggers.
func trace(t *testing.T, db *testdb.Database) {
	counter := byFamily(db.Engine, "serial", "serial", "integer")
	statements := "CREATE TABLE seen (n " + counter + " PRIMARY KEY, what varchar(20), old_id int, new_id int, step int);"
	for _, table := range []string{"region", "seat", "clock"} {
		for _, op := range [][2]string{{"INSERT", "NEW.id, NEW.id, NEW.step"}, {"UPDATE", "OLD.id, NEW.id, NEW.step"}, {"DELETE", "OLD.id, OLD.id, OLD.step"}} {
			name := table + "_" + op[0]
			note := fmt.Sprintf("INSERT INTO %sseen (what, old_id, new_id, step) VALUES ('%s', %s);", byFamily(db.Engine, "public.", "", ""), name, op[1])
			create := fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s FOR EACH ROW ", name, op[0], table)
			statements += byFamily(db.Engine,
				fmt.Sprintf("CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[2]s RETURN NULL; END $$;"+
					"%[3]s EXECUTE FUNCTION %[1]s(); ALTER TABLE %[4]s ENABLE ALWAYS TRIGGER %[1]s;", name, note, create, table),
				create+note, create+"BEGIN "+note+" END;")
		}
	}
	db.Exec(t, statements)
}

func requireSameTrace(t *testing.T, source, target *testdb.Database) {
	t.Helper()
	want, got := traced(t, source), traced(t, target)
	if len(want) < 100 {
		t.Fatalf("the source traced only %d changes", len(want))
	}
	same := 0
	for same < min(len(want), len(got)) && slices.Equal(want[same], got[same]) {
		same++
	}
	if same < max(len(want), len(got)) {
		t.Errorf("the source made %d changes and the trigger on %s saw %d; from change %d on they are\n%v and\n%v",
			len(want), target.Engine, len(got), same, want[same:min(same+5, len(want))], got[same:min(same+5, len(got))])
	}
}

// traced returns the changes in order. Neighbours that do the same to different rows of one table
// may share a statement, whose order is the server's, so those are sorted by key.
func traced(t *testing.T, db *testdb.Database) [][]string {
	changes := db.Rows(t, "SELECT what, old_id, new_id, step FROM seen ORDER BY n")
	keepsKey := func(change []string) bool { return change[1] == change[2] }
	for from, to := 0, 1; from < len(changes); from, to = to, to+1 {
		for to < len(changes) && changes[to][0] == changes[from][0] && keepsKey(changes[from]) && keepsKey(changes[to]) {
			to++
		}
		slices.SortStableFunc(changes[from:to], func(a, b []string) int { return cmp.Compare(a[1], b[1]) })
	}
	return changes
}
