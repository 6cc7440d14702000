package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestStatementFailsAsTheDriverDoesAndGoesOn(t *testing.T) {
	conn := create(t, filepath.Join(t.TempDir(), "t.db"), "CREATE TABLE t(id INTEGER PRIMARY KEY, s UNIQUE)")
	insert, err := conn.Prepare("INSERT INTO t VALUES (?, ?)")
	must(t, err)
	text := func(s string) event.Value { return event.Value{Class: event.Text, Data: []byte(s)} }
	_, err = insert.Exec(Integer(1), text("a"))
	must(t, err)

	_, ours := insert.Exec(Integer(2), text("a"))
	_, drivers := conn.ExecContext(t.Context(), "INSERT INTO t VALUES (2, 'a')")
	equal(t, ours.Error(), drivers.Error())
	equal(t, Code(ours), Code(drivers))
	_, err = insert.Exec(Integer(2), event.Value{Class: event.Integer, Data: []byte("9223372036854775808")})
	if bad, is := errors.AsType[*ValueError](err); !is || bad.Place != 1 {
		t.Errorf("binding too large an integer: %v", err)
	}
	if _, err := insert.Exec(Integer(2)); err == nil {
		t.Error("the statement ran with an argument of an earlier run")
	}

	changed, err := insert.Exec(Integer(2), text("b"))
	must(t, err)
	var all string
	must(t, conn.QueryRowContext(t.Context(), "SELECT group_concat(id || s) FROM t").Scan(&all))
	equal(t, changed, 1)
	equal(t, all, "1a,2b")
}

func TestCancellingEndsAQueryThatGivesNoMoreRows(t *testing.T) {
	conn := create(t, filepath.Join(t.TempDir(), "t.db"), "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := conn.Each(ctx, func(event.Row) error {
		go cancel()
		return nil
	}, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1")
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	must(t, conn.Each(t.Context(), func(event.Row) error { return nil }, "SELECT 1"))
}

func TestClosingAConnectionEndsItsStatementsAndLocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.db")
	other := create(t, path, "CREATE TABLE t(x); INSERT INTO t VALUES (1), (2); PRAGMA busy_timeout = 0")
	conn, err := Open(t.Context(), path)
	must(t, err)
	err = conn.Each(t.Context(), func(event.Row) error { return conn.Close() }, "SELECT x FROM t")
	if !errors.Is(err, sql.ErrConnDone) {
		t.Fatal(err)
	}
	_, err = other.ExecContext(t.Context(), "BEGIN EXCLUSIVE; COMMIT")
	must(t, err)
}
