// Package crash_test breaks sqlsync and its databases while money moves, and checks that the
// replica never loses, doubles or half shows a transaction.
package crash_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

type size struct{ accounts, perSecond, killsInCopy, killsInStream int }

func chosenSize() size {
	if testdb.Full() {
		return size{accounts: 100_000, perSecond: 200, killsInCopy: 9, killsInStream: 40}
	}
	return size{accounts: 5_000, perSecond: 30, killsInCopy: 3, killsInStream: 4}
}

func TestKillsAndOutagesLoseAndDoubleNothing(t *testing.T) {
	// A scenario mostly waits, so more of them run at once than t.Parallel would allow.
	var running sync.WaitGroup
	room := make(chan struct{}, 4)
	for _, d := range testdb.UsualAnd([]testnode.Direction{
		{testdb.MySQL, testdb.MySQL}, {testdb.MariaDB, testdb.MariaDB}, {testdb.Postgres, testdb.Postgres},
		{testdb.SQLite, testdb.Postgres}, {testdb.Postgres, testdb.SQLite}, {testdb.SQLite, testdb.SQLite},
	}, testnode.Direction{testdb.Postgres, testdb.MySQL}, testnode.Direction{testdb.MariaDB, testdb.Postgres}) {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			t.Run(d.String(), func(t *testing.T) { survive(t, d.From(), d.To()) })
		})
	}
	running.Wait()
}

// scenario is one sync between two databases that can be broken.
type scenario struct {
	*testing.T
	random         *rand.Rand
	source, target *side
	node           *testnode.Node
	process        *testnode.Process
	load           *testload.Load
	audit          *testload.Audit
}

func survive(t *testing.T, from, to testdb.Engine) {
	size := chosenSize()
	s := &scenario{T: t, random: testload.Random(t), source: newSide(t, "source", from), target: newSide(t, "target", to), node: testnode.New(t)}
	bank := testload.NewBank(t, s.source.Database, size.accounts)
	s.load = bank.Start(t, size.perSecond)
	s.load.Advance(t)

	s.killDuringCopy(size.killsInCopy)
	// One more kill comes as the tables, copied at different moments, are brought to one position.
	s.start()
	s.poll("the end of the copy", func() bool { return copied.MatchString(s.process.Log()) })
	s.process.Kill()
	s.start()
	s.process.Wait(t)
	s.audit = bank.Audit(t, s.target.Database)

	faults := slices.Concat(s.outages(s.source), s.outages(s.target))
	for range size.killsInStream / 2 {
		faults = append(faults, fault{"two kills", s.killTwice})
	}
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, f := range faults {
		began := time.Now()
		t.Log(f.name)
		f.strike()
		s.load.Advance(t)
		s.process.Wait(t)
		s.audit.Advance(t)
		t.Logf("recovered after %s", time.Since(began).Round(time.Millisecond))
	}

	s.load.Stop(t)
	s.process.Wait(t)
	t.Logf("the balances agreed at %d reads, over %s transfers", s.audit.Stop(), s.source.Value(t, "SELECT count(*) FROM pgbench_history"))
	testnode.Equal(t, s.source.Database, s.target.Database)
	s.process.Stop(t)
}

var (
	copied = regexp.MustCompile(`\bcopied\b.* tables=`)
	drift  = regexp.MustCompile(`.*missing or already there.*`)
)

// start runs sqlsync anew. A change that is applied twice or out of turn shows as drift in its log.
func (s *scenario) start() {
	process := s.node.Sync(s.T, s.source.url, s.target.url)
	s.process = process
	s.Cleanup(func() {
		if line := drift.FindString(process.Log()); line != "" {
			s.Errorf("sqlsync found the target out of step: %s", line)
		}
	})
}

// killDuringCopy counts only kills of a process that had loaded rows and had not ended its copy.
func (s *scenario) killDuringCopy(kills int) {
	for misses := 0; kills > 0; {
		s.start()
		s.poll("copied rows", func() bool { return s.process.Status(s.T).Listener().Copy.Rows > 0 })
		s.pause(40 * time.Millisecond >> misses)
		s.process.Kill()
		if !copied.MatchString(s.process.Log()) {
			kills--
		} else if misses++; misses > 30 {
			s.Fatalf("the copy ended before the kill %d times", misses)
		}
		// A table that is dropped on the target is copied again, so the next process has work. The
		// others keep their older snapshots.
		tables := []string{"pgbench_history", "pgbench_tellers", "pgbench_branches"}
		s.target.Exec(s.T, "DROP TABLE IF EXISTS "+tables[s.random.IntN(len(tables))])
		if kills > 0 && s.targetHasAllAccounts() {
			s.target.Exec(s.T, "DROP TABLE pgbench_accounts")
		}
	}
}

// targetHasAllAccounts allows for a kill before the table was made again: a copy that goes on shows rows at once.
func (s *scenario) targetHasAllAccounts() bool {
	const count = "SELECT count(*) FROM pgbench_accounts"
	tables, err := testnode.Tables(s.target.Database)
	testdb.Must(s.T, err)
	return slices.Contains(tables, "pgbench_accounts") && s.target.Value(s.T, count) == s.source.Value(s.T, count)
}

// killTwice strikes a process that follows, and then its successor as it starts or catches up.
func (s *scenario) killTwice() {
	for range 2 {
		s.pause(time.Second)
		if s.process.Exited() {
			s.Fatal("sqlsync ended by itself")
		}
		s.process.Kill()
		s.start()
	}
}

// pause lets a random time pass, so that faults strike at any point of the work.
func (s *scenario) pause(most time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(most) + 1)))
}

// poll is quicker to notice than testdb.Eventually, whose pauses would outlast a small copy.
func (s *scenario) poll(what string, reached func() bool) {
	s.Helper()
	for deadline := time.Now().Add(90 * time.Second); !reached(); time.Sleep(3 * time.Millisecond) {
		if s.process.Exited() || time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}
