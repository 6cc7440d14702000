package builtins_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// sink is where one listener's events go.
type sink interface {
	params() string
	// received returns all that has arrived, in order.
	received() []envelope
	// fail makes the sink refuse, and stall keeps it from answering, until mend.
	fail()
	stall()
	mend()
}

// shop is a source whose rows have the ids from one up, and a node that sends them to sinks.
type shop struct {
	t       *testing.T
	db      *testdb.Database
	node    *testnode.Node
	process *testnode.Process
	config  string
	sinks   map[string]sink
	rows    int
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, db: testdb.New(t, testdb.SQLite), node: testnode.New(t), sinks: map[string]sink{}}
	s.db.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY, pad TEXT)")
	s.config = fmt.Sprintf("groups:\n  shop:\n    source: %s\n    listeners:\n", s.db.URL)
	return s
}

func (s *shop) attach(kind string, to sink) {
	s.sinks[kind] = to
	s.config += fmt.Sprintf("      %s: {type: %[1]s, params: %s}\n", kind, to.params())
}

func (s *shop) start() { s.process = s.node.Run(s.t, s.config) }

// commit adds rows in one transaction.
func (s *shop) commit(rows int, pad string) {
	s.db.Exec(s.t, fmt.Sprintf("WITH n(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO items SELECT i, '%s' FROM n", s.rows+1, s.rows+rows, pad))
	s.rows += rows
}

func (s *shop) awaitHold(name string, phrases ...string) {
	s.t.Helper()
	s.process.WaitListener(s.t, name, fmt.Sprintf("to hold its events and say %q", phrases), func(l testnode.Listener) bool {
		return l.State == "holding" && l.Connection == "polling" && l.QueuedEvents > 0 &&
			!slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(l.Error, phrase) })
	})
}

// requireAll checks that every sink has every row, in order, with any repeat flagged.
func (s *shop) requireAll() {
	s.t.Helper()
	s.process.Wait(s.t)
	for name, sink := range s.sinks {
		s.process.WaitListener(s.t, name, "to run", func(l testnode.Listener) bool { return l.State == "running" && l.Connection == "alive" })
		var firsts []envelope
		seen := map[string]bool{}
		for _, e := range sink.received() {
			switch {
			case !seen[e.ID]:
				seen[e.ID], firsts = true, append(firsts, e)
			case !e.Repeat || name == "nats":
				s.t.Fatalf("%s got %+v twice", name, e)
			}
			if e.Source.DB == "" || e.Source.Table != "items" {
				s.t.Fatalf("%s got %+v", name, e)
			}
		}
		s.t.Logf("%s has %d rows", name, len(firsts))
		requireIDs(s.t, firsts, 1, s.rows)
	}
}

func TestEveryBuiltInOutlastsOutageSlownessRestartAndAHugeTransaction(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.attach("jsonl", newFileSink(t))
	s.attach("webhook", newEndpoint(t))
	s.attach("exec", newChildSink(t, "60s"))
	s.attach("nats", newNATSSink(t))
	s.attach("kafka", newKafkaSink(t, 1))
	s.commit(20, "copied")
	s.start()
	s.requireAll()

	t.Log("an outage")
	for _, sink := range s.sinks {
		sink.fail()
	}
	s.commit(10, "")
	for name, sink := range s.sinks {
		s.awaitHold(name)
		sink.mend()
	}
	s.requireAll()

	for name, slow := range s.sinks {
		t.Log("slowness of", name)
		slow.stall()
		s.commit(5, "")
		for other, sink := range s.sinks {
			if other != name {
				testdb.Eventually(t, other+" to go on while "+name+" is stuck", func() error { return hasRow(sink, s.rows) })
			}
		}
		s.process.WaitListener(s.t, name, "to have a backlog", func(l testnode.Listener) bool { return l.QueuedEvents > 0 })
		slow.mend()
		s.requireAll()
	}

	t.Log("a kill amid deliveries, and a restart")
	for range 20 {
		s.commit(5, "")
	}
	s.process.Kill()
	s.commit(5, "")
	s.start()
	s.requireAll()

	t.Log("a transaction larger than a batch")
	if testdb.Full() {
		s.commit(12_000, bulk)
	}
	s.commit(600, bulk)
	s.requireAll()
	s.process.Stop(t)
}

func hasRow(in sink, id int) error {
	if !slices.ContainsFunc(in.received(), func(e envelope) bool { return e.After.ID == id }) {
		return fmt.Errorf("row %d has not arrived", id)
	}
	return nil
}

func TestTheStatusNamesABadChildOrEndpointAndTheEventsStayQueued(t *testing.T) {
	t.Parallel()
	s, child, hook := newShop(t), newChildSink(t, "2s"), newEndpoint(t)
	s.attach("exec", child)
	s.attach("webhook", hook)
	s.start()
	s.process.Wait(t)

	child.fail()
	hook.answer(func(*request) reply { return reply{http.StatusTemporaryRedirect, "Location", "/moved"} })
	s.commit(3, "")
	s.awaitHold("exec", "exited", "exit status 1", "told to exit")
	s.awaitHold("webhook", "307", "redirect")

	child.stall()
	child.set("exit", false)
	hook.answer(func(*request) reply { return reply{status: http.StatusGone} })
	s.awaitHold("exec", "hangs", "2s")
	s.awaitHold("webhook", "410 Gone")
	testnode.Mentions(t, s.process.Command(t, "status").Stdout, "410 Gone")

	child.mend()
	hook.answer(nil)
	s.requireAll()
}
