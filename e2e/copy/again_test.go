package copy

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testload"
)

const small = `CREATE TABLE kv (id int PRIMARY KEY, v int UNIQUE); INSERT INTO kv VALUES (1, 10), (2, 20), (3, 30);
	CREATE TABLE other (id int PRIMARY KEY, kv int, FOREIGN KEY (kv) REFERENCES kv (id)); CREATE TABLE log (v int); INSERT INTO log VALUES (1), (1);`

// awaitStage waits until a copy beside the stream has taken its snapshot.
func (p *pair) awaitStage(tables int) {
	p.Helper()
	p.target.Await(p, `SELECT count(*) FROM sqlsync_tables WHERE record LIKE '%"staged":true%'`, fmt.Sprint(tables))
}

func TestCopyingAgainShowsTheOldRowsAndLosesNothing(t *testing.T) {
	inDirections(t, usualAnd([]direction{{pg, pg}, {li, li}, {li, ma}}, direction{my, my}, direction{ma, pg}, direction{pg, li}), func(p *pair) {
		p.source.Exec(p, small)
		p.converge()
		p.process.Stop(p)
		p.target.Exec(p, `ALTER TABLE kv ADD note varchar(9) NOT NULL DEFAULT 'none'; UPDATE kv SET note = 'mine', v = -v; UPDATE log SET v = 0;
			CREATE INDEX by_note ON kv (note); CREATE VIEW seen AS SELECT sum(v) AS total FROM kv`)
		if p.target.Engine == pg {
			p.target.Exec(p, "GRANT SELECT ON kv TO PUBLIC")
		}
		p.run(crawl)
		p.resync("kv,log")
		p.awaitStage(2)

		p.source.Exec(p, "DELETE FROM kv WHERE id = 3; INSERT INTO kv VALUES (4, 40); INSERT INTO other VALUES (1, 4); INSERT INTO log VALUES (2)")
		p.target.Await(p, "SELECT count(*) FROM other", "1")
		p.expect("SELECT total FROM seen", "-60")
		if l := p.process.Status(p).Listener(); l.State != "copying" || l.QueuedEvents < 4 || l.LagSeconds == 0 {
			p.Errorf("while two tables lack their changes, the listener shows %+v", l)
		}
		p.process.Kill()
		p.converge("other", "log")
		p.expect("SELECT total FROM seen", "70")
		p.expect("SELECT sum(id) FROM kv WHERE note = 'mine'", "3")
		p.expect("SELECT note FROM kv WHERE id = 4", "none")
		p.expectNoLeftovers()
		drop := "DROP INDEX by_note"
		if p.target.Engine.IsMySQL() {
			drop += " ON kv"
		} else if p.target.Engine == pg {
			p.expect("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND has_table_privilege('public', 'kv', 'SELECT')", "1")
		}
		p.target.Exec(p, drop)
		p.source.Exec(p, "UPDATE kv SET v = 11 WHERE id = 1")
		p.target.Await(p, "SELECT total FROM seen", "71")
	})
}

func TestReadersSeeWholeTransactionsWhileATableIsCopiedAgain(t *testing.T) {
	inDirections(t, usualAnd([]direction{{pg, pg}, {li, li}}, direction{ma, ma}, direction{my, pg}), func(p *pair) {
		bank := testload.NewBank(p, p.source, 5000)
		p.converge()
		load, audit := bank.Start(p, 100), bank.Audit(p, p.target)
		for range 2 {
			p.resync("*")
			p.process.Settle(p)
			audit.Advance(p)
		}
		load.Stop(p)
		audit.Stop()
		p.settle()
		p.expectNoLeftovers()
	})
}

func TestInterruptedStageGoesOn(t *testing.T) {
	inDirections(t, usualAnd([]direction{{pg, pg}}, direction{ma, ma}, direction{li, my}), func(p *pair) {
		p.fillKV()
		p.converge()
		p.proxy.StallAfter(firstChunk)
		p.resync("kv")
		p.killWhenStalled()
		p.expect("SELECT count(*) FROM kv", fmt.Sprint(rows))
		p.source.Exec(p, "DELETE FROM kv WHERE id = 1; UPDATE kv SET v = 0 WHERE id IN (2, 1499)")
		p.converge()
		p.expectLog(wentOn, true)
		p.expectNoLeftovers()
	})
}

func TestStageOfADetachedTableIsRemoved(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, li})
	p.source.Exec(t, small)
	p.converge()
	p.process.Stop(t)
	p.run(crawl)
	p.resync("log")
	p.awaitStage(1)
	p.process.Kill()
	p.tables = "kv, other"
	p.converge()
	p.expectNoLeftovers()
}

func TestNewTableIsCopiedBesideTheStream(t *testing.T) {
	inDirections(t, usualAnd([]direction{{pg, pg}}, direction{ma, li}), func(p *pair) {
		p.source.Exec(p, small+"CREATE TABLE late (id int PRIMARY KEY, kv int, FOREIGN KEY (kv) REFERENCES kv (id)); INSERT INTO late VALUES (1, 1), (2, 2)")
		p.tables = "kv, other"
		p.converge("kv")
		p.process.Stop(p)
		p.tables = "kv, other, late"
		p.run(crawl)
		p.target.Await(p, "SELECT count(*) FROM late", "0")
		p.source.Exec(p, "INSERT INTO kv VALUES (4, 40); INSERT INTO late VALUES (4, 4)")
		p.target.Await(p, "SELECT count(*) FROM kv", "4")
		p.process.Stop(p)
		p.converge("kv", "late")
		p.expectNoLeftovers()
	})
}

func TestChangedOptionsRemoveWhatTheyHide(t *testing.T) {
	inDirections(t, []direction{{li, li}, {li, pg}, {li, ma}}, func(p *pair) {
		p.source.Exec(p, "CREATE TABLE users (id int PRIMARY KEY, pin int, mail text); INSERT INTO users VALUES (1, 1234, 'a'), (2, 5678, 'b')")
		p.converge()
		p.process.Stop(p)
		p.tables = `{name: users, exclude: [pin], where: "id > 1"}`
		p.run("")
		p.process.Settle(p)
		if got := fmt.Sprint(p.target.Rows(p, "SELECT * FROM users")); got != "[[2 b]]" {
			p.Errorf("the target has %s", got)
		}
	})
}

func TestUnloggedCascadeReachesAStagedTable(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{ma, pg})
	p.source.Exec(t, `CREATE TABLE up (id int PRIMARY KEY); INSERT INTO up VALUES (1), (2);
		CREATE TABLE kv (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES up (id) ON DELETE CASCADE); INSERT INTO kv VALUES (1, 1), (2, 2)`)
	p.converge()
	p.process.Stop(t)
	p.run("2B/s")
	p.resync("kv")
	p.awaitStage(1)
	p.source.Exec(t, "DELETE FROM up WHERE id = 1")
	p.settle()
}

func TestCopyingAgainWhereForeignKeysStayOn(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, pg})
	user := p.target.Name + "_owner"
	p.target.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'p'; GRANT ALL ON SCHEMA public TO %[1]s", user))
	p.to = p.target.URLAs(user, "p")
	p.source.Exec(t, small+"INSERT INTO other VALUES (1, 1)")
	p.converge()
	p.process.Stop(t)
	p.target.Exec(t, "CREATE TABLE mine (kv int REFERENCES kv ON DELETE CASCADE); INSERT INTO mine VALUES (2); UPDATE kv SET v = -v")
	p.run(crawl)
	p.resync("kv")
	p.awaitStage(1)
	p.source.Exec(t, "INSERT INTO kv VALUES (4, 40); INSERT INTO other VALUES (2, 4); DELETE FROM kv WHERE id = 3")
	p.target.Await(t, "SELECT count(*) FROM other", "2")
	p.process.Stop(t)
	p.converge("kv", "other")
	p.expect("SELECT count(*) FROM mine", "1")
	p.expect("SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "2")
}

func TestTableThatIsDroppedAsItIsCopiedAgainIsMirrored(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, li})
	p.source.Exec(t, small)
	p.params = "schema: mirror"
	p.converge()
	p.process.Stop(t)
	p.run(crawl)
	p.resync("log")
	p.awaitStage(1)
	p.source.Exec(t, "DROP TABLE log")
	p.settle()
	p.expect("SELECT count(*) FROM sqlite_master WHERE name = 'log'", "0")
	p.expectNoLeftovers()
}
