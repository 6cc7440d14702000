package poll_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// columns gives, for each engine, a key whose order differs from that of its bytes, and other types.
func columns(engine testdb.Engine) (setup, key, others, values string) {
	switch {
	case engine.IsPostgres():
		return "CREATE TYPE size AS ENUM ('small', 'large');", "size size, name text",
			"f real, d numeric(8,3), b bytea, at timestamptz, j jsonb, twice int GENERATED ALWAYS AS (n * 2) STORED",
			`0.1, 1.5, '\x00ff', '2026-01-01 10:00:00.5+02', '{"a": [1]}', DEFAULT`
	case engine.IsMySQL():
		return "", "size enum('small', 'large'), name varchar(20)", "f float, d decimal(8,3), b blob, at timestamp(3) NULL, j json, bits bit(3), u bigint unsigned",
			`0.1, 1.5, x'00ff', '2026-01-01 10:00:00.5', '{"a": [1]}', 5, 18446744073709551615`
	}
	return "", "size TEXT NOT NULL, name TEXT NOT NULL COLLATE NOCASE", "f REAL, d NUMERIC, b BLOB, at DATETIME, j", `0.1, 1.5, x'00ff', '2026-01-01T10:00:00.5', '{"a": [1]}'`
}

func TestTablesViewsAndQueriesArriveExactly(t *testing.T) {
	onEngines(t, func(t *testing.T, source *testdb.Database) {
		setup, key, others, values := columns(source.Engine)
		const query = "SELECT name, n, f, d, b, at FROM goods WHERE n % 7 > 0"
		source.Exec(t, fmt.Sprintf("%s CREATE TABLE goods (n int, %s, %s, PRIMARY KEY (size, name)); CREATE VIEW shown AS SELECT n, size, name, f, at FROM goods", setup, key, others))
		fill(t, source, "goods", 1100, func(n int) string {
			return fmt.Sprintf("%d, '%s', '%c''%d', %s", n, []string{"small", "small", "large"}[n%3], "aB"[n%2], n, values)
		})
		target, node := testdb.New(t, source.Engine), testnode.New(t)
		config := group(readOnly(t, source), fmt.Sprintf("tables: {shown: {key: n}, asked: {key: name, query: %q}}", query+" -- a comment;"), replica("replica", target))
		compare := func() {
			t.Helper()
			once(t, node, config).Expect(t, 0)
			testnode.Equal(t, source, target, "goods")
			for view, rows := range map[string]string{"shown": "SELECT * FROM shown", "asked": query} {
				if want, got := source.Rows(t, rows+" ORDER BY n"), target.Rows(t, "SELECT * FROM "+view+" ORDER BY n"); fmt.Sprint(want) != fmt.Sprint(got) {
					t.Errorf("%s has %d rows from %v on, want %d from %v on", view, len(got), got[:min(len(got), 1)], len(want), want[0])
				}
			}
		}
		compare()
		source.Exec(t, "UPDATE goods SET name = upper(name) WHERE n = 2; UPDATE goods SET f = 2.5 WHERE n = 3; DELETE FROM goods WHERE n > 1090")
		compare()
	}, testdb.Postgres, testdb.MariaDB)
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	source, target := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite)
	source.Exec(t, `CREATE TABLE items (id INTEGER PRIMARY KEY, n INT, m INT); INSERT INTO items VALUES (1, 1, 1), (2, 1, NULL);
		CREATE TABLE heap (n INT)`)
	for _, c := range []struct {
		params, table string
		code          int
		want          string
	}{
		{"intervall: 1s", "items", 2, `did you mean "interval"`},
		{"query: SELECT 1", "items", 2, "has no key"},
		{"", "itemz", 2, `did you mean "items"`},
		{"", "heap", 1, "tables: {heap: {key: [id]}}"},
		{"cursor_column: updated", "items", 1, "its columns are id, n, m"},
		{"key: n, query: SELECT n FROM items", "items", 1, `two rows with the key (n="1")`},
		{"key: m, query: SELECT m FROM items", "items", 1, `no value in its key column "m"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			target.Exec(t, "DROP TABLE IF EXISTS items")
			once(t, testnode.New(t), group(source.URL, c.params, replica("replica", target, "tables: "+c.table))).Expect(t, c.code, c.want)
		})
	}
}
