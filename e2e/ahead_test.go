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
	primary, replica := p.source, p.source.StartReplica(t)
	p.from = primary.URLWith(replica)
	process := p.follow()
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
	p.must(os.Rename(p.node.DataDir(), saved))
	p.must(os.CopyFS(p.node.DataDir(), os.DirFS(saved)))
	p.must(os.Chmod(p.node.DataDir(), 0o700))
	primary.AwaitReplica(t, replica)
	replica.Server.Stop(t)

	primary.Exec(t, "INSERT INTO kv VALUES (3, 0)")
	primary.Exec(t, "INSERT INTO kv SELECT g, 0 FROM "+series(primary, 4, 1003))
	p.catchUp()
	if !lagged {
		replica.Server.Start(t)
		primary.AwaitReplica(t, replica)
	}
	primary.Server.Crash(t)
	if lagged {
		replica.Server.Start(t)
	}
	replica.Promote(t)
	p.source = replica
	p.must(os.RemoveAll(p.node.DataDir()))
	p.must(os.Rename(saved, p.node.DataDir()))
	return p
}

func onFailoverEngines(t *testing.T, test func(*testing.T, testdb.Engine)) {
	t.Parallel()
	all := engines{pg, ma}
	if testdb.Full() {
		all = append(all, my)
	}
	for _, engine := range all {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func TestTargetAheadOfItsQueueStopsIfTheSourceLostWhatItHas(t *testing.T) {
	onFailoverEngines(t, func(t *testing.T, engine testdb.Engine) {
		p := aheadOfItsQueue(t, engine, true)
		refused := func() {
			t.Helper()
			p.once().Expect(t, 1, "changes that the source has lost", "promoted while it lagged", "sqlsync teardown")
			p.expect("SELECT count(*), max(id) FROM kv", "1003,1003")
		}
		refused() // while the new history is the shorter
		p.source.Exec(t, "INSERT INTO kv VALUES (2000, 0)")
		p.source.Exec(t, "INSERT INTO kv SELECT g, 0 FROM "+series(p.source, 2001, 9000))
		p.source.Exec(t, "INSERT INTO kv VALUES (9001, 0)")
		refused() // as the queue passes the target
		refused() // and once it has
		p.startOver()
	})
}

func TestTargetAheadOfItsQueueGoesOnIfTheSourceKeptWhatItHas(t *testing.T) {
	onFailoverEngines(t, func(t *testing.T, engine testdb.Engine) {
		p := aheadOfItsQueue(t, engine, false)
		process := p.follow()
		p.apply(process, "INSERT INTO kv VALUES (2000, 0)")
		p.expectNoConflicts(process)
		if log := process.Log(); strings.Contains(log, "holds") || strings.Contains(log, "copied") {
			t.Errorf("the listener did not simply go on:\n%s", log)
		}
	})
}
