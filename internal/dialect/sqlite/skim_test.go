package sqlite

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestSkimmingLeavesOutOnlyManyTriggers(t *testing.T) {
	conn := create(t, filepath.Join(t.TempDir(), "t.db"), "BEGIN; CREATE TABLE t(x UNIQUE); CREATE TABLE w(k PRIMARY KEY) WITHOUT ROWID; CREATE TABLE log(x)")
	exec := func(statement string) {
		t.Helper()
		_, err := conn.ExecContext(t.Context(), statement)
		must(t, err)
	}
	fired := func() (count int) {
		must(t, conn.SkimSchema(t.Context()))
		exec("DELETE FROM log; INSERT INTO t VALUES (NULL)")
		must(t, conn.QueryRowContext(t.Context(), "SELECT count(*) FROM log").Scan(&count))
		equal(t, conn.LacksTriggers(), count == 0)
		return count
	}
	const trigger = "CREATE TRIGGER t%d AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END"
	for i := range FewTriggers {
		exec(fmt.Sprintf(trigger, i))
	}
	equal(t, fired(), FewTriggers)
	exec(fmt.Sprintf(trigger, FewTriggers))
	equal(t, fired(), 0)

	for _, kind := range []string{"table", "index"} {
		exec(fmt.Sprintf(`SAVEPOINT sound; CREATE TABLE u(x); PRAGMA writable_schema = ON;
			INSERT INTO sqlite_master VALUES ('%s', 'novel', 'u', 0, 'CREATE %[1]s novel IN NEWER SYNTAX')`, kind))
		must(t, conn.SkimSchema(t.Context()))
		if _, err := conn.ExecContext(t.Context(), "SELECT * FROM t"); err == nil || !strings.Contains(err.Error(), "malformed database schema") {
			t.Errorf("with a %s that cannot be parsed: %v", kind, err)
		}
		exec("ROLLBACK TO sound")
		equal(t, fired(), 0)
	}
}
