package dbsync

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

func TestAParentIsCopiedAgainUnderForeignKeysThatStayOn(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	user := db.Name + "_user"
	db.Exec(t, "CREATE ROLE "+user+" LOGIN PASSWORD 'pw'; GRANT CREATE ON SCHEMA public TO "+user)
	h := newHolder(t, db.URLAs(user, "pw"), "a", 1)
	child := plainTable("child", true)
	child.ForeignKeys = []event.ForeignKey{{Columns: []string{"id"}, Parent: event.TableName{Name: "parent"}, ParentColumns: []string{"id"}}}
	names := []event.TableName{{Name: "child"}, {Name: "parent"}}
	copyRows := func(rows map[*event.Table]string) {
		t.Helper()
		c := listener.Copy{Snapshot: 1, Attached: names}
		for table := range rows {
			c.Tables = append(c.Tables, table)
		}
		h.resumeAt(0)
		_, err := h.BeginCopy(t.Context(), c)
		must(t, err)
		for table, row := range rows {
			must(t, h.ProcessEvents(t.Context(), event.Batch{Events: []event.Event{{Op: event.OpRead, Table: table, After: rowOf(row)}}}))
			must(t, h.FinishTable(t.Context(), table))
		}
		h.resumeAt(0)
		must(t, h.Settle(t.Context()))
		expectRows(t, db, "SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "1")
	}
	copyRows(map[*event.Table]string{plainTable("parent", true, "secret"): "1,a", child: "1"})

	db.Exec(t, "CREATE INDEX theirs ON parent (secret)")
	must(t, h.Forget(t.Context(), names[1:]))
	copyRows(map[*event.Table]string{plainTable("parent", true, "secret"): "1,b"})
	expectRows(t, db, "SELECT *, to_regclass('theirs')::text FROM parent", "1,b,theirs")

	must(t, h.Forget(t.Context(), names[1:]))
	copyRows(map[*event.Table]string{plainTable("parent", true): "1"})
	expectRows(t, db, "SELECT * FROM parent", "1,-")
	expectRows(t, db, "SELECT * FROM child", "1")
}
