package mysql_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestCatalogPassesOverWhatIsNoVisibleTable(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE USER "+db.Name+" IDENTIFIED BY 'pw'; CREATE TABLE hidden (n int); CREATE VIEW seen AS SELECT 1 AS n; GRANT SELECT ON seen TO "+db.Name)
		names := []event.TableName{{Name: "hidden"}, {Name: "seen"}, {Name: "missing"}, {Schema: "nowhere", Name: "t0"}}
		others := len(names)
		for i := range 4 {
			db.Exec(t, fmt.Sprintf("CREATE TABLE t%d (n int PRIMARY KEY); GRANT SELECT ON t%[1]d TO %s", i, db.Name))
			names = append(names, event.TableName{Name: fmt.Sprint("t", i)})
		}
		conn := connect(t, db.URLAs(db.Name, "pw"))
		for range 10 { // the tables are asked for in any order
			tables := describe(t, conn, names...)
			equal(t, "tables", len(tables), len(names)-others)
			for _, table := range tables {
				equal(t, "key", table.Key, []int{0})
			}
			stamps, err := mysql.Stamps(t.Context(), conn, names)
			testdb.Must(t, err)
			for i, stamp := range stamps {
				equal(t, names[i].Name+" is stamped", stamp.Shape != "" && stamp.Birth != "", i >= others)
			}
		}
	})
}
