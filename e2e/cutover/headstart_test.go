package cutover

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestTheWayBackHoldsAtANewTableWithRows(t *testing.T) {
	t.Parallel()
	a, b := testdb.New(t, lite), testdb.New(t, lite)
	a.Exec(t, tables)
	forth, back := start(t, a, b), start(t, b, a, "--no-copy")
	b.Exec(t, "BEGIN; CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1); COMMIT")
	back.WaitHolding(t, "table late is new", "resync")
	back.node.Command(t, "listener", "resync", "default/target", "--tables", "late", "--addr", back.Addr(t)).Expect(t, 0)
	back.Wait(t)
	settle(t, back, forth)
	a.Expect(t, "SELECT id FROM late", "1")
}
