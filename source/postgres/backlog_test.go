package postgres

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

func TestGivingUpFreesTheLogAndBreaksEveryTable(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createKV)
		r.expect()
		r.stop()
		behind := r.written
		db.Exec(t, "INSERT INTO kv SELECT generate_series(1, 2000), 0")
		backlog, err := r.Backlog(t.Context())
		must(t, err)
		same(t, backlog > 100_000, true)
		must(t, r.GiveUpBacklog(t.Context()))
		same(t, db.Value(t, "SELECT "+r.slotHas("count(*)")), "0")

		// The second time stands for a node whose queue never got past the gap.
		for _, insert := range []string{"INSERT INTO kv VALUES (0, 0)", "DELETE FROM kv; INSERT INTO kv VALUES (0, 0)"} {
			r.written, r.captured = behind, nil
			db.Exec(t, insert)
			r.start()
			r.run("UPDATE kv SET v = 1 WHERE id = 0", "s kv ("+source.GivenUp+")", "u kv (0,1)")
			same(t, r.captured[len(r.captured)-2:], []string{"", "kv"})
			r.stop()
		}
		db.Exec(t, "UPDATE kv SET v = 2")
		r.start()
		r.expect("u kv (0,2)")
	})
}
