// Package property_test sends generated transactions and values through the built binary. What is
// generated depends only on SQLSYNC_TEST_SEED.
package property_test

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// byFamily chooses among the spellings for PostgreSQL, for MySQL and MariaDB, and for SQLite.
func byFamily[T any](engine testdb.Engine, postgres, mysql, sqlite T) T {
	switch {
	case engine.IsPostgres():
		return postgres
	case engine.IsMySQL():
		return mysql
	}
	return sqlite
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// session is one connection, whose settings and transaction last from statement to statement.
type session struct {
	t    *testing.T
	conn *sql.Conn
}

func newSession(t *testing.T, db *testdb.Database, settings string) session {
	t.Helper()
	conn, err := db.DB.Conn(context.Background())
	testdb.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // nothing is left uncommitted
	s := session{t, conn}
	s.exec(settings)
	return s
}

// try returns how many rows a statement changed.
func (s session) try(statement string) (int64, error) {
	result, err := s.conn.ExecContext(context.Background(), statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s session) exec(statement string) int64 {
	s.t.Helper()
	rows, err := s.try(statement)
	if err != nil {
		s.t.Fatalf("%v\n%.3000s", err, statement)
	}
	return rows
}

// A target that misses a row mends itself from the change, so equal tables alone would hide a fault.
var mended = regexp.MustCompile(`.*(missing or already there|the listener holds).*`)

func requireQuietLog(t *testing.T, log string) {
	t.Helper()
	if line := mended.FindString(log); line != "" {
		t.Fatalf("sqlsync logged: %s", line)
	}
}

// catchUp waits for every listener, and fails at once if one holds or has counted a conflict.
func catchUp(t *testing.T, process *testnode.Process) {
	t.Helper()
	result := testnode.New(t).Start(t, "wait", "--addr", process.Addr(t), "--timeout", "10m")
	status := process.WaitStatus(t, "the targets to catch up", func(s testnode.Status) bool { return result.Exited() || s.Trouble() != "" })
	if trouble := status.Trouble(); trouble != "" {
		t.Fatal(trouble)
	}
	result.Exit(t).Expect(t, 0)
	for _, l := range process.Status(t).Groups[0].Listeners {
		if l.Conflicts != 0 || l.Replacements != 0 {
			t.Fatalf("listener %s counts %d conflicts and %d replaced values", l.Name, l.Conflicts, l.Replacements)
		}
	}
	requireQuietLog(t, process.Log())
}
