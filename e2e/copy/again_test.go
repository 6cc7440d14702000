package copy

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
)

const small = `CREATE TABLE kv (id int PRIMARY KEY, v int UNIQUE); INSERT INTO kv VALUES (1, 10), (2, 20), (3, 30);
	CREATE TABLE other (id int PRIMARY KEY, kv int, FOREIGN KEY (kv) REFERENCES kv (id)); CREATE TABLE log (v int); INSERT INTO log VALUES (1), (1);`

// awaitStage waits until a copy beside the stream has taken its snapshot.
func (p *pair) awaitStage(tables int) {
	p.Helper()
	p.Target.Await(p, `SELECT count(*) FROM sqlsync_tables WHERE record LIKE '%"staged":true%'`, fmt.Sprint(tables))
}

func TestCopyingAgainShowsTheOldRowsAndLosesNothing(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}, {li, li}, {li, ma}}, direction{my, my}, direction{ma, pg}, direction{pg, li}), func(p *pair) {
		p.Source.Exec(p, small)
		p.runUntilEqual()
		p.Process.Stop(p)
		p.Target.Exec(p, `ALTER TABLE kv ADD note varchar(9) NOT NULL DEFAULT 'none'; UPDATE kv SET note = 'mine', v = -v; UPDATE log SET v = 0;
			CREATE INDEX by_note ON kv (note); CREATE VIEW seen AS SELECT sum(v) AS total FROM kv`)
		if p.Target.Engine == pg {
			p.Target.Exec(p, "GRANT SELECT ON kv TO PUBLIC")
		}
		p.run(crawl)
		p.resync("kv,log")
		p.awaitStage(2)

		p.Source.Exec(p, "DELETE FROM kv WHERE id = 3; INSERT INTO kv VALUES (4, 40); INSERT INTO other VALUES (1, 4); INSERT INTO log VALUES (2)")
		p.Target.Await(p, "SELECT count(*) FROM other", "1")
		p.Expect("SELECT total FROM seen", "-60")
		if l := p.Process.Status(p).Listener(); l.State != "copying" || l.QueuedEvents < 4 || l.LagSeconds == 0 {
			p.Errorf("while two tables lack their changes, the listener shows %+v", l)
		}
		p.Process.Kill()
		p.runUntilEqual("other", "log")
		p.Expect("SELECT total FROM seen", "70")
		p.Expect("SELECT sum(id) FROM kv WHERE note = 'mine'", "3")
		p.Expect("SELECT note FROM kv WHERE id = 4", "none")
		p.expectNoLeftovers()
		drop := "DROP INDEX by_note"
		if p.Target.Engine.IsMySQL() {
			drop += " ON kv"
		} else if p.Target.Engine == pg {
			p.Expect("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND has_table_privilege('public', 'kv', 'SELECT')", "1")
		}
		p.Target.Exec(p, drop)
		p.Source.Exec(p, "UPDATE kv SET v = 11 WHERE id = 1")
		p.Target.Await(p, "SELECT total FROM seen", "71")
	})
}

func TestReadersSeeWholeTransactionsWhileATableIsCopiedAgain(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}, {li, li}}, direction{ma, ma}, direction{my, pg}), func(p *pair) {
		bank := testload.NewBank(p, p.Source, 5000)
		p.runUntilEqual()
		load, audit := bank.Start(p, 100), bank.Audit(p, p.Target)
		for range 2 {
			p.resync("*")
			p.Process.Settle(p)
			audit.Advance(p)
		}
		load.Stop(p)
		audit.Stop()
		p.Converge()
		p.expectNoLeftovers()
	})
}

func TestInterruptedStageGoesOn(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}}, direction{ma, ma}, direction{li, my}), func(p *pair) {
		p.fillKV()
		p.runUntilEqual()
		p.proxy.StallAfter(firstChunk)
		p.resync("kv")
		p.killWhenStalled()
		p.Expect("SELECT count(*) FROM kv", fmt.Sprint(rows))
		p.Source.Exec(p, "DELETE FROM kv WHERE id = 1; UPDATE kv SET v = 0 WHERE id IN (2, 1499)")
		p.runUntilEqual()
		p.expectLog(wentOn, true)
		p.expectNoLeftovers()
	})
}

func TestStageOfADetachedTableIsRemoved(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.Source.Exec(t, small)
	p.runUntilEqual()
	p.Process.Stop(t)
	p.run(crawl)
	p.resync("log")
	p.awaitStage(1)
	p.Process.Kill()
	p.tables = "kv, other"
	p.runUntilEqual()
	p.expectNoLeftovers()
}

func TestNewTableIsCopiedBesideTheStream(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}}, direction{ma, li}), func(p *pair) {
		p.Source.Exec(p, small+"CREATE TABLE late (id int PRIMARY KEY, kv int, FOREIGN KEY (kv) REFERENCES kv (id)); INSERT INTO late VALUES (1, 1), (2, 2)")
		p.tables = "kv, other"
		p.runUntilEqual("kv")
		p.Process.Stop(p)
		p.tables = "kv, other, late"
		p.run(crawl)
		p.Target.Await(p, "SELECT count(*) FROM late", "0")
		p.Source.Exec(p, "INSERT INTO kv VALUES (4, 40); INSERT INTO late VALUES (4, 4)")
		p.Target.Await(p, "SELECT count(*) FROM kv", "4")
		p.Process.Stop(p)
		p.runUntilEqual("kv", "late")
		p.expectNoLeftovers()
	})
}

func TestChangedOptionsRemoveWhatTheyHide(t *testing.T) {
	inDirections(t, []direction{{li, li}, {li, pg}, {li, ma}}, func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE users (id int PRIMARY KEY, pin int, mail text); INSERT INTO users VALUES (1, 1234, 'a'), (2, 5678, 'b')")
		p.runUntilEqual()
		p.Process.Stop(p)
		p.tables = `{name: users, exclude: [pin], where: "id > 1"}`
		p.run("")
		p.Process.Settle(p)
		if got := fmt.Sprint(p.Target.Rows(p, "SELECT * FROM users")); got != "[[2 b]]" {
			p.Errorf("the target has %s", got)
		}
	})
}

func TestUnloggedCascadeReachesAStagedTable(t *testing.T) {
	t.Parallel()
	p := newPair(t, ma, pg)
	p.Source.Exec(t, `CREATE TABLE up (id int PRIMARY KEY); INSERT INTO up VALUES (1), (2);
		CREATE TABLE kv (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES up (id) ON DELETE CASCADE); INSERT INTO kv VALUES (1, 1), (2, 2)`)
	p.runUntilEqual()
	p.Process.Stop(t)
	p.run("2B/s")
	p.resync("kv")
	p.awaitStage(1)
	p.Source.Exec(t, "DELETE FROM up WHERE id = 1")
	p.Converge()
}

func TestCopyingAgainWhereForeignKeysStayOn(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	user := p.Target.Name + "_owner"
	p.Target.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'p'; GRANT ALL ON SCHEMA public TO %[1]s", user))
	p.To = p.Target.URLAs(user, "p")
	p.Source.Exec(t, small+"INSERT INTO other VALUES (1, 1)")
	p.runUntilEqual()
	p.Process.Stop(t)
	p.Target.Exec(t, "CREATE TABLE mine (kv int REFERENCES kv ON DELETE CASCADE); INSERT INTO mine VALUES (2); UPDATE kv SET v = -v")
	p.run(crawl)
	p.resync("kv")
	p.awaitStage(1)
	p.Source.Exec(t, "INSERT INTO kv VALUES (4, 40); INSERT INTO other VALUES (2, 4); DELETE FROM kv WHERE id = 3")
	p.Target.Await(t, "SELECT count(*) FROM other", "2")
	p.Process.Stop(t)
	p.runUntilEqual("kv", "other")
	p.Expect("SELECT count(*) FROM mine", "1")
	p.Expect("SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "2")
}

func TestTableThatIsDroppedAsItIsCopiedAgainIsMirrored(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.Source.Exec(t, small)
	p.params = "schema: mirror"
	p.runUntilEqual()
	p.Process.Stop(t)
	p.run(crawl)
	p.resync("log")
	p.awaitStage(1)
	p.Source.Exec(t, "DROP TABLE log")
	p.Converge()
	p.Expect("SELECT count(*) FROM sqlite_master WHERE name = 'log'", "0")
	p.expectNoLeftovers()
}
