package postgres

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const identities = `SELECT string_agg(relname || ':' || relreplident::text, ' ' ORDER BY relname)
	FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'`

func TestFullRowsKeepTheirKeyAndAreUndone(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createKV+`CREATE PUBLICATION theirs FOR TABLE kv;
			CREATE TABLE coded (v int, code int NOT NULL UNIQUE); ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key;
			CREATE TABLE parted (id int PRIMARY KEY, v int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10)`)
		r.run("INSERT INTO kv VALUES (1, 1); INSERT INTO coded VALUES (1, 7); INSERT INTO parted VALUES (1, 1)", "c kv (1,1)", "c coded (1,7)", "c parted (1,1)")
		view := r.snapshot("kv")
		r.stop()
		r.config.Replaces = r.Connector
		r.start()
		same(t, readAll(t, view, view.Tables()[0]), []string{"(1,1)"})
		must(t, view.Close())
		r.stop()

		r.config.FullRows = r.config.Tables
		r.start()
		r.run("CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20); INSERT INTO parted VALUES (11, 1)", "c parted (11,1)")
		r.run("UPDATE kv SET v = 2; UPDATE coded SET v = 2; DELETE FROM parted", "u kv (1,1) (1,2)", "u coded (1,7) (2,7)", "d parted (1,1)", "d parted (11,1)")
		view = r.snapshot("coded")
		same(t, [][]int{r.recorder.tables["kv"].Key, r.recorder.tables["parted"].Key, r.recorder.tables["coded"].Key, view.Tables()[0].Key}, [][]int{{0}, {0}, {1}, {1}})
		must(t, view.Close())
		same(t, r.logged("a where filter tests its old rows"), true)
		for _, tables := range r.captured {
			same(t, tables, "coded,kv,parted")
		}

		r.stop()
		_, err := r.Teardown(t.Context())
		must(t, err)
		same(t, db.Value(t, identities), "coded:i high:d kv:d low:d")
	})
}

func TestATableThatCannotGetFullRowsStaysCaptured(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	r.stop()
	holder, err := db.DB.Begin()
	must(t, err)
	_, err = holder.Exec("SELECT FROM kv")
	must(t, err)
	r.config.FullRows = r.config.Tables
	r.start()
	same(t, strings.Join(r.captured, " "), "kv kv")
	same(t, db.Value(t, identities), "kv:d")
	must(t, holder.Rollback())
	r.run("INSERT INTO kv VALUES (1, 1)", "c kv (1,1)")
	r.run("DELETE FROM kv", "d kv (1,1)")

	user := db.Name + "_user"
	r.stop()
	db.Exec(t, "ALTER TABLE kv REPLICA IDENTITY DEFAULT; CREATE ROLE "+user+" LOGIN REPLICATION PASSWORD 'pw'")
	r.config.URL = db.URLAs(user, "pw")
	r.renew()
	_, err = r.Tables(t.Context())
	refused(t, err, connection.IsRejected, `ALTER TABLE ONLY "public"."kv" REPLICA IDENTITY FULL;`)
}
