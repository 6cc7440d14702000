package mirror

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func says(text string) func(Status) bool {
	return func(s Status) bool { return strings.Contains(s.Problem, text) && !s.Redundant }
}

func TestStandbyThatIsAPrefixGoesOnWithItsQueue(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	before := standby.take()
	standby.store.Load().Follow()
	for range 2 {
		capture(t, q, 2, 40, 1<<20, 1) // more than the window
		s := mirror(t, q, 1, standby.address)
		s.await("it is redundant", func(s Status) bool { return s.Redundant && s.Acknowledged.Position == q.Head().Position })
		check(t, q.Append(t.Context(), []eventqueue.Write{{State: []byte("only the state")}}))
		s.await("the state arrives", func(s Status) bool { return string(s.Acknowledged.State) == "only the state" })
		s.stop()
	}
	if standby.take() != before {
		t.Error("the standby was refilled")
	}
	checkSame(t, q, before)
}

func TestEqualPositionsWithOtherBlocksBeforeThemAreRefilled(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	for content, q := range []*eventqueue.Queue{q, standby.take()} {
		capture(t, q, 1, 0, 10, byte(content))
		capture(t, q, 1, 0, 10, 9)
	}
	standby.store.Load().Follow()
	mirror(t, q, 1, standby.address).catchUp()
	checkSame(t, q, standby.take())
}

func TestUnfinishedRefillLeavesTheOldQueueAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{MaxDisk: 6 << 20})
	old := standby.take()
	capture(t, old, 20, 0, 10, 1)
	standby.store.Load().Follow()
	for range 20 {
		capture(t, q, 1, 1, 500_000, 2)
	}
	s := mirror(t, q, 1, standby.address)
	s.await("the refill has no room", says("no room"))
	if got := s.Status(); got.Acknowledged.Position != 0 || !got.Connected || standby.take() != old || len(blocksAfter(t, old, 0)) != 1 {
		t.Fatalf("%+v, %+v", got, standby.holding())
	}
	if folders, _ := filepath.Glob(standby.dir + "*"); len(folders) != 1 {
		t.Errorf("left behind: %v", folders)
	}

	// Cursors get past the blocks that wait, and make room for them.
	standby.store.Load().Follow()
	s.await("the refill waits again", says("no room"))
	deliver(t, q, 18)
	s.catchUp()
	checkSame(t, q, standby.take())
}

func TestSwapDropsNoPieceOfTheNextTransaction(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	capture(t, standby.take(), 2, 0, 10, 1)
	standby.store.Load().Follow()
	capture(t, q, 1, 0, 10, 2)
	capture(t, q, 1, 0, 10, 2)
	capture(t, q, 1, windowWrites, 10, 2)
	mirror(t, q, 1, standby.address).catchUp()
	checkSame(t, q, standby.take())
}

func TestListenerThatGoesBackHasTheStandbyRefilled(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	for range 3 {
		capture(t, q, 1, 0, 10, 1)
	}
	deliver(t, q, 2)
	s := mirror(t, q, 1, standby.address)
	s.catchUp()
	deliver(t, q, 1)
	s.catchUp()
	checkSame(t, q, standby.take())
}

func TestRefusalsReachTheSender(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	capture(t, q, 1, 0, 10, 1)
	offer(t, q, Offer{Stream: "other", Epoch: 9}, standby.address).await("the stream is refused", says("another stream"))

	s := mirror(t, q, 2, standby.address)
	s.catchUp()
	standby.take()
	s.await("a node that has taken over refuses", says("runs the group itself"))
	standby.store.Load().Follow()
	s.await("the problem is over", func(s Status) bool { return s.Redundant && s.Problem == "" })

	check(t, standby.store.Load().RaiseEpoch(3))
	s.await("the epoch is refused", func(s Status) bool { return s.HigherEpoch == 3 && s.Acknowledged.Position == 0 })
	check(t, standby.store.Load().Clear())
	standby.restart()
	mirror(t, q, 2, standby.address).await("it is still refused", says("epoch 3"))
	if h := standby.holding(); h.Started || h.DiskBytes != 0 {
		t.Errorf("after Clear: %+v", h)
	}
}

func TestSilentLinkIsDroppedAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	proxy := testdb.NewProxy(t, standby.address)
	s := mirror(t, q, 1, proxy.Addr)
	s.catchUp()
	proxy.Freeze()
	for range 30 {
		capture(t, q, 1, 0, 1<<20, 1)
	}
	s.await("a new connection has replaced the frozen one", func(s Status) bool { return s.Acknowledged.Position == 30 })
	proxy.Cut()
	capture(t, q, 1, 0, 10, 1)
	s.await("the standby is missed", func(s Status) bool { return !s.Connected && !s.Redundant && s.FailingFor > 0 })
	deliver(t, q, 25)
	proxy.Restore()
	s.catchUp()
	checkSame(t, q, standby.take())
}

func TestBadFramesEndOnlyTheirSession(t *testing.T) {
	t.Parallel()
	q, standby := newActive(t, eventqueue.Options{}), newMember(t, eventqueue.Options{})
	capture(t, q, 1, 0, 10, 1)
	block := blocksAfter(t, q, 0)[0]
	damaged := append(event.Block{^block[0]}, block[1:]...)
	for want, misbehave := range map[string]func(wire) error{
		"same version": func(w wire) error { return send(w, hello{Version: wireVersion + 1}) },
		"unexpected frame": func(w wire) error {
			begin(t, w, q)
			_, _ = w.out.WriteString("s\xff\xff\xff\xff")
			return w.out.Flush()
		},
		"checksum": func(w wire) error {
			begin(t, w, q)
			return w.sendWrites([]eventqueue.Write{{Block: damaged}})
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		stream, err := link.NewClient(keys).Stream(ctx, standby.address, Route)
		check(t, err)
		check(t, misbehave(newWire(stream)))
		if answer, _ := io.ReadAll(stream); !strings.Contains(string(answer), want) {
			t.Errorf("want %q, got %q", want, answer)
		}
		cancel()
	}
	mirror(t, q, 1, standby.address).catchUp()
	checkSame(t, q, standby.take())
}

func begin(t *testing.T, w wire, q *eventqueue.Queue) {
	check(t, send(w, hello{Version: wireVersion, Offer: Offer{Stream: "stream"}}), send(w, update{Shared: q.Record().Shared()}))
}

func TestRestartBeginsAtTheCheckpointWithTheRecord(t *testing.T) {
	t.Parallel()
	m := newMember(t, eventqueue.Options{})
	capture(t, m.take(), 3, 0, 10, 1)
	check(t, m.store.Load().RaiseEpoch(4))
	record := eventqueue.Record{Cursors: map[string]eventqueue.Cursor{"c": {Home: "there", Stopped: true}}, Captured: &eventqueue.Captured{}}
	_, err := m.store.Load().Restart(eventqueue.Checkpoint{Position: 7, State: stateAt(7)}, record)
	check(t, err)
	m.restart()
	q := m.take()
	capture(t, q, 1, 0, 10, 1)
	delivered, err := q.Delivered()
	cursor, _ := q.Cursor("c")
	if h := m.holding(); err != nil || string(delivered.State) != "state 7" || cursor.Position != 7 || !cursor.Stopped || h.Epoch != 4 || !h.Complete || len(blocksAfter(t, q, 7)) != 1 {
		t.Errorf("%+v, %+v, %+v, %v", h, delivered, cursor, err)
	}
}

func TestCrashAtAnyStepOfASwapLeavesOneWholeQueue(t *testing.T) {
	t.Parallel()
	const old, refilled = 1, 2
	for step, c := range []struct {
		oldIn, newIn string
		want         event.Position
	}{{"", ".draft", old}, {"", ".ready", refilled}, {".draft", ".ready", refilled}, {".draft", "", refilled}} {
		dir := filepath.Join(t.TempDir(), "queue")
		for head, suffix := range map[int]string{old: c.oldIn, refilled: c.newIn} {
			q, err := eventqueue.Open(dir+suffix, eventqueue.Options{})
			check(t, err)
			capture(t, q, head, 0, 10, 1)
			check(t, q.Close())
		}
		store, err := OpenStore(dir, eventqueue.Options{})
		check(t, err)
		if folders, _ := os.ReadDir(filepath.Dir(dir)); store.Holding().Head.Position != c.want || len(folders) != 1 {
			t.Errorf("step %d: %+v in %v", step, store.Holding(), folders)
		}
		check(t, store.Close(), store.Close())
	}
}
