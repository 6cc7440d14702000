package cluster_test

import (
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// queue returns that of an active node.
func (n *node) queue() *eventqueue.Queue {
	n.until(n.name+" has begun its term", func() bool { term := n.term.Load(); return term != nil && term.Leased() })
	return n.term.Load().Queue
}

// park has a new transaction parked, and lets the listener pass it.
func (n *node) park() event.Position {
	n.t.Helper()
	n.targetDown.Store(true)
	position := event.Position(n.commit(2) - 1)
	testdb.Eventually(n.t, "the transaction is parked", func() error { return n.queue().Park(n.t.Context(), listenerName, position, "bad") })
	n.targetDown.Store(false)
	n.until("the listener has passed it", func() bool { cursor, _ := n.queue().Cursor(listenerName); return cursor.Position > position })
	return position
}

func (n *node) hasLetter(position event.Position) {
	n.t.Helper()
	testdb.Eventually(n.t, n.name+" has the dead letter", func() error {
		r, err := n.queue().ReadLetter(listenerName, position)
		if err != nil {
			return err
		}
		defer r.Close()
		_, _, err = r.Next()
		return err
	})
	if letters := n.queue().Letters(listenerName); len(letters) != 1 || letters[0].Cause != "bad" {
		n.t.Fatalf("%s has %+v", n.name, letters)
	}
}

// renews waits for a write of the lease that began after the call.
func (s *site) renews() {
	revision := s.lease().Revision
	s.until("the lease is renewed", func() bool { return s.lease().Revision > revision+1 })
}

func TestWithoutAStandbyTheSourceKeepsADeadLetter(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	first := s.start("a")[0]
	s.settle(first)
	s.flows()
	position := first.park()
	if s.renews(); s.lease().Released >= position {
		t.Fatalf("the only other copy of %d is released: %+v", position, s.lease())
	}
	first.crash()

	second := s.start("b")[0]
	second.hasLetter(position)
	// A standby takes the source's place, and from then on only the two of them can go on.
	third := s.start("c")[0]
	s.settle(second, third)
	s.flows()
	s.until("the lease knows of no backlog", func() bool { lease := s.lease(); return lease.Delivered == lease.Released })
	third.crash()
	second.crash()
	empty := s.start("d")[0]
	empty.reports("lacks dead letters")
	if active, _ := s.settle(empty, third.start()); active != third {
		t.Fatalf("%s took over", active.name)
	}
	third.hasLetter(position)

	// A node that returns with the letter does not bring it back.
	testdb.Eventually(t, "the letter is discarded", func() error { return third.queue().Discard(t.Context(), listenerName, position) })
	empty.crash()
	third.crash()
	if letters := second.start().queue().Letters(listenerName); len(letters) > 0 {
		t.Fatalf("a discarded letter is back: %+v", letters)
	}
}

func TestRewindAndRecoveryPointOutlastATakeoverThatTheStandbyMissed(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.options.Retention = time.Hour
	active, standby := s.settle(s.start("a", "b")...)
	s.flows()
	s.flows()
	standby.crash()
	s.targetDown.Store(true)
	s.progress() // which waits for a delivery in hand
	testdb.Eventually(t, "the rewind", func() error { return active.queue().Rewind(t.Context(), listenerName, 2) })
	testdb.Eventually(t, "the recovery point", func() error { return active.queue().SetRecoveryPoint(t.Context(), "p", "b") })
	active.crash()

	empty := s.start("c")[0]
	empty.reports("lacks queued changes")
	queue := standby.start().queue()
	cursor, _ := queue.Cursor(listenerName)
	if point, _ := queue.RecoveryPoint("p"); cursor.Position != 2 || point != "b" || queue.Oldest() > 2 {
		t.Fatalf("%+v and %q in a queue after %d", cursor, point, queue.Oldest())
	}
	s.targetDown.Store(false)
	s.flows()
}

func TestCountedPositionsAreNeverShownTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.counted = true
	first := s.start("a")[0]
	s.settle(first)
	s.flows()

	// What the lease does not know of is not shown.
	first.arbiter.down.Store(true)
	queue := first.term.Load().Queue
	first.stopCapture.Store(true)
	s.progress()
	builder := event.NewBlockBuilder(5)
	builder.Advance(9)
	check(t, queue.Append(t.Context(), []eventqueue.Write{{Block: builder.Cut(), State: []byte(stateAt(9))}}))
	if queue.Readable() != 5 || queue.Safe() != 5 {
		t.Fatalf("%d is readable, and %d safe", queue.Readable(), queue.Safe())
	}
	first.crash()

	// A successor gives those positions to other events. Alone, it shows them but calls none safe.
	second := s.start("b")[0]
	s.targetDown.Store(true)
	check(t, second.queue().AwaitReadable(t.Context(), event.Position(s.commit(4))))
	if safe := second.queue().Safe(); safe > 5 {
		t.Fatalf("%d is safe on one disk", safe)
	}
	second.crash()
	first.stopCapture.Store(false)
	first.start().reports("lacks queued changes")
	if active, _ := s.settle(first, second.start()); active != second {
		t.Fatal("the queue that diverges has taken over")
	}
	check(t, second.queue().AwaitSafe(t.Context(), event.Position(s.commit(1))))
	s.targetDown.Store(false)
	s.flows()
}
