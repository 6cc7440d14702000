package builtins_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

type natsSink struct {
	proxied
	t      *testing.T
	server *testdb.NATS
	down   bool
	js     jetstream.JetStream
	// subjects and events are what has been read of the stream.
	subjects []string
	events   []envelope
}

func newNATSSink(t *testing.T) *natsSink {
	n := &natsSink{t: t, server: testdb.StartNATS(t)}
	n.Proxy = testdb.NewProxy(t, n.server.Addr)
	n.connect()
	return n
}

func (n *natsSink) connect() {
	conn, err := nats.Connect(n.server.URL, nats.NoReconnect(), nats.Timeout(time.Minute))
	testdb.Must(n.t, err)
	n.t.Cleanup(conn.Close)
	n.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	testdb.Must(n.t, err)
}

func (n *natsSink) params() string { return n.paramsWith("") }

func (n *natsSink) paramsWith(more string) string {
	return fmt.Sprintf("{url: %q%s}", strings.Replace(n.server.URL, n.server.Addr, n.Addr, 1), more)
}

func (n *natsSink) fail() {
	n.server.Crash()
	n.down = true
}

func (n *natsSink) mend() {
	if n.Restore(); n.down {
		testdb.Must(n.t, n.server.Start())
		n.connect()
		n.down = false
	}
}

func (n *natsSink) received() []envelope {
	stream, err := n.js.Stream(n.t.Context(), "SQLSYNC")
	testdb.Must(n.t, err)
	missing := int(stream.CachedInfo().State.LastSeq) - len(n.events)
	if missing == 0 {
		return n.events
	}
	consumer, err := stream.OrderedConsumer(n.t.Context(), jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(len(n.events) + 1),
	})
	testdb.Must(n.t, err)
	messages, err := consumer.Messages()
	testdb.Must(n.t, err)
	defer messages.Stop()
	for range missing {
		m, err := messages.Next()
		testdb.Must(n.t, err)
		n.subjects, n.events = append(n.subjects, m.Subject()), append(n.events, parse[envelope](n.t, m.Data()))
	}
	return n.events
}

func (n *natsSink) configure(config jetstream.StreamConfig) {
	config.Name, config.Subjects = "SQLSYNC", []string{"sqlsync.>"}
	_, err := n.js.CreateOrUpdateStream(n.t.Context(), config)
	testdb.Must(n.t, err)
}

func TestNoMessageOvertakesOneThatNATSRefused(t *testing.T) {
	t.Parallel()
	n := newNATSSink(t)
	l := open(t, t.TempDir(), "nats", n.params())
	events := slices.Concat(inserts(1, 5, 0), inserts(6, 6, 8000), inserts(7, 10, 0))

	n.configure(jetstream.StreamConfig{MaxMsgSize: 4000})
	err := l.send(events...)
	if fails(t, err, events[5].ID(), "max_msg_size"); !listener.IsBadData(err) {
		t.Errorf("%v is no data error", err)
	}
	n.configure(jetstream.StreamConfig{MaxBytes: 8000, Discard: jetstream.DiscardNew})
	err = l.send(events...)
	if fails(t, err, "maximum bytes"); listener.IsBadData(err) {
		t.Errorf("%v is a data error", err)
	}
	requireIDs(t, n.received(), 1, 5)

	n.configure(jetstream.StreamConfig{})
	testdb.Must(t, l.send(events...))
	requireIDs(t, n.received(), 1, 10)
	fails(t, l.send(inserts(11, 11, 1<<20)...), "max_payload")
}

func TestWhatIsSentAgainAfterABrokenChainIsFlagged(t *testing.T) {
	t.Parallel()
	n, dir := newNATSSink(t), t.TempDir()
	testdb.Must(t, open(t, dir, "nats", n.params()).send(inserts(1, 5, 0)...))
	// The chain's first messages are repeats, so its ends do not prove what became of it.
	l := open(t, dir, "nats", n.params())
	testdb.Must(t, l.send(inserts(1, 3, 0)...))
	testdb.Must(t, l.send(inserts(4, 10, 0)...))
	requireIDs(t, n.received(), 1, 10)
	testdb.Must(t, open(t, dir, "nats", n.params()).send(slices.Concat(inserts(1, 1, 0), inserts(11, 13, 0))...))
	requireIDs(t, n.received(), 1, 13)
	for i, e := range n.received() {
		if e.Repeat != (i >= 10) {
			t.Errorf("event %s has possible_duplicate %t", e.ID, e.Repeat)
		}
	}
}

func TestNATSHasEachEventOnceThoughAcknowledgementsAreLost(t *testing.T) {
	t.Parallel()
	n := newNATSSink(t)
	l := open(t, t.TempDir(), "nats", n.params())
	testdb.Must(t, l.send())
	n.StallAfter(20_000)
	failed := make(chan error)
	go func() { failed <- l.send(inserts(1, 400, 0)...) }()
	testdb.Eventually(t, "the stall", func() error {
		if !n.Stalled() {
			return errors.New("requests still pass")
		}
		return nil
	})
	n.Cut()
	fails(t, <-failed, n.Addr)
	l.requireState(connection.Polling)
	n.Restore()
	testdb.Must(t, l.send(inserts(1, 400, 0)...))
	testdb.Must(t, l.send(inserts(390, 410, 0)...))
	requireIDs(t, n.received(), 1, 410)
}

func TestNATSNeverEndsWithAnOlderEventBecauseNewerOnesWereRepeats(t *testing.T) {
	t.Parallel()
	n, dir := newNATSSink(t), t.TempDir()
	// To the server, the events before 6 are as if they had left its duplicate window.
	testdb.Must(t, open(t, dir, "nats", n.params()).send(inserts(6, 10, 0)...))
	rewound := open(t, dir, "nats", n.params())
	for range 2 {
		testdb.Must(t, rewound.send(inserts(1, 5, 0)...))
		testdb.Must(t, rewound.send(inserts(6, 12, 0)...))
		requireIDs(t, n.received()[5:], 1, 12)
	}
}

func TestGroupsThatShareANATSStreamKeepTheirOrderAndTheirEvents(t *testing.T) {
	t.Parallel()
	n := newNATSSink(t)
	n.configure(jetstream.StreamConfig{})
	var sending sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		l := open(t, t.TempDir(), "nats", n.paramsWith(", subject: sqlsync."+name))
		sending.Go(func() {
			for first := 1; first < 300; first += 30 {
				if err := l.send(inserts(first, first+29, 0)...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sending.Wait()
	bySubject := map[string][]envelope{}
	for i, e := range n.received() {
		bySubject[n.subjects[i]] = append(bySubject[n.subjects[i]], e)
	}
	requireIDs(t, bySubject["sqlsync.a"], 1, 300)
	requireIDs(t, bySubject["sqlsync.b"], 1, 300)
}

// churn inserts and then deletes so many rows, and truncates their table.
func churn(rows int) []event.Event {
	events := inserts(1, rows, 0)
	for id := 1; id <= rows; id++ {
		events = append(events, change(event.OpDelete, rows+id, item(id, 0), nil))
	}
	return append(events, change(event.OpTruncate, 2*rows+1, nil, nil))
}

// requireChurn checks that each partition has all the events of its rows, and the truncation.
func requireChurn[P comparable](t *testing.T, got map[P][]envelope, partitions, rows int) {
	t.Helper()
	for partition, events := range got {
		half := len(events) / 2
		for i, e := range events[:half] {
			if deleted := events[half+i]; e.Op != "c" || deleted.Op != "d" || deleted.Before.ID != e.After.ID {
				t.Fatalf("partition %v has %+v", partition, events)
			}
		}
		if rows -= half; half == 0 || events[len(events)-1].Op != "t" {
			t.Fatalf("partition %v has %+v", partition, events)
		}
	}
	if len(got) != partitions || rows != 0 {
		t.Fatalf("%d partitions lack %d rows", len(got), rows)
	}
}

func TestNATSPartitionsByRowAndKeepsNamesOutOfTheSubjectsSyntax(t *testing.T) {
	t.Parallel()
	n := newNATSSink(t)
	fails(t, open(t, t.TempDir(), "nats", n.paramsWith(", create_stream: false")).send(inserts(1, 1, 0)...), "no stream takes the subject sqlsync.shop.items")
	fails(t, open(t, t.TempDir(), "nats", strings.Replace(n.params(), testdb.User, "stranger", 1)).send(), "Authorization")

	odd, events := *items, churn(30)
	odd.TableName = event.TableName{Schema: "a b", Name: "c.>\r\n"}
	for i := range events {
		events[i].Table = &odd
	}
	testdb.Must(t, open(t, t.TempDir(), "nats", n.paramsWith(", partitions: 3")).send(events...))
	bySubject := map[string][]envelope{}
	for i, e := range n.received() {
		bySubject[n.subjects[i]] = append(bySubject[n.subjects[i]], e)
	}
	if requireChurn(t, bySubject, 3, 30); bySubject["sqlsync.shop.a_b_c____.2"] == nil {
		t.Errorf("the subjects are %q", n.subjects)
	}
}
