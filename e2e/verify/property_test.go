package verify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// Both sides are drawn at random from so few values that near misses abound.
func TestCountsWhatAModelCountsAndRepairsAllOfIt(t *testing.T) {
	inTurn(t, func(p *pair) {
		random, values := testload.Random(p.T), []string{"NULL", "''", "' '", "'a'", "'A'", "'NULL'"}
		var keyed [2]map[int]string
		surplus := map[string]int{}
		for side, db := range []*testdb.Database{p.Source, p.Target} {
			keyed[side] = map[int]string{}
			var withKeys, without []string
			for _, id := range random.Perm(300)[:200] {
				row := values[random.IntN(len(values))] + ", " + values[random.IntN(len(values))]
				keyed[side][id], surplus[row] = row, surplus[row]+1-2*side
				withKeys, without = append(withKeys, fmt.Sprintf("(%d, %s)", id, row)), append(without, "("+row+")")
			}
			db.Exec(p.T, "CREATE TABLE keyed (id bigint PRIMARY KEY, a text, b text); CREATE TABLE keyless (a text, b text);"+
				"INSERT INTO keyed VALUES "+strings.Join(withKeys, ", ")+"; INSERT INTO keyless VALUES "+strings.Join(without, ", "))
		}
		var missing, changed, unmatched int
		for id, row := range keyed[0] {
			if other, there := keyed[1][id]; !there {
				missing++
			} else if other != row {
				changed++
			}
		}
		for _, n := range surplus {
			unmatched += max(n, 0)
		}
		f := p.verify(0, "--repair")
		// The sides have equally many rows, so as many are extra as missing.
		for table, want := range map[string][3]int{"keyed": {missing, missing, changed}, "keyless": {unmatched, unmatched, 0}} {
			if r := f.tables[table]; [3]int{r.Missing, r.Extra, r.Changed} != want || r.Repaired != want[0]+want[1]+want[2] {
				p.Errorf("table %s: got %d missing, %d extra, %d changed and %d repaired, want %v", table, r.Missing, r.Extra, r.Changed, r.Repaired, want)
			}
		}
		testnode.Equal(p.T, p.Source, p.Target)
	}, direction{testdb.Postgres, testdb.MariaDB})
}
