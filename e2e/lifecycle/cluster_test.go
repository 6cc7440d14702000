package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestAClusterReloadsAsOneAndItsCommandsOutlastATakeover(t *testing.T) {
	shared := newSite(t, testdb.SQLite)
	shared.settings = "    retention: 1h\n"
	members := map[string]*site{}
	cluster := testnode.NewCluster(t, "x", "y")
	log, late := shared.jsonl("log", "tables: [a]"), shared.jsonl("late", "tables: [b]")
	for _, name := range []string{"x", "y"} {
		s := *shared
		s.home = testnode.New(t)
		s.before = cluster.Member(name)
		s.run(log)
		members[name] = &s
	}
	roles := func() (active, standby *site) {
		g := members["x"].process.WaitRedundant(t)
		return members[g.Active], members[g.Standby]
	}
	awaitProblems := func(s *site, phrase string) {
		t.Helper()
		s.process.WaitStatus(t, fmt.Sprintf("the problems to be %q", phrase), func(status testnode.Status) bool {
			all := strings.Join(status.Problems, "\n")
			return strings.Contains(all, phrase) && (all == "") == (phrase == "")
		})
	}
	active, standby := roles()
	active.expect("log", "r:a1")

	active.write(log, late)
	standby.write(log, "late: {type: nothing}")
	active.command("reload").Expect(t, 2, "unknown listener type", "no member has changed anything")
	awaitProblems(active, "the last reload was refused")
	active.expect("late", "")

	standby.write(log, late)
	standby.command("reload --local").Expect(t, 0, "added listener shop/late")
	awaitProblems(active, "differ")
	active.expect("late", "")
	standby.command("reload").Expect(t, 0, "node x: ", "node y: ", "added listener shop/late")
	awaitProblems(standby, "")
	standby.expect("late", "r:b1")

	// A group's own settings make every member open it again.
	for _, s := range members {
		s.settings += "    max_queue_disk: 256MiB\n"
		s.write(log, late)
	}
	standby.command("reload").Expect(t, 0, "restarted group shop")
	shared.insert("a", 2)
	standby.expect("log", "r:a1 c:a2")

	active, standby = roles()
	for _, line := range []string{"stop shop/log", "stop shop/late", "rewind shop/log --to start", "resync shop/late"} {
		standby.command("listener "+line).Expect(t, 0)
	}
	active.process.Kill()
	standby.process.Wait(t)
	standby.command("listener start shop/log").Expect(t, 0)
	standby.command("listener start shop/late").Expect(t, 0)
	standby.expect("log", "r:a1 c:a2 c:a2")
	standby.expect("late", "r:b1 r:b1")
}
