package testdb_test

import (
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestDriverAndClientSeeTheSameRows(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres, testdb.MySQL, testdb.MariaDB, testdb.SQLite} {
		t.Run(string(engine), func(t *testing.T) {
			db := testdb.New(t, engine)
			db.Exec(t, "CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'é😀'), (2, NULL)")
			const query = "SELECT id, name FROM t ORDER BY id;"
			if got, want := db.Rows(t, query), [][]string{{"1", "é😀"}, {"2", testdb.Null}}; !reflect.DeepEqual(got, want) {
				t.Errorf("driver got %q, want %q", got, want)
			}
			if got, want := db.Client(t, query), "1\té😀\n2\tNULL"; got != want {
				t.Errorf("client got %q, want %q", got, want)
			}
			if _, err := testdb.New(t, engine).Query(query); err == nil {
				t.Error("a second database has the first one's table")
			}
		})
	}
}

func TestDatabaseIsDroppedWithItsSlots(t *testing.T) {
	observer := testdb.New(t, testdb.Postgres)
	t.Run("owner", func(t *testing.T) {
		testdb.New(t, testdb.Postgres).Exec(t, "SELECT pg_create_logical_replication_slot('left_over', 'pgoutput')")
	})
	if got := observer.Value(t, "SELECT count(*) FROM pg_replication_slots"); got != "0" {
		t.Errorf("%s slots remain", got)
	}
}

func TestCommitsOutliveCrashAndRestart(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			server := testdb.Start(t, engine, testdb.Options{})
			db := server.NewDatabase(t)
			db.Exec(t, "CREATE TABLE t (id int); INSERT INTO t VALUES (7)")
			server.Crash(t)
			if _, err := db.Query("SELECT 1"); err == nil {
				t.Error("a crashed server answered")
			}
			server.Start(t)
			server.Options.Settings = map[string]string{"max_connections": "77"}
			server.Restart(t)
			setting := "@@max_connections"
			if engine.IsPostgres() {
				setting = "current_setting('max_connections')"
			}
			if got := db.Value(t, "SELECT concat(id, ' ', "+setting+") FROM t"); got != "7 77" {
				t.Errorf("got %q, want the row and the new setting", got)
			}
		})
	}
}
