package sqlite

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var must = testdb.Must

// begin creates table t and opens a transaction on it.
func begin(t *testing.T, create string) (*testdb.Database, target.Session, *target.Table) {
	t.Helper()
	file := testdb.New(t, testdb.SQLite)
	file.Exec(t, create)
	db, err := New(target.Config{URL: file.URL})
	must(t, err)
	s, err := db.Connect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	name := event.TableName{Name: "t"}
	found, err := s.Describe(t.Context(), []event.TableName{name})
	must(t, err)
	must(t, s.Begin(t.Context()))
	return file, s, &target.Table{Name: name, Columns: found[name].Columns, Key: found[name].Key, Description: found[name]}
}

func pair(class event.Class, first, second string) event.Row {
	return event.Row(nil).AppendString(class, first).AppendString(event.Text, second)
}

func TestKeyedWritesReportConflictsThatTheTableWouldSwallow(t *testing.T) {
	file, s, table := begin(t, "CREATE TABLE t(id INTEGER PRIMARY KEY, s TEXT UNIQUE ON CONFLICT REPLACE)")
	ctx, key := t.Context(), []int{0}
	var rows []event.Row
	for i := range 150 {
		rows = append(rows, pair(event.Integer, strconv.Itoa(i), fmt.Sprint("s", i)))
	}
	must(t, s.Insert(ctx, table, rows[:100]))
	must(t, s.InsertMissing(ctx, table, rows))
	if err := s.Insert(ctx, table, []event.Row{pair(event.Integer, "900", "s1")}); (database{}).Classify(err) != target.Duplicate {
		t.Fatalf("inserting a duplicate: %v", err)
	}
	updated, err := s.Update(ctx, table, key, []int{1}, rows[:1], []event.Row{pair(event.Integer, "0", "new")})
	must(t, err)
	deleted, err := s.Delete(ctx, table, key, rows[1:])
	must(t, err)
	found, err := s.Select(ctx, table, key, []int{1}, rows, target.NoLimit)
	must(t, err)
	must(t, s.Commit(ctx))
	if updated != 1 || deleted != 149 || len(found) != 1 || !slices.Equal(found[0], pair(event.Absent, "", "new")) {
		t.Errorf("updated %d, deleted %d, found %q", updated, deleted, found)
	}
	must(t, os.Remove(file.Name))
	if s.Ping(ctx) == nil {
		t.Error("Ping missed that the file is gone")
	}
}

func TestExactWritesTellClassesAndCasesApart(t *testing.T) {
	for _, copies := range []int{1, 3 * fewRows} {
		file, s, table := begin(t, "CREATE TABLE t(x, s TEXT COLLATE NOCASE)")
		doomed := slices.Repeat([]event.Row{pair(event.Real, "1", "a"), pair(event.Null, "", "a")}, copies)
		must(t, s.Insert(t.Context(), table, append([]event.Row{pair(event.Integer, "1", "a"), pair(event.Real, "1", "A"), doomed[1]}, doomed...)))
		deleted, err := s.DeleteExact(t.Context(), table, append(doomed, pair(event.Text, "1", "a")))
		must(t, err)
		updated, err := s.UpdateExact(t.Context(), table, doomed[1], pair(event.Null, "", "z"))
		must(t, err)
		must(t, s.Commit(t.Context()))
		left := file.Value(t, "SELECT group_concat(quote(x) || s, ' ' ORDER BY rowid) FROM t")
		if deleted != len(doomed) || !updated || left != "1a 1.0A NULLz" {
			t.Errorf("deleted %d, updated %v, left %s", deleted, updated, left)
		}
	}
}

func TestWritesFireEvenVeryManyTriggers(t *testing.T) {
	create := "BEGIN; CREATE TABLE t(id INTEGER PRIMARY KEY, s); CREATE TABLE log(x);"
	for i := range sqlite.FewTriggers + 1 {
		create += fmt.Sprintf("CREATE TRIGGER t%d AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END;", i)
	}
	_, s, table := begin(t, create+"COMMIT")
	must(t, s.Insert(t.Context(), table, []event.Row{pair(event.Integer, "1", "a")}))
	var fired int
	must(t, s.QueryRowContext(t.Context(), "SELECT count(*) FROM log").Scan(&fired))
	if fired != sqlite.FewTriggers+1 {
		t.Errorf("%d triggers fired", fired)
	}
}
