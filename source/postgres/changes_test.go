package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const resetTables = `DROP SCHEMA IF EXISTS public, far CASCADE; CREATE SCHEMA public; CREATE SCHEMA far; CREATE TYPE hue AS ENUM ('red');` + createKV + createParts + `
	CREATE TABLE paint (id int PRIMARY KEY CONSTRAINT positive CHECK (id > 0), h hue, hs hue[], name varchar(5), filled int); ALTER TABLE paint DROP filled, ADD filled int DEFAULT 7;
	INSERT INTO kv VALUES (1, 1); INSERT INTO ev VALUES (1); INSERT INTO paint VALUES (1)`

// whileDown is a migration, and the lines that it causes. Each statement is a transaction of its
// own, and "; " divides them, as it does the lines.
type whileDown struct{ statements, want string }

func (r *rig) checkWhileDown(tests []whileDown) {
	r.t.Helper()
	for _, test := range tests {
		r.db.Exec(r.t, resetTables)
		r.take()
		r.stop()
		for statement := range strings.SplitSeq(test.statements, "; ") {
			r.db.Exec(r.t, statement)
		}
		r.captured = nil
		must(r.t, r.init())
		r.kill()
		r.start()
		if got := strings.Join(r.take(), "; "); got != test.want {
			r.t.Errorf("%s\n got: %s\nwant: %s", test.statements, got, test.want)
		}
	}
}

func TestCheapMigrationsNeedNoCopy(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		capture(t, db, "SELECT 1").checkWhileDown([]whileDown{
			{"VACUUM FULL; CLUSTER kv USING kv_pkey; REINDEX TABLE kv; GRANT SELECT (v) ON kv TO PUBLIC; ALTER TABLE kv REPLICA IDENTITY FULL", ""},
			{"TRUNCATE kv; INSERT INTO kv VALUES (2, 2)", "t kv; c kv (2,2)"},
			{"CREATE INDEX ON kv (v); ALTER TABLE kv ALTER v SET DEFAULT 5, ALTER v SET NOT NULL; VACUUM FULL kv", "s kv = id v"},
			{`ALTER TABLE kv ADD w int DEFAULT 7, ADD b bytea DEFAULT 'a\134', ADD ok bool DEFAULT true, ADD ns int[] DEFAULT '{1,NULL}', ADD e text DEFAULT '', ADD n int; ` +
				"ALTER TABLE kv ALTER w SET DEFAULT 8, ALTER n SET DEFAULT 9", `s kv = id v +w(7) +b(a\) +ok(t) +ns({1,NULL}) +e() +n(NULL)`},
			{"ALTER TABLE kv ADD ok bool DEFAULT true, ADD n int; ALTER TABLE kv ALTER ok DROP DEFAULT; VACUUM FULL kv", "s kv = id v +ok(t) +n(NULL)"},
			{"INSERT INTO kv VALUES (2, 2); ALTER TABLE kv RENAME v TO old_v; INSERT INTO kv VALUES (3, 3); ALTER TABLE kv ADD v int; INSERT INTO kv VALUES (4, 4, 40)",
				"c kv (2,2); s kv id v>old_v; c kv (3,3); s kv id old_v +v(NULL); c kv (4,4,40); s kv = id old_v v"},
			{"ALTER TABLE kv RENAME v TO x; ALTER TABLE kv RENAME id TO v; ALTER TABLE kv RENAME x TO id; UPDATE kv SET id = 5", "s kv id>v v>id; u kv (1,5); s kv = v id"},
			{"ALTER TABLE kv RENAME v TO w; UPDATE kv SET w = 2; ALTER TABLE kv RENAME w TO v", "s kv id v>w; u kv (1,2); s kv = id w>v"},
			{"ALTER TABLE kv ADD w int; UPDATE kv SET w = 2; ALTER TABLE kv DROP w", "s kv id v +w(NULL); u kv (1,1,2); s kv = id v -w"},
			{"ALTER TABLE kv DROP v; ALTER TABLE kv ADD v int", "s kv = id +v(NULL) -v"},
			{"UPDATE kv SET v = 2; ALTER TABLE kv DROP v, ADD w int DEFAULT 3; UPDATE kv SET w = 4; ALTER TABLE kv ALTER w SET NOT NULL",
				"u kv (1,2); s kv id +w(3) -v; u kv (1,4); s kv = id w"},
			{"UPDATE kv SET v = 2; BEGIN;ALTER TABLE kv ADD w bigint;UPDATE kv SET w = v;ALTER TABLE kv DROP v;ALTER TABLE kv RENAME w TO v;COMMIT; UPDATE kv SET v = 3",
				"u kv (1,2); s kv id v +w(NULL); u kv (1,2,2); s kv id w>v -v; u kv (1,3); s kv = id v"},
			{"ALTER TABLE paint ALTER name TYPE varchar(9); UPDATE paint SET name = 'ninechars'; ALTER TABLE paint ALTER name TYPE text",
				"s paint id h[red] hs name filled; u paint (1,NULL,NULL,ninechars,7); s paint = id h[red] hs name filled"},
			{"UPDATE paint SET h = 'red', hs = '{red,NULL}'; ALTER TYPE hue ADD VALUE 'teal' BEFORE 'red'; UPDATE paint SET hs = '{red,teal}'",
				"u paint (1,red,{red,NULL},NULL,7); s paint id h[teal red] hs name filled; u paint (1,red,{red,teal},NULL,7); s paint = id h[teal red] hs name filled"},
			{"ALTER TABLE paint DROP CONSTRAINT positive; UPDATE paint SET id = 0",
				"s paint id h[red] hs name filled; u paint (1,?,?,?,?) (0,NULL,NULL,NULL,7); s paint = id h[red] hs name filled"},
			{"UPDATE paint SET h = 'red'; DROP TYPE hue CASCADE", "u paint (1,red,NULL,NULL,7); s paint = id name filled -h -hs"},
			{"ALTER TABLE ev RENAME v TO w; UPDATE ev SET w = 'a'; CREATE TABLE ev2 PARTITION OF ev DEFAULT; ALTER TABLE ev ADD n int DEFAULT 3; INSERT INTO ev VALUES (20), (2)",
				"s ev id v>w; u ev (1,a); s ev id w +n(3); c ev (20,d,3); c ev (2,d,3); s ev = id w n"},
			{"ALTER TABLE kv RENAME TO other; DELETE FROM other; ALTER TABLE other RENAME TO kv", "d kv (1,?)"},
			{"ALTER TABLE kv RENAME TO other; DELETE FROM other", "d kv (1,?); s kv = public.other: id v"},
			{"ALTER TABLE paint RENAME TO old; ALTER TABLE kv RENAME TO paint", "s paint = public.old: id h[red] hs name filled; s kv = public.paint: id v"},
			{"DELETE FROM kv; DROP TABLE kv", "d kv (1,?); s kv gone (was dropped)"},
			{"ALTER TABLE kv SET SCHEMA far", `s kv gone (was renamed to "far.kv")`},
		})
	})
}

func TestWhatCannotBeProvedIsCopiedAgain(t *testing.T) {
	const unclear, replaced = "s kv (had its columns changed in an order that cannot be told)", "(was replaced by another table of its name)"
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, "SELECT 1")
		r.checkWhileDown([]whileDown{
			{"ALTER TABLE kv ADD r float8 DEFAULT random(); ALTER TABLE kv ALTER r DROP DEFAULT", `s kv (had column "r" added, and was rewritten)`},
			{"ALTER TABLE kv ALTER v TYPE int USING v * 100; ALTER TABLE kv ALTER v SET NOT NULL; VACUUM FULL kv", `s kv (had column "v" altered, and was rewritten)`},
			{"UPDATE kv SET v = 2; ALTER TABLE kv ALTER v TYPE bigint; UPDATE kv SET v = 3",
				`u kv (1,2); s kv (had column "v" altered, and was rewritten); u kv (1,3); s kv (had column "v" altered, and was rewritten)`},
			{"ALTER TABLE paint ALTER filled TYPE int USING 0", `s paint (had column "filled" altered, and was rewritten)`},
			{"ALTER TABLE ev ALTER v TYPE text USING 'x'", `s ev (had column "v" altered, and was rewritten)`},
			{"ALTER TABLE kv DROP v; ALTER TABLE kv ADD v int; UPDATE kv SET v = 2", unclear + "; u kv (1,2); " + unclear},
			{"ALTER TABLE kv RENAME v TO w; UPDATE kv SET w = 2; ALTER TABLE kv DROP w, ADD w int", unclear + "; u kv (1,2); " + unclear},
			{"ALTER TYPE hue RENAME VALUE 'red' TO 'rose'", `s paint (had the label "red" of column "h" renamed)`},
			{"ALTER TABLE kv DROP CONSTRAINT kv_pkey", "s kv (had its key changed)"},
			{"DELETE FROM ev; DROP TABLE ev1", "d ev (1,?); s ev (had a partition detached or dropped)"},
			{"ALTER TABLE ev DETACH PARTITION ev1; DELETE FROM ev1; ALTER TABLE ev ATTACH PARTITION ev1 DEFAULT", "s ev (had a partition detached or dropped)"},
			{"DO 'BEGIN CREATE TABLE ev2 (LIKE ev);INSERT INTO ev2 VALUES (50);ALTER TABLE ev ATTACH PARTITION ev2 DEFAULT;END'",
				`s ev (had partition "public.ev2" attached with rows)`},
			{"DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY)", "s kv " + replaced},
			{"DROP TABLE paint; ALTER TABLE kv RENAME TO paint", "s paint " + replaced + `; s kv gone (was renamed to "public.paint")`},
			{"ALTER TABLE kv RENAME TO x; ALTER TABLE paint RENAME TO kv; ALTER TABLE x RENAME TO paint", "s kv " + replaced + "; s paint " + replaced},
		})
		for _, test := range []whileDown{
			{"ALTER PUBLICATION " + r.name + " DROP TABLE kv; ALTER PUBLICATION " + r.name + " ADD TABLE kv", "s kv (was removed from the publication)"},
			{"ALTER PUBLICATION " + r.name + " SET (publish = 'insert'); DROP TABLE ev, paint",
				"s ev gone (was dropped); s kv (was in a publication whose options were changed); s paint gone (was dropped)"},
		} {
			r.checkWhileDown([]whileDown{test})
			same(t, strings.Contains(r.captured[0], "kv"), false)
		}
		r.run("UPDATE kv SET v = 2", "u kv (1,2)")
	})
}

func TestARenamedTableIsListedByItsOldNameUntilThatIsReported(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), createKV)
	r.stop()
	r.db.Exec(t, "ALTER TABLE kv RENAME TO old;"+createKV+"CREATE TABLE fresh (id int PRIMARY KEY)")
	r.captured = nil
	r.start()
	r.expect("s kv = public.old: id v")
	same(t, r.captured, []string{"fresh,kv", "fresh,old", "fresh,kv,old"})
	r.run("INSERT INTO old VALUES (1, 1); INSERT INTO kv VALUES (2, 2)", "c old (1,1)", "c kv (2,2)")
}

func TestAChangeArrivesUnaskedAndLeavesTheTableWritable(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), createKV+"INSERT INTO kv VALUES (1, 1)")
	r.db.Exec(t, "ALTER TABLE kv DROP CONSTRAINT kv_pkey")
	testdb.Eventually(t, "the change is reported", func() (err error) {
		_ = r.with(func() {
			if r.lines == nil {
				err = errors.New("nothing has come")
			}
		})
		return err
	})
	r.run("UPDATE kv SET v = 2", "s kv (had its key changed)", "u kv (1,1) (1,2)")
}

func TestNewTablesArePickedUpUnasked(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	db.Exec(t, `CREATE TABLE fresh (id int); CREATE UNLOGGED TABLE scratch (id int); CREATE SCHEMA other; CREATE TABLE other.t (id int);
		CREATE EXTENSION citext; CREATE TABLE owned (id int); ALTER EXTENSION citext ADD TABLE owned`)
	testdb.Eventually(t, "the table is captured", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !slices.Equal(r.captured, []string{"kv", "fresh,kv"}) {
			return errors.New(strings.Join(r.captured, " "))
		}
		return nil
	})
	r.run("INSERT INTO fresh VALUES (1); DELETE FROM fresh", "c fresh (1)", "d fresh (1)")
	same(t, r.logged("scratch"), true)
	refused(t, newRig(t, db, "scratch").init(), connection.IsRejected, "SET LOGGED")
	refused(t, newRig(t, db, "owned").init(), connection.IsRejected, "belongs to extension")
}

func TestANamedTableMayBeMissingOnlyIfItWasCaptured(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, createKV+"CREATE TABLE extra (id int PRIMARY KEY)")
	r := newRig(t, db, "kw")
	refused(t, r.init(), connection.IsRejected, `did you mean "kv"`)
	same(t, db.Value(t, "SELECT count(*) FROM pg_publication"), "0")
	r.choose("kv", "extra")
	r.start()
	r.run("DROP TABLE kv", "s kv gone (was dropped)")
	r.stop()
	r.choose("kv", "never")
	refused(t, r.init(), connection.IsRejected, `"never"`)
	db.Exec(t, "INSERT INTO extra VALUES (1)")
	r.choose("kv")
	r.start()
	r.run(createKV)
	r.run("INSERT INTO kv VALUES (1, 1); INSERT INTO extra VALUES (2)", "c kv (1,1)")
	same(t, db.Value(t, "SELECT tablename FROM pg_publication_tables"), "kv")
}
