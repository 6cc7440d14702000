package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// aheadOfItsQueue returns a pair whose source has just failed over, and whose target has rows
// 3 to 1003, which its data directory, restored from a copy, never saw. A replica that lagged lacks them too.
func aheadOfItsQueue(t *testing.T, engine testdb.Engine, lagged bool) *pair {
	p := onOwnServer(t, engine, nil)
	primary, replica := p.Source, p.Source.StartReplica(t)
	p.From = primary.URLWith(replica)
	process := p.Follow()
	if engine == pg {
		testdb.Eventually(t, "the standby has the slot", func() error {
			primary.Exec(t, "SELECT pg_log_standby_snapshot()")
			process.Wait(t)
			if replica.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") != "1" {
				return errors.New("it has none that lasts")
			}
			return nil
		})
		// With no database to connect to, it still replicates after a restart, but leaves its slot where it is.
		replica.Exec(t, "ALTER SYSTEM SET primary_conninfo = '"+strings.ReplaceAll(replica.Value(t, "SHOW primary_conninfo"), "'", "''")+" dbname=none'")
	}
	process.Stop(t)
	saved := t.TempDir() + "/saved"
	testdb.Must(p, os.Rename(p.Node.DataDir(), saved))
	testdb.Must(p, os.CopyFS(p.Node.DataDir(), os.DirFS(saved)))
	testdb.Must(p, os.Chmod(p.Node.DataDir(), 0o700))
	primary.AwaitReplica(t, replica)
	replica.Server.Stop(t)

	primary.Exec(t, "INSERT INTO kv VALUES (3, 0)")
	primary.Exec(t, "INSERT INTO kv SELECT g, 0 FROM "+primary.Series(4, 1003))
	p.CatchUp()
	if !lagged {
		replica.Server.Start(t)
		primary.AwaitReplica(t, replica)
	}
	primary.Server.Crash(t)
	if lagged {
		replica.Server.Start(t)
	}
	replica.Promote(t)
	p.Source = replica
	testdb.Must(p, os.RemoveAll(p.Node.DataDir()))
	testdb.Must(p, os.Rename(saved, p.Node.DataDir()))
	return p
}

var failoverEngines = testdb.UsualAnd(engines{pg, ma}, my)

func TestTargetAheadOfItsQueueStopsIfTheSourceLostWhatItHas(t *testing.T) {
	testdb.OnEngines(t, failoverEngines, func(t *testing.T, engine testdb.Engine) {
		p := aheadOfItsQueue(t, engine, true)
		refused := func() {
			t.Helper()
			p.Once().Expect(t, 1, "changes that the source has lost", "promoted while it lagged", "sqlsync teardown")
			p.Expect("SELECT count(*), max(id) FROM kv", "1003,1003")
		}
		refused() // while the new history is the shorter
		p.Source.Exec(t, "INSERT INTO kv VALUES (2000, 0)")
		p.Source.Exec(t, "INSERT INTO kv SELECT g, 0 FROM "+p.Source.Series(2001, 9000))
		p.Source.Exec(t, "INSERT INTO kv VALUES (9001, 0)")
		refused() // as the queue passes the target
		refused() // and once it has
		p.startOver()
	})
}

func TestTargetAheadOfItsQueueGoesOnIfTheSourceKeptWhatItHas(t *testing.T) {
	testdb.OnEngines(t, failoverEngines, func(t *testing.T, engine testdb.Engine) {
		p := aheadOfItsQueue(t, engine, false)
		process := p.Follow()
		p.Change("INSERT INTO kv VALUES (2000, 0)")
		p.expectNoConflicts(process)
		if log := process.Log(); strings.Contains(log, "holds") || strings.Contains(log, "copied") {
			t.Errorf("the listener did not simply go on:\n%s", log)
		}
	})
}
