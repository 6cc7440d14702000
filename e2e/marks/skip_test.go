package marks

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestAMarkedTransactionIsSkipped(t *testing.T) {
	engines := testdb.UsualAnd([]testdb.Engine{testdb.Postgres, testdb.MariaDB, testdb.SQLite}, testdb.MySQL, testdb.OldestPostgres)
	testdb.OnEngines(t, engines, func(t *testing.T, engine testdb.Engine) {
		source := testdb.New(t, engine)
		marked := "PRAGMA foreign_keys = ON; BEGIN; INSERT INTO sqlsync_skip DEFAULT VALUES; %s; DELETE FROM sqlsync_skip; COMMIT;"
		if source.Engine.IsPostgres() {
			marked = "BEGIN; SELECT pg_logical_emit_message(true, 'sqlsync_skip', ''); %s; COMMIT;"
		} else if source.Engine.IsMySQL() {
			source.Exec(t, "CREATE TABLE sqlsync_skip (id SERIAL PRIMARY KEY)")
			marked = "BEGIN; INSERT INTO sqlsync_skip () VALUES (); %s; COMMIT;"
		}
		source.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
		target := testdb.New(t, testdb.SQLite)
		process := testnode.New(t).Sync(t, source.URL, target.URL)
		process.Settle(t)
		source.Client(t, "INSERT INTO orders VALUES (3);"+fmt.Sprintf(marked, "DELETE FROM orders")+"INSERT INTO orders VALUES (4);")
		process.Settle(t)
		if got := target.Value(t, "SELECT group_concat(id) FROM (SELECT id FROM orders ORDER BY id)"); got != "1,2,3,4" {
			t.Errorf("the archive holds the orders %s", got)
		}
	})
}
