package postgres

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestAMarkSkipsItsOwnTransactionAlone(t *testing.T) {
	const mark = "SELECT pg_logical_emit_message(true, 'sqlsync_skip', '');"
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	marked, err := db.DB.Begin()
	must(t, err)
	_, err = marked.Exec(mark + "INSERT INTO kv VALUES (1, 1)")
	must(t, err)
	db.Exec(t, "INSERT INTO kv VALUES (2, 2)")
	must(t, marked.Commit())
	r.run("INSERT INTO kv VALUES (3, 3)", "c kv (2,2)", "c kv (3,3)")
	r.run(mark + "TRUNCATE kv")
	r.run("BEGIN; SAVEPOINT s;"+mark+"ROLLBACK TO s; INSERT INTO kv VALUES (4, 4); COMMIT", "c kv (4,4)")
	r.run("SELECT pg_logical_emit_message(false, 'sqlsync_skip', ''); INSERT INTO kv VALUES (5, 5)", "c kv (5,5)")
	r.run("INSERT INTO kv VALUES (6, 6);"+mark+"INSERT INTO kv VALUES (7, 7)", "c kv (6,6)")
	same(t, r.logged("make the mark its first statement"), true)
}
