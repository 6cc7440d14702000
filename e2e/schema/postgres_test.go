package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

var fromPostgres = testdb.UsualAnd([]direction{{pg, pg}, {pg, li}}, direction{pg, ma}, direction{pg, my}, direction{testdb.OldestPostgres, pg})

func (p *pair) expectNoCopy(log string) {
	p.Helper()
	if copies(log) > 0 {
		p.Fatalf("a table was copied again:\n%s", log)
	}
}

func TestPostgresCheapMigrationsAreFollowedInPlace(t *testing.T) {
	const setup = kvRows + `CREATE TYPE hue AS ENUM ('red'); CREATE TABLE paint (id int PRIMARY KEY, h hue, hs hue[], name varchar(3) NOT NULL UNIQUE);
		INSERT INTO paint VALUES (1, 'red', '{red}', 'one')`
	migrations(t, fromPostgres, setup, func(p *pair, migrate func(string) string) {
		p.expectNoCopy(migrate(`INSERT INTO kv VALUES (3, 30); ALTER TABLE kv RENAME v TO old_v; ALTER TABLE kv ADD v int; INSERT INTO kv VALUES (4, 40, 41); ` +
			`ALTER TABLE kv ADD w int DEFAULT 7; ALTER TABLE kv ALTER w SET DEFAULT 8; INSERT INTO kv (id) VALUES (5); CREATE INDEX ON kv (w); ` +
			`ALTER TYPE hue ADD VALUE 'teal' BEFORE 'red'; ALTER TABLE paint ALTER name TYPE varchar(9); INSERT INTO paint VALUES (2, 'teal', '{teal}', 'ninechars'); ` +
			`ALTER TABLE paint ALTER name DROP NOT NULL, DROP CONSTRAINT paint_name_key; INSERT INTO paint (id, name) VALUES (3, NULL), (4, 'one')`))
		p.Expect("SELECT id, coalesce(old_v, 0), coalesce(v, 0), w FROM kv ORDER BY id", "1,10,0,7 2,20,0,7 3,30,0,7 4,40,41,7 5,0,0,8")

		// No row follows these.
		p.expectNoCopy(migrate("VACUUM FULL; ALTER TABLE kv ADD note text NOT NULL DEFAULT 'none'; ALTER TABLE paint RENAME TO colours"))
		p.Expect("SELECT DISTINCT note FROM kv", "none")
		p.expectTables("colours kv")
	})
}

func TestPostgresRewrittenRowsAreCopiedAgain(t *testing.T) {
	migrations(t, fromPostgres, kvRows, func(p *pair, migrate func(string) string) {
		migrate("ALTER TABLE kv ADD w int DEFAULT 7; ALTER TABLE kv ALTER w SET DEFAULT 8; ALTER TABLE kv ADD r float8 DEFAULT random(); " +
			"ALTER TABLE kv ALTER v TYPE bigint USING v * 100; INSERT INTO kv (id, v) VALUES (3, 0)")
		p.Expect("SELECT id, v, w FROM kv ORDER BY id", "1,1000,7 2,2000,7 3,0,8")
		migrate("ALTER TABLE kv DROP CONSTRAINT kv_pkey, ADD PRIMARY KEY (id, v); INSERT INTO kv (id, v) VALUES (3, 1); UPDATE kv SET w = 9 WHERE v = 0")
		migrate("ALTER TABLE kv REPLICA IDENTITY FULL; ALTER TABLE kv DROP CONSTRAINT kv_pkey; INSERT INTO kv SELECT * FROM kv; DELETE FROM kv WHERE id = 1")
	})
}

func TestPostgresTablesAreReplacedUnderTheirNames(t *testing.T) {
	migrations(t, fromPostgres, kvRows+"CREATE SCHEMA work", func(p *pair, migrate func(string) string) {
		migrate("DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (9, 9)")
		migrate("CREATE TABLE work.kv (LIKE kv, w int DEFAULT 4, CONSTRAINT fresh PRIMARY KEY (id)); INSERT INTO work.kv SELECT id + 1, v FROM kv; " +
			"BEGIN;ALTER TABLE kv RENAME TO kv_old;ALTER TABLE work.kv SET SCHEMA public;COMMIT; INSERT INTO kv VALUES (1, 1, 1)")
		migrate("BEGIN;ALTER TABLE kv RENAME TO x;ALTER TABLE kv_old RENAME TO kv;ALTER TABLE x RENAME TO kv_old;COMMIT; UPDATE kv SET v = 0")
		p.Expect("SELECT id, v FROM kv", "9,0")
		p.Expect("SELECT id, w FROM kv_old ORDER BY id", "1,1 10,4")
	})
}

func TestPostgresPartitionsComeAndGo(t *testing.T) {
	const setup = `CREATE SCHEMA parts; CREATE TABLE ev (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
		CREATE TABLE parts.a PARTITION OF ev FOR VALUES FROM (0) TO (10); CREATE TABLE parts.b PARTITION OF ev FOR VALUES FROM (10) TO (20);
		INSERT INTO ev VALUES (2, 2), (15, 15)`
	migrations(t, fromPostgres, setup, func(p *pair, migrate func(string) string) {
		p.expectNoCopy(migrate("CREATE TABLE parts.c PARTITION OF ev FOR VALUES FROM (20) TO (30); INSERT INTO ev VALUES (25, 25)"))
		migrate("TRUNCATE parts.a; ALTER TABLE ev DETACH PARTITION parts.b")
		p.Expect("SELECT id FROM ev", "25")
		migrate("UPDATE parts.b SET v = 0; ALTER TABLE ev ATTACH PARTITION parts.b DEFAULT; DROP TABLE parts.c; INSERT INTO ev VALUES (26, 26)")
		p.Expect("SELECT id, v FROM ev ORDER BY id", "15,0 26,26")
	})
}

func TestPostgresMigratesManyTablesAtOnce(t *testing.T) {
	t.Parallel()
	count := testdb.UsualOr(10, 1000)
	p := newPair(t, pg, li)
	each := func(statements string) {
		for i := range count {
			p.Source.Exec(p, strings.ReplaceAll(statements, "$", fmt.Sprint(i)))
		}
	}
	each("CREATE TABLE t$ (id int PRIMARY KEY, v text); INSERT INTO t$ VALUES (1, 'a')")
	p.CatchUp()
	each("ALTER TABLE t$ ADD w int DEFAULT $; INSERT INTO t$ VALUES (2, 'b', 0); ALTER TABLE t$ RENAME v TO name")
	p.expectNoCopy(p.CatchUp().Stderr)
	names, err := testnode.Tables(p.Target)
	if err != nil || len(names) != count {
		t.Fatalf("the target has %d tables: %v", len(names), err)
	}
}
