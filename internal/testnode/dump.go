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
	add := func(row []cell) {
		words := make([]string, len(row))
		for i, c := range row {
			if c.text.Valid {
				words[i] = fmt.Sprintf("%q", verbatim(c))
			}
		}
		lines = append(lines, fmt.Sprint(words))
	}
	testdb.Must(t, withSession(db, func(s session) error {
		table, err := describe(s, name)
		if err != nil {
			return err
		}
		return table.read(add)
	}))
	slices.Sort(lines)
	return lines
}
