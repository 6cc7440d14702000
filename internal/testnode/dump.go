package testnode

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Dump returns a table's rows exactly as they are spelled, a line each and sorted, for comparing
// two states of one table. It takes a name as [Diff] does.
func Dump(t testing.TB, db *testdb.Database, name string) (lines []string) {
	t.Helper()
	table, err := describe(db, name)
	must(t, err)
	must(t, table.read(func(row []cell) {
		words := make([]string, len(row))
		for i, c := range row {
			if c.text.Valid {
				words[i] = fmt.Sprintf("%q", verbatim(c))
			}
		}
		lines = append(lines, fmt.Sprint(words))
	}))
	slices.Sort(lines)
	return lines
}
