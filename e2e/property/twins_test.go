package property_test

import (
	"fmt"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// twins are two values of a type that its engine takes for equal, although they differ.
type twins struct{ declaration, first, second string }

var (
	postgresTwins = []twins{{"numeric", "1.0", "1.00"}, {"float8", "'0'", "'-0'"}, {"interval", "'1 day'", "'24 hours'"},
		{"jsonb", "'[1]'", "'[1.0]'"}, {"box", "'(2,2),(0,0)'", "'(4,1),(0,0)'"}, {"numeric[]", "'{1.0}'", "'{1}'"}}
	mysqlTwins = []twins{{"varchar(9) COLLATE utf8mb4_general_ci", "'e'", "'É'"}, {"varchar(9) COLLATE utf8mb4_bin", "'a'", "'a '"},
		{"json", "'1'", "'1.0'"}, {"json", `'{"a": [2.0]}'`, `'{"a": [2]}'`}}
	sqliteTwins = []twins{{"", "1", "1.0"}, {"TEXT COLLATE NOCASE", "'a'", "'A'"}, {"TEXT COLLATE RTRIM", "'a'", "'a '"}}
)

func TestValuesThatCompareEqualAreToldApart(t *testing.T) {
	for _, engine := range testdb.Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			source, target, node := testdb.New(t, engine), testdb.New(t, engine), testnode.New(t)
			spelling := byFamily(engine, "v::text", "CAST(v AS BINARY)", "quote(v) COLLATE BINARY")
			var before, after string
			for i, pair := range byFamily(engine, postgresTwins, mysqlTwins, sqliteTwins) {
				// One row and many are written by different statements.
				for _, rows := range []int{1, 40} {
					name := fmt.Sprintf("keyed%d_%d", i, rows)
					before += fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s);", name, pair.declaration)
					for id := range rows {
						before += fmt.Sprintf("INSERT INTO %s VALUES (%d, %s);", name, id, pair.first)
					}
					// MySQL itself would skip the direct update. Folded, these two become it.
					after += fmt.Sprintf("UPDATE %[1]s SET v = NULL; UPDATE %[1]s SET v = %[2]s;", name, pair.second)
				}
				before += fmt.Sprintf("CREATE TABLE keyless%[1]d (v %[2]s); INSERT INTO keyless%[1]d VALUES (%[3]s), (%[4]s), (%[3]s);",
					i, pair.declaration, pair.first, pair.second)
				after += fmt.Sprintf("DELETE FROM keyless%[1]d WHERE %[2]s = (SELECT %[2]s FROM keyed%[1]d_1);", i, spelling)
			}
			for _, statements := range []string{before, after} {
				source.Exec(t, "BEGIN;"+statements+"COMMIT")
				requireQuietLog(t, node.Once(t, source.URL, target.URL).Expect(t, 0).Stderr)
				testnode.Equal(t, source, target)
			}
			if left := target.Value(t, "SELECT count(*) FROM keyless0"); left != "2" {
				t.Errorf("%s of three rows are left, want 2", left)
			}
		})
	}
}
