package postgres

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestRowChangesArriveInOrder(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createKV+"CREATE TABLE child (id int PRIMARY KEY REFERENCES kv); CREATE TABLE sqlsync_own (id int)")
		r.run(`INSERT INTO kv VALUES (1, 10), (2, NULL); UPDATE kv SET v = 11 WHERE id = 1; UPDATE kv SET id = 3 WHERE id = 2;
			DELETE FROM kv WHERE id = 1; INSERT INTO sqlsync_own VALUES (1); TRUNCATE kv CASCADE; INSERT INTO kv VALUES (4, 0)`,
			"c kv (1,10)", "c kv (2,NULL)", "u kv (1,11)", "u kv (2,?) (3,NULL)", "d kv (1,?)", "t kv", "t child", "c kv (4,0)")
		r.run(`BEGIN; INSERT INTO kv VALUES (5, 0); SAVEPOINT s; INSERT INTO kv SELECT generate_series(10, 999), 0;
			ROLLBACK TO s; INSERT INTO kv VALUES (6, 0); COMMIT`, "c kv (5,0)", "c kv (6,0)")
		r.run(`SELECT pg_logical_emit_message(true, '` + r.name + `', 'noise'), pg_logical_emit_message(false, 'other', 'noise')`)
		same(t, r.captured, []string{"child,kv"})
	})
}

func TestUnchangedLargeValuesAreAbsentOrFilled(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), `CREATE TABLE doc (id int PRIMARY KEY, n int, body text);
		CREATE TABLE whole (LIKE doc INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL`)
	r.run("INSERT INTO doc VALUES (1, 0, "+big+"); UPDATE doc SET n = 1; UPDATE doc SET id = 2; UPDATE doc SET body = NULL",
		"c doc (1,0,<64000>)", "u doc (1,1,?)", "u doc (1,?,?) (2,1,?)", "u doc (2,1,NULL)")
	r.run("INSERT INTO whole VALUES (1, 0, "+big+"); UPDATE whole SET n = 1", "c whole (1,0,<64000>)", "u whole (1,0,<64000>) (1,1,<64000>)")
	same(t, r.recorder.tables["whole"].Key, []int{0})
}

func TestCopyStreamAndFetchAgreeUnderOddSettings(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		for _, setting := range []string{"datestyle = 'German'", "timezone = 'Asia/Kathmandu'", "bytea_output = escape", "extra_float_digits = -5",
			"intervalstyle = iso_8601", "standard_conforming_strings = off", "client_encoding = LATIN1", "quote_all_identifiers = on"} {
			db.Exec(t, "ALTER DATABASE "+db.Name+" SET "+setting)
		}
		r := capture(t, db, "SELECT 1")
		r.run(`CREATE TYPE hue AS ENUM ('red'); CREATE DOMAIN raw AS bytea; CREATE TABLE "it's ""odd" ("k\" raw, s text, h hue[], f float8,
			d numeric, at timestamptz, i interval, e text, z bytea, n text, PRIMARY KEY (s, "k\"))`)
		r.run("ALTER TYPE hue ADD VALUE 'teal'", `s it's "odd = k\ s h f d at i e z n`)
		const name, row = `it's "odd`, "(\x00\xff\\,\\N\t\n\r\b\f\v'ż,{red,teal},0.30000000000000004,NaN,0044-03-15 00:00:00+00 BC,1 day 02:00:00,,,NULL)"
		r.run(`INSERT INTO "it's ""odd" VALUES (E'\\x00ff5c', E'\\N\t\n\r\b\f\013''\u017c', '{red,teal}', 0.30000000000000004,
			'NaN', '0044-03-15 00:00+00 BC', '1 day 2 hours', '', '', NULL)`, "c "+name+" "+row)
		view := r.snapshot(name, "missing")
		same(t, len(view.Tables()), 1)
		table := view.Tables()[0]
		same(t, readAll(t, view, table), []string{row})
		same(t, r.recorder.tables[name], table.Streamed())
		key := event.Row(nil).AppendString(event.Plain, "\x00\xff\\")
		found, err := r.FetchRow(t.Context(), table, key.AppendString(event.Plain, "\\N\t\n\r\b\f\v'ż"))
		must(t, err)
		same(t, showRow(found), row)
		found, err = r.FetchRow(t.Context(), table, key.AppendString(event.Plain, "other"))
		must(t, err)
		same(t, found, nil)
	})
}

func TestGeneratedColumnsFollowTheServer(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, `CREATE TABLE keyless (q int, twice int GENERATED ALWAYS AS (q * 2) STORED);
			CREATE TABLE keyed (q int, twice int GENERATED ALWAYS AS (q * 2) STORED PRIMARY KEY)`)
		want := []string{"c keyless (1,2)", "u keyless (1,2) (2,4)", "c keyed (1,2)", "u keyed (?,2) (2,4)"}
		if db.Engine == testdb.OldestPostgres {
			want = []string{"c keyless (1)", "u keyless (1) (2)", "c keyed (1)", "u keyed (1) (2)"}
		}
		r.run("INSERT INTO keyless VALUES (1); UPDATE keyless SET q = 2; INSERT INTO keyed VALUES (1); UPDATE keyed SET q = 2", want...)
		view := r.snapshot("keyless", "keyed")
		for _, table := range view.Tables() {
			same(t, readAll(t, view, table), []string{"(2,4)"})
			same(t, r.recorder.tables[table.Name], table.Streamed())
		}
	})
}

func TestVirtualColumnsNeverMakeWritesFail(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, "CREATE TABLE keyless (q int); CREATE TABLE keyed (q int PRIMARY KEY, twice int GENERATED ALWAYS AS (q * 2))")
	r.run("INSERT INTO keyed VALUES (1); UPDATE keyed SET q = 2", "c keyed (1)", "u keyed (1) (2)")
	db.Exec(t, "ALTER TABLE keyless ADD twice int GENERATED ALWAYS AS (q * 2)")
	_, err := r.Barrier(t.Context())
	refused(t, err, connection.IsRejected, "virtual generated column")
	db.Exec(t, "UPDATE keyless SET q = 1")
	refused(t, newRig(t, db, "*").init(), connection.IsRejected, "virtual generated column")
}

func TestTablesWithoutAUsableKeyStayWritable(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createKV+`CREATE TABLE heir () INHERITS (kv); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
			CREATE TABLE silent (id int PRIMARY KEY); ALTER TABLE silent REPLICA IDENTITY NOTHING; CREATE TABLE bare ()`)
		r.run(`INSERT INTO heir VALUES (1, 1); UPDATE kv SET v = 2; INSERT INTO deferred VALUES (1); UPDATE deferred SET id = 2;
			INSERT INTO silent VALUES (1); DELETE FROM silent`,
			"c heir (1,1)", "u heir (1,1) (1,2)", "c deferred (1)", "u deferred (1) (2)", "c silent (1)", "d silent (1)")
		r.run("INSERT INTO bare DEFAULT VALUES", "c bare ()")
		view := r.snapshot("kv", "heir", "deferred", "silent", "bare")
		same(t, readAll(t, view, view.Tables()[0]), nil)
		same(t, readAll(t, view, view.Tables()[4]), []string{"()"})
		for _, table := range view.Tables()[1:] {
			same(t, r.recorder.tables[table.Name], table.Streamed())
		}
		found, err := r.FetchRow(t.Context(), view.Tables()[0], event.Row(nil).AppendString(event.Plain, "1"))
		must(t, err)
		same(t, found, nil)
	})
}

const createParts = `CREATE TABLE ev (id serial PRIMARY KEY, v text DEFAULT 'd') PARTITION BY RANGE (id);
	CREATE TABLE ev1 (v text, id int NOT NULL); ALTER TABLE ev ATTACH PARTITION ev1 FOR VALUES FROM (0) TO (10);`

func TestPartitionsArriveAsTheirRoot(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createParts)
		r.run("INSERT INTO ev VALUES (1, 'a'), (2, 'b')", "c ev (1,a)", "c ev (2,b)")
		first := r.recorder.tables["ev"]
		r.run("CREATE TABLE ev2 PARTITION OF ev FOR VALUES FROM (10) TO (20); UPDATE ev SET id = 15 WHERE id = 1", "d ev (1,?)", "c ev (15,a)")
		same(t, r.recorder.tables["ev"] == first, true)
		r.run("CREATE TABLE ev3 (LIKE ev); ALTER TABLE ev ATTACH PARTITION ev3 FOR VALUES FROM (20) TO (30)")
		view := r.snapshot("ev")
		same(t, readAll(t, view, view.Tables()[0]), []string{"(15,a)", "(2,b)"})
		same(t, first, view.Tables()[0].Streamed())
		must(t, view.Close())
		r.run("TRUNCATE ev1", "s ev (had some of its partitions truncated)")
		r.stop()
		db.Exec(t, "TRUNCATE ev")
		db.Exec(t, "CREATE TABLE ev4 PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (40)")
		r.start()
		r.expect("t ev", "c ev (40,d)")
		same(t, r.captured, []string{"ev", "ev"})
	})
}

func TestNewPartitionsOfAKeylessTableStayWritable(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), `CREATE TABLE lg (id int) PARTITION BY LIST (id);
		CREATE TABLE lg1 PARTITION OF lg (PRIMARY KEY (id)) FOR VALUES IN (1)`)
	r.run("CREATE TABLE lg2 PARTITION OF lg FOR VALUES IN (2)")
	r.run("INSERT INTO lg VALUES (1), (2); UPDATE lg SET id = id", "c lg (1)", "c lg (2)", "u lg (1) (1)", "u lg (2) (2)")
	r.run("CREATE TABLE lg3 PARTITION OF lg FOR VALUES IN (3); INSERT INTO lg VALUES (3); UPDATE lg3 SET id = 3",
		`s lg (has no primary key, and its new partition "public.lg3" held rows before it could be published)`)
	r.run("DELETE FROM lg3", "d lg (3)")
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	for _, data := range []string{"", "B\x00", "R\x00\x00\x00\x01public", "I\x00\x00\x00\x09N", "T\xff\xff\xff\xff\x00", "S"} {
		d := newDecoder(newSession(&Connector{}, nil), nil, 0, progress{})
		same(t, d.decode(t.Context(), []byte(data)), errMalformed)
	}
}
