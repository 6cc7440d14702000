package cluster_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

func TestReleasedBacklogOutlivesOneDiskAfterAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	nodes := s.start("a", "b", "c")
	active, standby := s.settle(nodes...)
	s.flows()
	s.backlog()

	epoch := active.Status().Epoch
	active.crash()
	second, third := s.settle(without(nodes, active)...)
	if second != standby || second.Status().Epoch <= epoch {
		t.Fatalf("%s succeeded with %+v; the standby was %s", second.name, second.Status(), standby.name)
	}
	second.crash()
	s.settle(third)
	s.targetDown.Store(false)
	s.flows()
}

func TestNobodyTakesOverAcrossAGap(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	active, standby := s.settle(s.start("a", "b")...)
	s.backlog()
	standby.crash()

	// Without a standby, what is queued is not released.
	released, head := s.progress()[1], s.commit(5)
	s.until("more is queued", func() bool { return uint64(active.store.Holding().Head.Position) == head })
	s.until("the lease is written", func() bool { return active.term.Load().Record(t.Context()) == nil })
	if status := active.Status(); uint64(s.lease().Released) != released || status.Redundant {
		t.Fatalf("%+v with %+v", status, s.lease())
	}

	active.crash()
	empty := s.start("c")[0]
	empty.reports("lacks queued changes")
	s.targetDown.Store(false)
	if successor, _ := s.settle(standby.start(), empty); successor != standby {
		t.Fatalf("%s took over", successor.name)
	}
	s.flows()
}

func TestWithoutRedundancyAnyMemberGoesOnFromTheSource(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	nodes := s.start("a", "b")
	active, _ := s.settle(nodes...)
	s.flows()
	term := active.term.Load()
	check(t, term.Queue.SetStopped(listenerName, true))
	s.until("the stop is recorded", func() bool { return term.Record(t.Context()) == nil })
	s.commit(5)
	active.crash()

	successor, _ := s.settle(without(nodes, active)...)
	s.until("the successor has started", func() bool { return successor.term.Load() != nil })
	queue := successor.term.Load().Queue
	if cursor, _ := queue.Cursor(listenerName); !cursor.Stopped || successor.StreamID() != term.Stream {
		t.Fatalf("stream %q has the cursor %+v", successor.StreamID(), cursor)
	}
	check(t, queue.SetStopped(listenerName, false))
	s.flows()
}

func TestHandoverAndRollingRestart(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	first := s.start("a")[0]
	s.settle(first)
	if _, err := first.Handover(t.Context()); err == nil || !strings.Contains(err.Error(), "no other member") {
		t.Fatalf("a handover to nobody: %v", err)
	}
	second := s.start("b")[0]
	s.settle(first, second)
	if _, err := second.Handover(t.Context()); !errors.Is(err, cluster.ErrNotActive) {
		t.Fatalf("a handover by the standby: %v", err)
	}
	s.backlog()
	if name, err := first.Handover(t.Context()); err != nil || name != "b" {
		t.Fatalf("handed over to %q: %v", name, err)
	}
	s.settle(first, second)

	second.stop()
	if lease := s.lease(); lease.Holder.Name == "b" {
		t.Fatalf("a node that has stopped holds %+v", lease)
	}
	s.settle(first, second.start())
	first.stop()
	second.stop()
	s.targetDown.Store(false)
	s.settle(first.start(), second.start())
	s.flows()
}

func TestArbiterOutageStopsCaptureAndCausesNoTakeover(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	active, standby := s.settle(s.start("a", "b")...)
	term := active.term.Load()
	leased, cancel, err := term.Lease(t.Context())
	check(t, err)
	defer cancel()

	standby.arbiter.down.Store(true)
	active.arbiter.down.Store(true)
	active.reports("capture has stopped")
	s.until("the lease's context ends", func() bool { return leased.Err() != nil })
	if role := active.Status().Role; role != cluster.Unleased {
		t.Fatalf("the node is %s", role)
	}
	standby.arbiter.down.Store(false)
	active.arbiter.loseAnswer.Store(true)
	active.arbiter.down.Store(false)
	s.flows()

	// Nor does the loss of the row.
	s.removeLease()
	s.flows()
	if lease := s.lease(); lease.Epoch != term.Epoch || lease.Holder != term.Holder {
		t.Fatalf("the lease is %+v", lease)
	}
}

func TestActiveCutOffFromTheArbiterIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	active, standby := s.settle(s.start("a", "b")...)
	s.backlog()
	active.arbiter.down.Store(true)
	s.until("the old active steps down", func() bool { return standby.Status().Role == cluster.Active && active.Status().Role == cluster.Spare })
	active.arbiter.down.Store(false)
	if successor, _ := s.settle(active, standby); successor != standby {
		t.Fatal("the old active took the group back")
	}
	s.targetDown.Store(false)
	s.flows()
}

func TestEpochRisesAboveTheTargets(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.epoch = 40
	active, _ := s.settle(s.start("a", "b")...)
	s.flows()
	if status := active.Status(); status.Epoch <= 40 {
		t.Fatalf("%+v", status)
	}
}

func TestStandbyThatCannotMirrorIsReplacedAndGivesItsDiskBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	nodes := s.start("a", "b", "c")
	active, standby := s.settle(nodes...)
	s.backlog()
	_, err := standby.store.Take() // so that it refuses the active
	check(t, err)
	s.until("the old standby is an empty spare", func() bool { return !standby.store.Holding().Started })
	active.crash()
	standby.store.Follow()
	s.targetDown.Store(false)
	s.flows()
}

func TestDamagedQueueIsGivenUpAndMirroredAnew(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	active, standby := s.settle(s.start("a", "b")...)
	s.backlog()
	damaged := active.term.Load()
	damaged.Unfit(&eventqueue.DamagedError{File: "segment", Cause: errors.New("bad checksum")})
	s.until("the standby is active", func() bool { return standby.Status().Role == cluster.Active })
	s.settle(active, standby)
	standby.crash()
	s.targetDown.Store(false)
	s.flows()
	if active.term.Load().Queue == damaged.Queue {
		t.Fatal("the damaged queue is in use again")
	}
}

func TestFaultThatAllShareStopsGoingRound(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	active, standby := s.settle(s.start("a", "b")...)
	s.flows()
	for _, n := range []*node{active, standby} {
		term := n.term.Load()
		term.Unfit(errors.New("the slot is lost"))
		s.until("the group moves", func() bool { return s.lease().Epoch > term.Epoch })
		s.settle(active, standby)
	}
	term := active.term.Load()
	term.Unfit(errors.New("the slot is lost"))
	revision := s.lease().Revision
	s.until("the lease is written a few times", func() bool { return s.lease().Revision > revision+3 })
	if lease := s.lease(); lease.Epoch != term.Epoch {
		t.Fatalf("the group has moved again: %+v", lease)
	}
}

func TestStrangersTouchNothing(t *testing.T) {
	t.Parallel()
	elsewhere := newSite(t, 1)
	other := elsewhere.start("other")[0]
	elsewhere.flows()
	other.stop()

	s := newSite(t, 1)
	active := s.start("a")[0]
	s.flows()
	active.stop()
	before := s.lease()

	other.site, other.key = s, s.key
	other.start().reports("holds stream")
	keyless := s.newNode("keyless")
	keyless.key = crypto.GenerateKey()
	keyless.start().reports("lacks the key")
	if s.lease().Revision != before.Revision || !other.store.Holding().Started {
		t.Fatalf("the lease is %+v, and the other queue %+v", s.lease(), other.store.Holding())
	}
	s.settle(active.start())
	s.flows()
	if standby := active.Status().Standby; standby != "" {
		t.Fatalf("%s is the standby", standby)
	}
}

func TestStartedQueueFoundsTheCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	single := s.start("single")[0]
	s.flows()
	single.stop()
	s.removeLease()

	empty := s.newNode("empty")
	if active, _ := s.settle(single.start(), empty.start()); active != single || empty.StreamID() != "stream of single" {
		t.Fatalf("%s is active, with %+v", active.name, s.lease())
	}
	s.flows()
}

func TestFailedFirstStartLeavesNoLease(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	n := s.newNode("a")
	n.failsChecks = true
	n.start().reports("no such table")
	if role := n.Status().Role; role != cluster.Active {
		t.Fatalf("the node is %s", role)
	}
	n.stop()
	if lease := s.lease(); lease.Exists() {
		t.Fatalf("left %+v", lease)
	}
}
