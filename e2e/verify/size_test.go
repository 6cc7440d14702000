package verify

import (
	"fmt"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// fill makes a table whose rows are the same on every engine. Its keys are 100, 200 and so on, and
// on PostgreSQL its pages are nearly empty, so that even a small one is read in several ranges.
func fill(t *testing.T, db *testdb.Database, table, key string, rows int) {
	create := fmt.Sprintf("CREATE TABLE %s (id bigint %s, n integer, s varchar(20))", table, key)
	insert := "; INSERT INTO " + table + " SELECT i * 100, i % 1000, concat('row ', i) FROM "
	switch {
	case db.Engine.IsPostgres() && !testdb.Full():
		create += " WITH (fillfactor = 10)"
		fallthrough
	case db.Engine.IsPostgres():
		db.Exec(t, create+insert+fmt.Sprintf("generate_series(1::bigint, %d) i", rows))
	case db.Engine == testdb.SQLite:
		db.Exec(t, create+insert+fmt.Sprintf("(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) SELECT i FROM s)", rows))
	default:
		const step = 10_000
		db.Exec(t, create+`; CREATE TABLE IF NOT EXISTS numbers (j integer PRIMARY KEY); INSERT IGNORE INTO numbers
			WITH RECURSIVE s(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM s WHERE k < 99) SELECT a.k * 100 + b.k + 1 FROM s a, s b`)
		for done := 0; done < rows; done += step {
			db.Exec(t, "SET sql_log_bin = 0"+insert+fmt.Sprintf("(SELECT %d + j AS i FROM numbers) s", done))
		}
	}
}

func TestFindsOneChangedByteOneMissingAndOneExtraRowAmongMany(t *testing.T) {
	rows := testdb.UsualOr(20_000, 10_000_000)
	keyed := testdb.UsualOr([]direction{{testdb.Postgres, testdb.Postgres}, {testdb.SQLite, testdb.MariaDB}}, testnode.EveryDirection())
	changed, missing := rows/3, rows-1

	// Each engine gets one source and one spoiled target, which all its directions share.
	sources, targets := map[testdb.Engine]*testdb.Database{}, map[testdb.Engine]*testdb.Database{}
	var loading sync.WaitGroup
	load := func(dbs map[testdb.Engine]*testdb.Database, engine testdb.Engine, spoil bool) {
		if dbs[engine] != nil {
			return
		}
		db, tables := testdb.New(t, engine), map[string]string{"keyed": "PRIMARY KEY"}
		if dbs[engine] = db; engine == testdb.Postgres {
			tables["keyless"] = ""
		}
		loading.Go(func() {
			t.Run("load "+string(engine), func(t *testing.T) {
				for table, key := range tables {
					if fill(t, db, table, key, rows); spoil {
						db.Exec(t, fmt.Sprintf("UPDATE %s SET s = 'roW %d' WHERE id = %[2]d00; DELETE FROM %[1]s WHERE id = %[3]d00; INSERT INTO %[1]s VALUES (7, 7, 'row 7')",
							table, changed, missing))
					}
				}
			})
		})
	}
	for _, d := range keyed {
		load(sources, d.From(), false)
		load(targets, d.To(), true)
	}
	loading.Wait()

	compare := func(t *testing.T, d direction, table string) findings {
		f := (&pair{testnode.PairOf(t, sources[d.From()], targets[d.To()])}).verify(1, "--tables", table)
		if got := f.tables[table]; got.SourceRows != rows || got.TargetRows != rows {
			t.Errorf("verify read %d and %d rows, want %d", got.SourceRows, got.TargetRows, rows)
		}
		return f
	}
	for _, d := range keyed {
		t.Run(d.String(), func(t *testing.T) {
			compare(t, d, "keyed").expect("keyed", "differs",
				fmt.Sprintf(`changed {"id":%d00} s`, changed), fmt.Sprintf(`missing {"id":%d00}`, missing), `extra {"id":7}`)
		})
	}
	t.Run("without a key", func(t *testing.T) {
		row := func(kind, word string, i int) string {
			return fmt.Sprintf(`%s {"id":%d00,"n":%d,"s":"%s %[2]d"}`, kind, i, i%1000, word)
		}
		compare(t, direction{testdb.Postgres, testdb.Postgres}, "keyless").expect("keyless", "differs",
			row("missing", "row", changed), row("extra", "roW", changed), row("missing", "row", missing), `extra {"id":7,"n":7,"s":"row 7"}`)
	})
}
