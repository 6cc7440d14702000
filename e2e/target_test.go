package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func (p *pair) expectConflicts(process *testnode.Process, want int) {
	p.Helper()
	if got := process.Status(p).Listener().Conflicts; got != want {
		p.Errorf("the status counts %d conflicts, want %d", got, want)
	}
}

func TestSourceWinsOverDriftAndItIsCounted(t *testing.T) {
	inDirections(t, everyTarget, func(p *pair) {
		p.Source.Exec(p, kvRows)
		process := p.Follow()
		for i, c := range []struct{ drift, change string }{
			{"DELETE FROM kv WHERE id = 1", "UPDATE kv SET v = 11 WHERE id = 1"},
			{"INSERT INTO kv VALUES (3, -1)", "INSERT INTO kv VALUES (3, 30)"},
			{"DELETE FROM kv WHERE id = 2", "DELETE FROM kv WHERE id = 2"},
			{"DELETE FROM kv WHERE id = 3", "UPDATE kv SET id = 4 WHERE id = 3"},
			{"INSERT INTO kv VALUES (5, -1)", "UPDATE kv SET id = 5 WHERE id = 4"},
		} {
			p.Target.Exec(p, c.drift)
			p.Change(c.change)
			p.expectConflicts(process, i+1)
		}
	})
}

func TestRowMissingUnderAPartialUpdateIsFetchedWhole(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {pg, ma}, {pg14, li}}, func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE doc (id int PRIMARY KEY, n int, body text); INSERT INTO doc SELECT g, 0, "+big+" FROM generate_series(1, 2) g")
		process := p.Follow()
		p.Target.Exec(p, "DELETE FROM doc")
		p.Change("UPDATE doc SET n = 1 WHERE id = 1; UPDATE doc SET id = 20 WHERE id = 2")
		p.expectConflicts(process, 2)
	})
}

func TestExistingTableWithOtherTypesAndExtraColumns(t *testing.T) {
	inDirections(t, everyTarget, func(p *pair) {
		p.Source.Exec(p, `CREATE TABLE item (id int PRIMARY KEY, n smallint, s varchar(9), price decimal(6,2));
			INSERT INTO item VALUES (1, 1, 'a', 1.5), (2, 2, 'b', 2.25)`)
		p.Target.Exec(p, `CREATE TABLE item (price decimal(12,4), note varchar(9) NOT NULL DEFAULT 'new', s text, n decimal(9), id bigint PRIMARY KEY)`)
		p.Follow()
		p.Equal()
		p.Target.Exec(p, "UPDATE item SET note = 'mine'")
		p.Change("UPDATE item SET s = 'c' WHERE id = 1; UPDATE item SET id = 4 WHERE id = 2; INSERT INTO item VALUES (3, 3, NULL, 3)")
		p.Expect("SELECT id, note FROM item ORDER BY id", "1,mine 3,new 4,mine")
	})
}

func TestExistingTableThatCannotTakeTheRowsHolds(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.Source.Exec(t, kvRows)
	p.Target.Exec(t, "CREATE TABLE kv (id int PRIMARY KEY, own int NOT NULL)")
	p.Once().Expect(t, 1, "kv", `"v"`, "add it")
	p.Target.Exec(t, "ALTER TABLE kv ADD v int CHECK (v < 100)")
	p.Once().Expect(t, 1, "kv", `"own"`, "give it a default")
	p.Target.Exec(t, "ALTER TABLE kv ALTER own SET DEFAULT 0")
	p.CatchUp()
	p.Source.Exec(t, "BEGIN; INSERT INTO kv VALUES (3, 30); INSERT INTO kv VALUES (4, 400); COMMIT")
	p.Once().Expect(t, 1, "kv, key (id=4)", "kv_v_check")
	p.Expect("SELECT id FROM kv ORDER BY id", "1 2")
	p.Target.Exec(t, "ALTER TABLE kv DROP CONSTRAINT kv_v_check")
	p.CatchUp()
}

func TestTargetsOwnForeignKeysAndTriggersDoNoHarm(t *testing.T) {
	inDirections(t, everyTarget, func(p *pair) {
		const own = `CREATE TABLE own (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES pa (id) ON DELETE CASCADE); CREATE TABLE audit (id int);`
		trigger := "CREATE TRIGGER watch AFTER DELETE ON pa FOR EACH ROW BEGIN INSERT INTO audit VALUES (OLD.id); END"
		if p.Target.Engine.IsPostgres() {
			trigger = auditTrigger("DELETE", "OLD")
		}
		p.Source.Exec(p, prefixed(family+familyRows, ""))
		p.Target.Exec(p, prefixed(family, "")+own+trigger)
		p.Follow()
		p.Target.Exec(p, "INSERT INTO own VALUES (1, 1)")
		p.Change("UPDATE pa SET v = 1")
		p.Change("BEGIN; DELETE FROM ch WHERE p = 2; DELETE FROM pa WHERE id = 2; INSERT INTO pa VALUES (2, 9); COMMIT")
		p.Expect("SELECT id FROM ch UNION ALL SELECT id FROM own UNION ALL SELECT id FROM audit WHERE id = 1", "7 1")
	})
}

func auditTrigger(event, row string) string {
	return fmt.Sprintf(`CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (%s.id); RETURN NULL; END';
		CREATE TRIGGER watch AFTER %s ON pa FOR EACH ROW EXECUTE FUNCTION watch();`, row, event)
}

func TestTruncateLeavesTheTargetsOtherTablesAlone(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {ma, ma}, {pg, li}}, func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.Follow()
		p.Target.Exec(p, "CREATE TABLE own (id int, FOREIGN KEY (id) REFERENCES kv (id) ON DELETE CASCADE); INSERT INTO own VALUES (1)")
		p.Change("TRUNCATE kv; INSERT INTO kv VALUES (1, 11)")
		p.Expect("SELECT id FROM own", "1")
	})
}

// ordinaryUser makes a user with no rights beyond creating tables in a PostgreSQL database, and
// returns its name and URL.
func ordinaryUser(t *testing.T, db *testdb.Database) (name, url string) {
	name = "user_" + db.Name
	db.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT CREATE ON SCHEMA public TO %[1]s", name, testdb.Password))
	return name, db.URLAs(name, testdb.Password)
}

func TestTargetUserWhoCannotSwitchOffChecks(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {ma, pg14}}, func(p *pair) {
		var user string
		user, p.To = ordinaryUser(p.T, p.Target)
		// Of the two pairs of related tables, sqlsync makes the first itself.
		p.Source.Exec(p, prefixed(family+familyRows+circle+circleRows, "made_")+prefixed(family+familyRows+circle, ""))
		p.Target.Exec(p, "SET ROLE "+user+";"+prefixed(family+circle, "")+"CREATE TABLE audit (id int);"+auditTrigger("INSERT", "NEW"))
		p.Follow()
		p.Equal()
		p.Change(prefixed(circleRows, ""))
		for _, prefix := range []string{"made_", ""} {
			p.Change(prefixed(`BEGIN; UPDATE @pa SET v = 1; DELETE FROM @pa WHERE id = 2; INSERT INTO @pa VALUES (2, 9), (3, 0);
				INSERT INTO @ch VALUES (9, 3); UPDATE @pa SET id = 5 WHERE id = 3; COMMIT`, prefix))
			p.Expect(prefixed("SELECT * FROM @ch ORDER BY id", prefix), "7,1 9,5")
		}
		p.Expect("SELECT id FROM audit ORDER BY id", "1 2 2 3")
	})
}

func TestTargetWithRowsIsRefusedKeptOrReplaced(t *testing.T) {
	inDirections(t, everyTarget, func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.Target.Exec(p, kv+"INSERT INTO kv VALUES (2, -2), (3, -3); CREATE TABLE own (id int); INSERT INTO own VALUES (1)")
		p.expectRefusal("kv", "--existing replace", "--existing keep")
		p.Expect("SELECT * FROM kv ORDER BY id", "2,-2 3,-3")

		p.Once("--existing", "keep").Expect(p, 0)
		p.Source.Exec(p, "INSERT INTO kv VALUES (4, 40)")
		p.Once("--existing", "keep").Expect(p, 0)
		p.Expect("SELECT * FROM kv ORDER BY id", "1,10 2,20 3,-3 4,40")

		p.CatchUp("--existing", "replace", "--data-dir", "second")
		p.Expect("SELECT id FROM own", "1")
	})
}

func TestTargetRestoredFromABackupIsNeverLeftWithAGap(t *testing.T) {
	inDirections(t, everyTarget, func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE log (v int)")
		p.CatchUp()
		restore := p.backUpTarget()
		p.Source.Exec(p, "UPDATE kv SET v = 11 WHERE id = 1; INSERT INTO log VALUES (1)")
		p.CatchUp()
		restore()
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 30); INSERT INTO log VALUES (2)")
		if result := p.Once(); result.Code != 0 {
			result.Expect(p, 1, "backup", "Drop the replicated tables")
			p.Expect("SELECT * FROM kv ORDER BY id", "1,10 2,20")
			p.Target.Exec(p, "DROP TABLE kv; DROP TABLE log")
			p.Once().Expect(p, 0)
		}
		p.Equal()
	})
}

// backUpTarget saves the rows of all the target's tables, sqlsync's own included.
func (p *pair) backUpTarget() (restore func()) {
	query := "SELECT name FROM sqlite_master WHERE type = 'table'"
	if p.Target.Engine != li {
		query = "SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', '" + p.Target.Name + "')"
	}
	var statements string
	for table := range strings.FieldsSeq(p.Target.Text(p, query)) {
		p.Target.Exec(p, prefixed("CREATE TABLE saved_@ AS SELECT * FROM @", table))
		statements += prefixed("DELETE FROM @; INSERT INTO @ SELECT * FROM saved_@;", table)
	}
	return func() { p.Target.Exec(p, statements) }
}

func TestTargetBehindATransactionPooler(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	pooled := p.Target.Pooled(t, 3)
	p.To = pooled.URL
	const settings = `SELECT current_setting('session_replication_role'), current_setting('synchronous_commit'), current_setting('search_path'),
		current_setting('statement_timeout'), current_setting('lock_timeout'), current_setting('extra_float_digits'),
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()), (SELECT count(*) FROM pg_prepared_statements)`
	clean := fmt.Sprint(pooled.Rows(t, settings))
	var other sync.WaitGroup
	defer other.Wait()
	done := make(chan struct{})
	defer close(done)
	other.Go(func() {
		repeatUntil(done, func() {
			if rows, err := pooled.Query(settings); err != nil || fmt.Sprint(rows) != clean {
				t.Errorf("another client of the pool got %v, %v; want %s", rows, err, clean)
			}
		})
	})

	p.Source.Exec(t, kvRows+"CREATE TABLE log (v int); CREATE INDEX ON kv (v); INSERT INTO log SELECT g FROM generate_series(1, 2000) g")
	for round := range 2 {
		process := p.Follow()
		for i := range 5 {
			p.Change(fmt.Sprintf("INSERT INTO kv VALUES (%d, 0); UPDATE kv SET v = v + 1; UPDATE log SET v = v + 1", 10+round*5+i))
		}
		process.Kill()
	}
}

func TestListenersThatStartTogetherShareATargetsOwnTablesAndTypes(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, "CREATE TYPE hue AS ENUM ('red')")
	var listeners []listener
	for _, table := range []string{"a", "b", "c", "d"} {
		p.Source.Exec(t, prefixed("CREATE TABLE @ (h hue PRIMARY KEY); INSERT INTO @ VALUES ('red')", table))
		listeners = append(listeners, listener{table: table})
	}
	process := p.run(listeners...)
	process.Wait(t)
	p.Equal()
	if strings.Contains(process.Log(), "will retry") {
		t.Error("a listener failed at first")
	}
}
