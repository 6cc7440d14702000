package sqlite

import (
	"database/sql"
	"strings"
	"testing"
)

func TestAMarkSkipsItsOwnTransactionAlone(t *testing.T) {
	const enforce, mark, unmark = "PRAGMA foreign_keys = ON;", "INSERT INTO sqlsync_skip DEFAULT VALUES;", "DELETE FROM sqlsync_skip;"
	s := capture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	other := newStream(t, s.db, "cd34", "*")
	must(t, other.start())
	s.expect(enforce+"INSERT INTO t VALUES (1); BEGIN;"+mark+"INSERT INTO t VALUES (2); UPDATE t SET id = 3 WHERE id = 2;"+unmark+"COMMIT; INSERT INTO t VALUES (4);"+
		"BEGIN; SAVEPOINT s;"+mark+"ROLLBACK TO s; INSERT INTO t VALUES (5);"+unmark+"COMMIT", "t >1", "t >4", "t >5")
	other.expect("SELECT 1", "t >1", "t >4", "t >5")

	for statements, refusal := range map[string]string{
		enforce + mark: "FOREIGN KEY",
		enforce + "BEGIN;" + mark + "INSERT INTO t VALUES (6); COMMIT": "FOREIGN KEY",
		"PRAGMA foreign_keys = OFF;" + mark:                            "PRAGMA foreign_keys = ON",
	} {
		err := s.db.Session(func(conn *sql.Conn) error {
			_, err := conn.ExecContext(t.Context(), statements)
			_, _ = conn.ExecContext(t.Context(), "ROLLBACK") // there may be no transaction
			return err
		})
		if err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s gave %v", statements, err)
		}
	}
	s.expect("INSERT INTO t VALUES (7);"+unmark, "t >7")

	for i, leaving := range []*stream{other, s} {
		leaving.stop()
		_, err := leaving.Teardown(t.Context())
		must(t, err)
		if left := s.db.Value(t, "SELECT count(*) FROM sqlite_master WHERE name = 'sqlsync_skip'"); left != []string{"1", "0"}[i] {
			t.Errorf("teardown %d left %s tables for marks", i+1, left)
		}
	}
}
