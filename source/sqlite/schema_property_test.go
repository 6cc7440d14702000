package sqlite

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// replica holds each row's values by column, by its id.
type replica map[string]map[string]string

func cells(table *event.Table, row event.Row) map[string]string {
	found := map[string]string{}
	for place, value := range row.Values(nil) {
		found[table.Columns[place].Name] = showRow(event.Row(nil).Append(value))
	}
	return found
}

func (s *stream) replica(t failer) replica {
	snapshot, err := s.Snapshot(s.t.Context(), []event.TableName{{Name: "t"}})
	must(t, err)
	r, table := replica{}, snapshot.Tables()[0]
	must(t, snapshot.Read(s.t.Context(), table, 0, func(rows []event.Row) error {
		for _, row := range rows {
			r[cells(table, row)["id"]] = cells(table, row)
		}
		return nil
	}))
	must(t, snapshot.Close())
	return r
}

// follow returns false at an event that asks for a new copy.
func (r replica) follow(t failer, e event.Event) bool {
	if e.Op != event.OpSchemaChange {
		if before := cells(e.Table, e.Before); e.Before != nil {
			if !maps.Equal(r[before["id"]], before) {
				t.Fatalf("%s does not start from %v", showEvent(e), r[before["id"]])
			}
			delete(r, before["id"])
		}
		if after := cells(e.Table, e.After); e.After != nil {
			r[after["id"]] = after
		}
		return true
	}
	a := e.Alteration()
	for id, was := range r {
		if a.Recopy {
			break
		}
		r[id] = map[string]string{}
		for _, column := range a.Definition.Columns {
			if old, existed := a.Origin(column.Name); existed {
				r[id][column.Name] = was[old]
			} else {
				r[id][column.Name] = showRow(event.Row(nil).Append(a.Added[column.Name]))
			}
		}
	}
	return !a.Recopy
}

// Few names make it likely that one is dropped or renamed, and then used again.
func TestMigrationsMadeWhileStoppedAreFollowedOrCopied(t *testing.T) {
	useChecks(t, "15", "1000")
	s := capture(t, "CREATE TABLE t(id INTEGER PRIMARY KEY, a int, b int)")
	templates := []string{
		"ALTER TABLE t ADD %[1]s int", "ALTER TABLE t ADD %[1]s int DEFAULT %[3]d", "ALTER TABLE t DROP %[1]s", "ALTER TABLE t RENAME %[1]s TO %[2]s",
		"REPLACE INTO t(id, %[1]s) VALUES (%[3]d, %[4]d)", "REPLACE INTO t(id, %[1]s) VALUES (%[3]d, %[4]d)", "UPDATE t SET %[1]s = %[4]d + id WHERE id >= %[3]d",
		"DELETE FROM t WHERE id = %[3]d",
	}
	rapid.Check(t, func(t *rapid.T) {
		replayed := s.replica(t)
		s.drain()
		s.stop()
		must(t, s.connected(t.Context(), func(conn *sqlite.Conn) error {
			for range rapid.IntRange(1, 10).Draw(t, "count") {
				name := rapid.SampledFrom([]string{"a", "b", "c"})
				statement := fmt.Sprintf(rapid.SampledFrom(templates).Draw(t, "template"),
					name.Draw(t, "name"), name.Draw(t, "other"), rapid.IntRange(1, 6).Draw(t, "id"), rapid.IntRange(10, 99).Draw(t, "value"))
				_, err := conn.ExecContext(t.Context(), statement)
				if t.Log(statement, err); err != nil && !strings.HasPrefix(statement, "ALTER") && !strings.Contains(err.Error(), "column") {
					return err
				}
			}
			_, err := conn.ExecContext(t.Context(), "REPLACE INTO t(id) VALUES (0)") // the triggers still work
			return err
		}))
		must(t, s.start())
		for _, e := range s.drain() {
			if t.Log(showEvent(e)); !replayed.follow(t, e) {
				return
			}
		}
		if actual := s.replica(t); !reflect.DeepEqual(replayed, actual) {
			t.Fatalf("replayed %v\nactual   %v", replayed, actual)
		}
	})
}
