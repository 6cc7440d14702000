package postgres

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestEachMissingRightComesWithTheSQLThatGrantsIt(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		user := db.Name + "_user"
		db.Exec(t, createKV+`CREATE TABLE keyless (id int); ALTER TABLE kv ENABLE ROW LEVEL SECURITY; CREATE ROLE `+user+` LOGIN PASSWORD 'pw'`)
		r := newRig(t, db, "*")
		r.config.URL = db.URLAs(user, "pw")
		for _, missing := range []string{"GRANT CREATE", "REPLICATION", "GRANT SELECT", "BYPASSRLS", "OWNER TO"} {
			err := r.init()
			refused(t, err, connection.IsRejected, missing)
			_, alike := r.Tables(t.Context())
			same(t, alike.Error(), err.Error())
			for line := range strings.Lines(err.Error()) {
				db.Exec(t, strings.TrimPrefix(line[strings.LastIndex(line, " run")+len(" run"):], ":"))
			}
		}
		r.start()
		r.run("INSERT INTO kv VALUES (1, 1)", "c kv (1,1)")
		view := r.snapshot("kv")
		same(t, readAll(t, view, view.Tables()[0]), []string{"(1,1)"})
		r.stop()
		db.Exec(t, backlogOfNoise)
		r.start()
		r.expect()
		same(t, []bool{r.logged(inBulk), r.logged("cannot be read in bulk")}, []bool{true, false})
		r.stop()
		_, err := r.Teardown(t.Context())
		must(t, err)
	})
}

const backlogOfNoise = "SELECT pg_logical_emit_message(true, 'noise', repeat('x', 6000000))"

func TestWrongSettingsStopAStreamButNotACopy(t *testing.T) {
	server := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: map[string]string{"wal_level": "replica", "max_replication_slots": "1"}})
	db := server.NewDatabase(t)
	db.Exec(t, createParts+"INSERT INTO ev VALUES (1); CREATE ROLE reader LOGIN PASSWORD 'pw'; GRANT SELECT ON ev TO reader")
	r := newRig(t, db, "*")
	refused(t, r.init(), connection.IsRejected, "ALTER SYSTEM SET wal_level = logical")

	copier := newRig(t, db, "*")
	copier.config.URL, copier.config.CopyOnly = db.URLAs("reader", "pw"), true
	copier.renew()
	names, err := copier.Tables(t.Context())
	must(t, err)
	same(t, names, []event.TableName{public("ev")})
	view := copier.snapshot("ev")
	same(t, readAll(t, view, view.Tables()[0]), []string{"(1,d)"})

	server.Options.Settings["wal_level"] = "logical"
	server.Restart(t)
	refused(t, r.init(), connection.IsRejected, "ALTER SYSTEM SET max_replication_slots")
	streams, err := r.Streams(t.Context())
	must(t, err)
	same(t, len(streams), 0)
}

func TestALockedTableIsNotAwaitedForLong(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, "CREATE TABLE keyless (id int)")
	holder, err := db.DB.Begin()
	must(t, err)
	_, err = holder.Exec("SELECT FROM keyless")
	must(t, err)
	r := newRig(t, db, "*")
	refused(t, r.init(), func(err error) bool { return !connection.IsRejected(err) && !connection.IsFatal(err) }, "stayed locked")
	db.Exec(t, "UPDATE keyless SET id = 1")
	must(t, holder.Rollback())
	r.start()
	r.run("INSERT INTO keyless VALUES (1)", "c keyless (1)")
}

func TestTeardownUndoesWhatWasDone(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, `CREATE TABLE keyless (id int); CREATE TABLE shared (id int);
			CREATE TABLE silent (id int); ALTER TABLE silent REPLICA IDENTITY NOTHING;
			CREATE TABLE whole (id int); ALTER TABLE whole REPLICA IDENTITY FULL`)
		r.run("CREATE PUBLICATION theirs FOR TABLE shared")
		r.kill()
		streams, err := r.Streams(t.Context())
		must(t, err)
		same(t, streams, []string{r.config.Stream})
		for _, steps := range []int{5, 0} {
			done, err := r.Teardown(t.Context())
			must(t, err)
			same(t, len(done), steps)
		}
		same(t, db.Value(t, `SELECT string_agg(relname || ':' || relreplident::text, ' ' ORDER BY relname)
			FROM pg_class WHERE relnamespace = 'public'::regnamespace`), "keyless:d shared:f silent:n whole:f")
		streams, err = r.Streams(t.Context())
		must(t, err)
		same(t, len(streams), 0)
	})
}

func TestEveryConnectionWorksOverTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	server := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: map[string]string{}})
	db := server.NewDatabase(t)
	for name, block := range map[string]*pem.Block{
		"server.crt": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw},
		"server.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		// The server writes the files, since it must own them.
		db.Exec(t, fmt.Sprintf("SELECT lo_from_bytea(1, '%s'); SELECT lo_export(1, '%s'); SELECT lo_unlink(1)", pem.EncodeToMemory(block), name))
		must(t, os.Chmod(filepath.Join(server.DataDir, name), 0o600))
	}
	server.Options.Settings["ssl"] = "on"
	server.Restart(t)
	db.Exec(t, createKV)
	r := newRig(t, db, "*")
	r.config.URL += "?sslmode=verify-full&channel_binding=require&sslrootcert=" + filepath.Join(server.DataDir, "server.crt")
	r.start()
	db.Exec(t, "INSERT INTO kv SELECT generate_series(1, 5000), 0")
	same(t, len(r.take()), 5000)
	view := r.snapshot("kv")
	same(t, len(readAll(t, view, view.Tables()[0])), 5000)
	same(t, db.Value(t, "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE starts_with(application_name, 'sqlsync_')"), "true")
	r.stop()
	same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn::text")), lsn(r.written.Position))
}
