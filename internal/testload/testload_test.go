package testload

import (
	"errors"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// watched notes a failure instead of failing.
type watched struct {
	testing.TB
	failed chan struct{}
}

func (w watched) Errorf(string, ...any) { close(w.failed) }

func TestTheAuditPassesTransfersAndCatchesADoubledRow(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MariaDB, testdb.SQLite} {
		t.Run(string(engine), func(t *testing.T) {
			db := testdb.New(t, engine)
			bank := NewBank(t, db, 100)
			load, audit := bank.Start(t, 200), bank.Audit(t, db)
			load.Advance(t)
			audit.Advance(t)
			load.Stop(t)
			audit.Stop()

			db.Exec(t, "INSERT INTO pgbench_history SELECT * FROM pgbench_history WHERE delta <> 0 LIMIT 1")
			w := watched{t, make(chan struct{})}
			audit = bank.Audit(w, db)
			testdb.Eventually(t, "a read", func() error {
				if audit.reads.Load() == 0 {
					return errors.New("there was none")
				}
				return nil
			})
			audit.Stop()
			select {
			case <-w.failed:
			default:
				t.Error("the audit passed a doubled row")
			}
		})
	}
}
