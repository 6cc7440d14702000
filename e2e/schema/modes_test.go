package schema

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// everyTarget has each kind of target, behind the source that starts quickest.
func everyTarget() []direction {
	return testdb.UsualAnd([]direction{{li, li}, {li, pg}, {li, ma}}, direction{pg, pg}, direction{pg, my}, direction{my, my}, direction{ma, li})
}

// obey runs on the target the statements that holds ask for, until the listener has caught up. It returns them.
func (p *pair) obey(phrases ...string) (ran string) {
	p.Helper()
	const lead = "has been run on the target: "
	hold := p.Process.WaitHolding(p, append(phrases, lead)...)
	_, ran, _ = strings.Cut(hold, lead)
	p.Target.Exec(p, ran)
	p.Process.WaitStatus(p, "the hold to end", func(s testnode.Status) bool { return s.Trouble() != hold })
	return ran
}

func TestCheapMigrationsTakeNoCopy(t *testing.T) {
	all := testdb.UsualAnd([]direction{{pg, pg}, {pg, ma}, {ma, pg}, {ma, li}, {li, li}}, direction{pg, li}, direction{my, my}, direction{pg, my}, direction{li, pg})
	inDirections(t, all, func(p *pair) {
		p.Source.Exec(p, `CREATE TABLE kv (id int PRIMARY KEY, v int NOT NULL, s varchar(5)); CREATE INDEX by_v ON kv (v);
			CREATE TABLE child (id int PRIMARY KEY, kv_id int, FOREIGN KEY (kv_id) REFERENCES kv (id) ON DELETE CASCADE);
			INSERT INTO kv VALUES (1, 10, 'a'), (2, 20, 'b'); INSERT INTO child VALUES (1, 1), (2, 2)`)
		p.Follow()
		p.withoutCopy(func() {
			p.Change(`ALTER TABLE kv ADD n int; ALTER TABLE kv ADD d decimal(6,2) NOT NULL DEFAULT 1.25; ALTER TABLE kv ADD q varchar(20) DEFAULT 'it''s';
				ALTER TABLE kv ADD day date DEFAULT '2020-02-29'; INSERT INTO kv (id, v) VALUES (3, 30)`)
			p.Change("ALTER TABLE kv RENAME COLUMN v TO old_v; ALTER TABLE kv ADD v int; INSERT INTO kv (id, old_v, v) VALUES (4, 40, 41)")
			p.Change("ALTER TABLE kv DROP COLUMN d; INSERT INTO kv (id, old_v) VALUES (5, 50)")
			switch {
			case p.Source.Engine.IsPostgres():
				p.Change("ALTER TABLE kv ALTER s TYPE varchar(9); UPDATE kv SET s = '123456789' WHERE id = 1")
			case p.Source.Engine.IsMySQL():
				p.Change("ALTER TABLE kv MODIFY s varchar(9), MODIFY n bigint; UPDATE kv SET s = '123456789', n = 1 << 40 WHERE id = 1")
			}
			p.Change("ALTER TABLE kv RENAME TO pairs; INSERT INTO pairs (id, old_v) VALUES (6, 60)")
			p.Change("DELETE FROM pairs WHERE id = 2")
		})
		p.expectTables("child pairs")
		p.Expect("SELECT id FROM pairs WHERE d = 1.25 ORDER BY id", "1 3 4")
		p.Target.Exec(p, "INSERT INTO pairs (id, old_v) VALUES (100, 0)")
		p.Expect("SELECT q FROM pairs WHERE id = 100", "it's")
	})
}

func TestFollowDropsNothing(t *testing.T) {
	inDirections(t, everyTarget(), func(p *pair) {
		p.Source.Exec(p, `CREATE TABLE kv (id int PRIMARY KEY, v int NOT NULL DEFAULT 1); INSERT INTO kv VALUES (1, 10);
			CREATE TABLE gone (id int PRIMARY KEY, v int); CREATE INDEX gone_v ON gone (v); INSERT INTO gone VALUES (7, 70)`)
		p.Follow()
		p.Change("ALTER TABLE kv DROP COLUMN v; DROP TABLE gone; INSERT INTO kv VALUES (2)")
		p.Expect("SELECT id, v FROM kv ORDER BY id", "1,10 2,<NULL>")
		p.Expect("SELECT * FROM gone", "7,70")

		p.Change(`ALTER TABLE kv ADD v varchar(5) DEFAULT 'x';
			CREATE TABLE gone (id int PRIMARY KEY, v varchar(5)); CREATE INDEX gone_v ON gone (v); INSERT INTO gone VALUES (8, 'y')`)
		p.Expect("SELECT id, v, v_dropped_1 FROM kv ORDER BY id", "1,x,10 2,x,<NULL>")
		p.Expect("SELECT * FROM gone_dropped_1", "7,70")

		p.Change("DROP TABLE gone")
		p.Change("ALTER TABLE kv RENAME TO gone")
		p.expectTables("gone gone_dropped_1 gone_dropped_2")
	})
}

func TestMirrorDrops(t *testing.T) {
	inDirections(t, everyTarget(), func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE gone (id int PRIMARY KEY)")
		p.run(`"*"`, "schema: mirror")
		p.Process.Settle(p)
		p.Target.Exec(p, "CREATE VIEW ids AS SELECT id FROM kv; ALTER TABLE kv ADD own int DEFAULT 3")
		p.Change("ALTER TABLE kv DROP COLUMN v; DROP TABLE gone; INSERT INTO kv VALUES (3)")
		p.Expect("SELECT * FROM kv ORDER BY id", "1,3 2,3 3,3")
		p.Expect("SELECT count(*) FROM ids", "3")
		p.expectTables("kv")
	})
}

func TestHoldWaitsForTheOperator(t *testing.T) {
	inDirections(t, everyTarget(), func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.run(`"*"`, "schema: hold")
		p.Process.Settle(p)
		p.Change("INSERT INTO kv VALUES (3, 30)")
		p.Source.Exec(p, "ALTER TABLE kv ADD w int DEFAULT 7; INSERT INTO kv VALUES (4, 40, 41)")
		p.Process.WaitHolding(p, "schema is hold")
		p.Expect("SELECT * FROM kv ORDER BY id", "1,10 2,20 3,30")
		p.obey("ADD COLUMN")
		p.Process.Wait(p)
		p.Equal()

		p.Source.Exec(p, "ALTER TABLE kv RENAME COLUMN v TO x; UPDATE kv SET x = x + 1")
		p.obey("RENAME COLUMN")
		p.Process.Wait(p)
		p.Source.Exec(p, "ALTER TABLE kv RENAME TO pairs; UPDATE pairs SET x = x + 1")
		p.obey("RENAME TO")
		p.Process.Wait(p)
		p.Equal()

		p.Source.Exec(p, "ALTER TABLE pairs ADD y int DEFAULT 8")
		p.Process.WaitHolding(p, "ADD COLUMN")
		p.Node.Configure(p, p.Config(`"*"`, "schema: follow", ""))
		p.Command("reload").Expect(p, 0)
		p.Process.Wait(p)
		p.Equal()
	})
}

func TestCollisionsHoldWithTheirRemedy(t *testing.T) {
	inDirections(t, everyTarget(), func(p *pair) {
		p.Source.Exec(p, kvRows)
		p.Follow()
		p.Target.Exec(p, `ALTER TABLE kv ADD early bigint; ALTER TABLE kv ADD note varchar(9) DEFAULT 'mine';
			CREATE TABLE pairs (id int); INSERT INTO pairs VALUES (5)`)
		p.Change("ALTER TABLE kv ADD early int DEFAULT 7; INSERT INTO kv VALUES (3, 30, 8)")

		p.Source.Exec(p, "ALTER TABLE kv ADD note varchar(9); INSERT INTO kv VALUES (4, 40, 8, 'theirs')")
		p.obey(`column "note" of its own`)
		p.Process.Wait(p)
		p.Equal()
		p.Expect("SELECT note_dropped_1 FROM kv WHERE id = 1", "mine")

		p.Source.Exec(p, "ALTER TABLE kv RENAME TO pairs")
		p.obey("pairs of its own")
		p.Process.Wait(p)
		p.Equal()
		p.Expect("SELECT * FROM pairs_dropped_1", "5")
	})
}

func TestNarrowerTypeHoldsWithItsRemedy(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}, {pg, ma}}, direction{pg, my}), func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, s varchar(10), v varchar(10))")
		p.Target.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, s varchar(4), v varchar(10))")
		p.Follow()
		p.Source.Exec(p, "ALTER TABLE kv ALTER s TYPE varchar(20), ALTER v TYPE varchar(20); INSERT INTO kv VALUES (1, repeat('s', 20), repeat('v', 20))")
		p.obey(`column "s"`, "too long")
		p.Process.Wait(p)
		p.Equal()
		if p.Target.Engine != pg {
			return
		}
		p.Target.Exec(p, "CREATE VIEW short AS SELECT v FROM kv")
		p.Source.Exec(p, "ALTER TABLE kv ALTER v TYPE text; UPDATE kv SET v = repeat('v', 30)")
		p.Process.WaitHolding(p, "used by a view", `ALTER COLUMN "v" TYPE text;`)
		p.Target.Exec(p, "DROP VIEW short")
		p.Process.Wait(p)
		p.Equal()
	})
}

func TestConstraintsAreRelaxedAndTightened(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}, {pg, li}, {pg, ma}}, direction{pg, my}), func(p *pair) {
		p.Source.Exec(p, `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
			CREATE TABLE kv (id int PRIMARY KEY, u int UNIQUE, n int NOT NULL, c int CHECK (c > 0), f int REFERENCES parent);
			INSERT INTO kv VALUES (1, 1, 1, 1, 1)`)
		p.CatchUp()
		p.Source.Exec(p, "ALTER TABLE kv DROP CONSTRAINT kv_u_key, ALTER n DROP NOT NULL, DROP CONSTRAINT kv_c_check, DROP CONSTRAINT kv_f_fkey")
		p.Source.Exec(p, "INSERT INTO kv VALUES (2, 1, NULL, -1, 9)")
		if log := p.CatchUp().Stderr; copies(log) > 0 {
			p.Fatalf("a table was copied again:\n%s", log)
		}
		p.Target.Exec(p, "UPDATE kv SET f = 8 WHERE id = 2; UPDATE kv SET f = 9 WHERE id = 2")

		p.Source.Exec(p, "UPDATE kv SET n = id, c = id; ALTER TABLE kv ALTER n SET NOT NULL, ADD UNIQUE (n), ADD CHECK (c < 5)")
		p.CatchUp()
		for _, row := range []string{"(3, 3, NULL, 3)", "(3, 3, 1, 3)", "(3, 3, 3, 5)"} {
			if _, err := p.Target.DB.Exec("INSERT INTO kv (id, u, n, c) VALUES " + row); err == nil {
				p.Fatalf("the target took the row %s", row)
			}
		}
	})
}

// The transaction is too large for one batch, and has rows of the table on both sides of each change.
func TestChangesInsideALargeTransaction(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, ma}}, direction{pg, pg}, direction{pg, li}), func(p *pair) {
		p.Source.Exec(p, kvRows+"CREATE TABLE log (line text)")
		p.Follow()
		const bulk = "INSERT INTO log SELECT repeat('x', 100000) FROM generate_series(1, 100);"
		p.Change("INSERT INTO kv VALUES (3, 30);" + bulk + "ALTER TABLE kv ADD w int DEFAULT 7; INSERT INTO kv VALUES (4, 40, 41);" + bulk)
	})
}
