package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// A sequence counts the rows that the target writes, also those that are rolled back.
func TestSwapsInABacklogDoNotHaveItWrittenAgainAndAgain(t *testing.T) {
	p := testnode.NewPair(t, pg, pg)
	p.Source.Exec(p, "CREATE TABLE seat (id int PRIMARY KEY, place int UNIQUE, price int); INSERT INTO seat SELECT g, g, 0 FROM generate_series(1, 4000) g")
	p.CatchUp()
	p.Target.Exec(p, "CREATE SEQUENCE writes; ALTER TABLE seat ADD CHECK (nextval('writes') > 0) NOT VALID")
	var backlog strings.Builder
	for id := 3990; id < 4000; id += 2 {
		fmt.Fprintf(&backlog, `UPDATE seat SET price = 1 WHERE id %% 10 IN (%d %% 10, %d %% 10); UPDATE seat SET place = 0 WHERE id = %[2]d;
			UPDATE seat SET place = %[2]d WHERE id = %[1]d; UPDATE seat SET place = %[1]d WHERE id = %[2]d;`, id, id+1)
	}
	p.Source.Exec(p, backlog.String())
	p.CatchUp()
	p.Equal("seat")
	p.Expect("SELECT (last_value BETWEEN 4000 AND 8100)::text FROM writes", "true")
}
