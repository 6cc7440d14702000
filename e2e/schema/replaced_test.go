package schema

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestOnlyATableWithOtherRowsLeavesTheOldOnes(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{pg, li}, {li, pg}}, direction{pg, ma}, direction{ma, li}), func(p *pair) {
		p.Source.Exec(p, kvRows+"INSERT INTO kv VALUES (3, 30)")
		p.Follow("--tables", "kv")
		swap := "BEGIN; DROP TABLE kv; ALTER TABLE next RENAME TO kv; COMMIT"
		if p.Source.Engine.IsMySQL() {
			swap = "RENAME TABLE kv TO old, next TO kv; DROP TABLE old"
		}
		p.Change("CREATE TABLE next (id int PRIMARY KEY, v int, w int); INSERT INTO next SELECT id, v, 0 FROM kv WHERE id > 1; "+swap, "kv")
		p.expectTables("kv")

		p.Change("BEGIN; DROP TABLE kv; CREATE TABLE kv (id int PRIMARY KEY, v int, w int); INSERT INTO kv VALUES (2, 0, 0), (3, 0, 0); COMMIT", "kv")
		p.expectTables("kv kv_dropped_1")
		p.Expect("SELECT id, v FROM kv_dropped_1 ORDER BY id", "2,20 3,30")
	})
}
