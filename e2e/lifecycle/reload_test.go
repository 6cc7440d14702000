package lifecycle_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// load inserts 2, 3, 4 and so on into both tables, a number in each transaction.
type load struct {
	last atomic.Int64
	stop func()
}

func (s *site) startLoad() *load {
	l := &load{}
	ctx, cancel := context.WithCancel(s.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for id := int64(2); connection.Sleep(ctx, 10*time.Millisecond) == nil; id++ {
			s.source.Exec(s, fmt.Sprintf("BEGIN; INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%[1]d); COMMIT", id))
			l.last.Store(id)
		}
	})
	l.stop = func() { cancel(); writing.Wait() }
	s.Cleanup(l.stop)
	return l
}

func (l *load) advance(t testing.TB) {
	from := l.last.Load()
	testdb.Eventually(t, "more writes", func() error {
		if l.last.Load() < from+5 {
			return fmt.Errorf("the load is at %d", l.last.Load())
		}
		return nil
	})
}

// expectWhole requires a listener to have each row of a table once, and its changes in order.
func (s *site) expectWhole(name, table string, last int64) {
	s.Helper()
	next := 1
	for _, l := range s.lines(name) {
		if l.Source.Table != table {
			continue
		}
		if l.After.ID != next {
			s.Fatalf("listener %s got row %d of %s in place of row %d", name, l.After.ID, table, next)
		}
		next++
	}
	if int64(next-1) != last {
		s.Fatalf("listener %s has %d rows of %s, want %d", name, next-1, table, last)
	}
}

func TestReloadsUnderLoadLoseNothingAndLeaveOtherListenersAlone(t *testing.T) {
	engines := testdb.UsualAnd([]testdb.Engine{testdb.Postgres}, testdb.SQLite, testdb.MariaDB, testdb.MySQL)
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { reloadUnderLoad(newSite(t, engine)) })
	}
}

func reloadUnderLoad(s *site) {
	target := testdb.New(s, testdb.SQLite)
	steady, narrow, wide := s.jsonl("steady", "tables: [a]"), dbsync("replica", target, "tables: [a]"), dbsync("replica", target, "tables: [a, b]")
	s.run(steady, narrow)
	s.process.Wait(s)
	load := s.startLoad()
	for _, step := range []struct {
		listeners []string
		says      string
	}{
		{[]string{steady, wide}, "changed listener shop/replica; attached b"},
		{[]string{steady, narrow}, "changed listener shop/replica; detached b"},
		{[]string{steady, wide, s.jsonl("late", "tables: [b]")}, "added listener shop/late"},
		{[]string{steady, narrow}, "took out listener shop/late"},
		{[]string{steady, wide, s.jsonl("late", "tables: [b], batch_size: 3")}, "added listener shop/late"},
		{[]string{steady, wide, s.jsonl("late", "tables: [b], batch_size: 3")}, "nothing has changed"},
	} {
		load.advance(s)
		s.reload(step.listeners...).Expect(s, 0, step.says)
		s.process.Wait(s)
	}
	load.stop()
	s.process.Wait(s)

	testnode.Equal(s, s.source, target, "a", "b")
	s.expectWhole("steady", "a", load.last.Load())
	s.expectWhole("late", "b", load.last.Load())
	for _, l := range s.lines("steady") {
		if l.Duplicate {
			s.Fatalf("the listener that did not change was started anew: %+v", l)
		}
	}
}

func TestABadConfigChangesNothing(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	log, extra := s.jsonl("log", "tables: [a]"), s.jsonl("extra", "tables: [b]")
	s.run(log)
	s.process.Wait(s)
	other := testdb.New(t, testdb.SQLite)
	other.Exec(t, "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY)")
	for config, says := range map[string]string{
		s.config(log, extra) + "]":                                                                                     "sqlsync.yaml",
		s.config(log, extra, "bad: {type: jsonl, params: {paht: x}}"):                                                  `unknown key "paht"`,
		s.config(log, s.jsonl("extra", "tables: [bb]")):                                                                `did you mean "b"`,
		s.config(log, s.jsonl("extra", "tables: [{name: b, where: colour == 1}]")):                                     "colour",
		"  name: other\n  data_dir: elsewhere\n" + s.config(log, extra):                                                "node.data_dir, node.name cannot change",
		strings.Replace(s.config(log, extra), s.source.URL, other.URL, 1):                                              "groups.shop.source now names another database",
		s.config(log, extra) + "  new: {source: 'sqlite:none.db', listeners: {l: {type: jsonl, params: {path: x}}}}\n": "none.db",
	} {
		s.home.Configure(t, config)
		if result := s.command("reload"); result.Code == 0 {
			t.Fatalf("this config was applied:\n%s", config)
		} else {
			testnode.Mentions(t, result.Stderr, says)
		}
		status := s.process.Status(t)
		testnode.Mentions(t, strings.Join(status.Problems, "\n"), "changed nothing", says)
		if len(status.Groups) != 1 || len(status.Groups[0].Listeners) != 1 {
			t.Fatalf("the status is %+v after this config:\n%s", status, config)
		}
	}
	s.reload(log, "bad: {type: nothing}").Expect(t, 2, "unknown listener type")
	s.command("status").Expect(t, 0, "the last reload was refused")
	s.insert("a", 2)
	s.expect("log", "r:a1 c:a2")
	s.expect("extra", "")

	s.reload(log).Expect(t, 0)
	if problems := s.process.Status(t).Problems; len(problems) > 0 {
		t.Errorf("a good reload has left %q", problems)
	}
}

func TestSIGHUPAddsChangesAndRemovesGroups(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	log := s.jsonl("log", "tables: [a]")
	second := fmt.Sprintf("  second:\n    source: %q\n    listeners:\n      %s\n", s.source.URL, s.jsonl("other", "tables: [b]"))
	s.run(log)
	s.process.Wait(s)
	hangUp := func(config string, says string) {
		t.Helper()
		s.home.Configure(t, config)
		s.process.Signal(t, syscall.SIGHUP)
		s.process.WaitLog(t, says)
	}
	hangUp("nonsense", "changed nothing")
	hangUp(s.config(log)+second, "added group second")
	s.expect("other", "r:b1")

	s.settings = "    max_queue_disk: 64MiB\n"
	hangUp(s.config(log), "restarted group shop for its new max_queue_disk")
	s.process.WaitLog(t, "stopped group second")
	s.insert("a", 2)
	s.insert("b", 2)
	s.expect("log", "r:a1 c:a2")
	s.expect("other", "r:b1")

	s.home.Configure(t, s.config(log)+second)
	s.command("reload").Expect(t, 0, "added group second")
	s.expect("other", "r:b1 c:b2")

	// The node goes on while a group that it has given up is torn down.
	teardown := []string{"teardown", s.source.URL, "--group", "second", "--yes"}
	s.home.Command(t, teardown...).Expect(t, 1, "in use")
	s.reload(log).Expect(t, 0)
	s.command("status").Expect(t, 0, "holds group second", "sqlsync teardown")
	s.home.Command(t, teardown...).Expect(t, 0, "deleted")
	if problems := s.process.Status(t).Problems; len(problems) > 0 {
		t.Errorf("the teardown has left %q", problems)
	}
	s.insert("a", 3)
	s.expect("log", "r:a1 c:a2 c:a3")
	s.process.Stop(t)
}

func TestDetachingDiscardsNothingUnasked(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	narrow, wide := s.jsonl("log", "tables: [a]"), s.jsonl("log", "tables: [a, b]")
	triggers := func() string {
		return s.source.Value(t, "SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'b'")
	}
	s.run(narrow)
	s.expect("log", "r:a1")
	s.reload(wide).Expect(t, 0, "attached b")
	s.expect("log", "r:a1 r:b1")

	s.command("listener stop shop/log").Expect(t, 0)
	s.insert("b", 2)
	s.reload(narrow).Expect(t, 1, "undelivered events of table b", "--discard")

	// Nor does a restart with that file discard them.
	s.process.Stop(t)
	s.run(narrow)
	s.command("listener start shop/log").Expect(t, 0)
	s.process.WaitHolding(t, "table b is detached", "--discard")
	s.reload(wide).Expect(t, 0)
	s.expect("log", "r:a1 r:b1 c:b2")

	s.command("listener stop shop/log").Expect(t, 0)
	s.insert("b", 3)
	s.insert("a", 2)
	s.write(narrow)
	s.command("reload --discard").Expect(t, 0, "detached b")
	s.command("listener start shop/log").Expect(t, 0)
	s.expect("log", "r:a1 r:b1 c:b2 c:a2")
	if triggers() != "0" {
		t.Error("the detached table is still captured")
	}

	s.reload(wide).Expect(t, 0)
	s.expect("log", "r:a1 r:b1 c:b2 c:a2 r:b1 r:b2 r:b3")
}

func TestDetachingKeepsTheEventsOfATableThatWasNeverCopiedOrIsGone(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	const options = ", snapshot: never, manual_start: true"
	narrow, wide := s.jsonl("log", "tables: [a]"+options), s.jsonl("log", "tables: [a, b]"+options)
	s.run(wide)
	s.process.Wait(t)
	s.insert("b", 2)
	s.process.WaitListener(s, "log", "to have an event queued", stoppedWith(1))
	s.process.Stop(t)
	s.run(narrow)
	s.command("listener start shop/log").Expect(t, 0)
	s.process.WaitHolding(t, "table b is detached")
	s.reload(wide).Expect(t, 0)
	s.expect("log", "c:b2")

	s.command("listener stop shop/log").Expect(t, 0)
	s.insert("b", 3)
	s.process.WaitListener(s, "log", "to have an event queued", stoppedWith(1))
	s.source.Exec(t, "DROP TABLE b")
	s.process.WaitListener(s, "log", "to have the drop queued", stoppedWith(2))
	s.reload(narrow).Expect(t, 1, "undelivered events of table b")
}

func TestATakenOutListenerOfAPolledSourceMissesNoDelete(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	s.polled = true
	stays, goes := s.jsonl("stays", "tables: [a]"), s.jsonl("goes", "tables: [b]")
	s.run(stays, goes)
	s.expect("goes", "c:b1")
	s.reload(stays).Expect(t, 0)
	s.process.Wait(t)
	s.source.Exec(t, "DELETE FROM b")
	s.reload(stays, goes).Expect(t, 0)
	s.expect("goes", "c:b1 d:b0")

	// Its table may go meanwhile.
	s.reload(stays).Expect(t, 0)
	s.process.Stop(t)
	s.source.Exec(t, "DROP TABLE b")
	s.run(stays)
	s.insert("a", 2)
	s.expect("stays", "c:a1 c:a2")
}

func TestAReloadThatKillsTheOnlyListenerCanBeUndone(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	target, other := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite)
	s.run(dbsync("replica", target, ""))
	s.process.Wait(t)
	s.reload(dbsync("replica", other, "")).Expect(t, 0)
	s.process.WaitListener(s, "replica", "to be given up", func(l testnode.Listener) bool { return l.Connection == "dead" })
	s.insert("a", 2)
	s.reload(dbsync("replica", target, "")).Expect(t, 0)
	s.process.Wait(t)
	testnode.Equal(t, s.source, target, "a", "b")
}
