package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Each statement is a transaction of its own, run while the connector is down.
func TestUnloggedChangesAreReportedOnce(t *testing.T) {
	const reset = `DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TYPE hue AS ENUM ('red');` + createKV + createParts +
		`ALTER TABLE kv ADD h hue, ADD filled int DEFAULT 7; INSERT INTO kv VALUES (1, 1); INSERT INTO ev VALUES (1)`
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, "SELECT 1")
		for _, test := range []struct {
			statements string
			want       []string
			breaks     bool
		}{
			{"VACUUM FULL kv; CLUSTER kv USING kv_pkey; CREATE INDEX ON kv (v); ALTER TABLE kv ALTER v SET DEFAULT 5; ALTER TYPE hue ADD VALUE 'teal'", nil, false},
			{"ALTER TABLE kv ALTER v SET NOT NULL; TRUNCATE kv; INSERT INTO kv VALUES (2, 2)", []string{"t kv", "c kv (2,2,NULL,7)"}, false},
			{"ALTER TABLE kv ADD w int DEFAULT 7", []string{`s kv (had column "w" added)`}, false},
			{"ALTER TABLE kv DROP v; ALTER TABLE kv ADD v int", []string{`s kv (had column "v" dropped)`}, false},
			{"ALTER TABLE kv RENAME v TO w", []string{`s kv (had column "v" renamed to "w")`}, false},
			{"ALTER TABLE kv ALTER v TYPE bigint", []string{`s kv (had the type of column "v" changed)`}, false},
			{"ALTER TABLE kv ALTER v TYPE int USING v * 100; VACUUM FULL kv", []string{`s kv (was rewritten by a change to column "v")`}, false},
			{"ALTER TABLE kv ALTER filled TYPE int USING 0; ALTER TABLE kv ALTER filled SET DEFAULT 1", []string{`s kv (was rewritten by a change to column "filled")`}, false},
			{"ALTER TABLE ev ALTER v TYPE text USING 'x'", []string{`s ev (was rewritten by a change to column "v")`}, false},
			{"ALTER TYPE hue RENAME VALUE 'red' TO 'rose'", []string{`s kv (had the label "red" of column "h" renamed)`}, false},
			{"ALTER TABLE kv DROP CONSTRAINT kv_pkey", []string{"s kv (had its key changed)"}, false},
			{"DELETE FROM ev; DROP TABLE ev1", []string{"d ev (1,?)", "s ev (had a partition detached or dropped)"}, false},
			{"ALTER TABLE ev DETACH PARTITION ev1; DELETE FROM ev1; ALTER TABLE ev ATTACH PARTITION ev1 DEFAULT", []string{"s ev (had a partition detached or dropped)"}, false},
			{"DO 'BEGIN CREATE TABLE ev2 (LIKE ev);INSERT INTO ev2 VALUES (50);ALTER TABLE ev ATTACH PARTITION ev2 DEFAULT;END'",
				[]string{`s ev (had partition "public.ev2" attached with rows)`}, false},
			{"DELETE FROM kv; DROP TABLE kv", []string{"d kv (1,?,?,?)", "s kv (was dropped)"}, true},
			{"DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY)", []string{"s kv (was dropped and created again)"}, true},
			{"ALTER TABLE kv RENAME TO other", []string{`s kv (was renamed to "public.other")`}, true},
			{"ALTER TABLE kv RENAME TO other; DELETE FROM other; ALTER TABLE other RENAME TO kv", []string{"d kv (1,?,?,?)"}, false},
			{"ALTER PUBLICATION " + r.name + " DROP TABLE kv; ALTER PUBLICATION " + r.name + " ADD TABLE kv", []string{"s kv (was removed from the publication)"}, true},
			{"ALTER PUBLICATION " + r.name + " SET (publish = 'insert')",
				[]string{"s ev (was in a publication whose options were changed)", "s kv (was in a publication whose options were changed)"}, true},
		} {
			t.Log(test.statements)
			db.Exec(t, reset)
			r.take()
			r.stop()
			for statement := range strings.SplitSeq(test.statements, "; ") {
				db.Exec(t, statement)
			}
			r.captured = nil
			must(t, r.init())
			r.kill()
			r.start()
			r.expect(test.want...)
			same(t, !strings.Contains(r.captured[0], "kv"), test.breaks)
		}
		r.run("UPDATE kv SET v = 2", "u kv (1,2,NULL,7)")
	})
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
	r.run("DROP TABLE kv", "s kv (was dropped)")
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
