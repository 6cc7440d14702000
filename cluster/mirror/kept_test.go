package mirror

import (
	"reflect"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

func parked(t *testing.T, q *eventqueue.Queue) (blocks []event.Block) {
	t.Helper()
	for _, letter := range q.Letters("c") {
		r, err := q.ReadLetter("c", letter.Position)
		check(t, err)
		defer r.Close()
		for more := true; more; {
			var block event.Block
			block, more, err = r.Next()
			check(t, err)
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func TestStandbyGetsDeadLettersByRefillAndFromItsBlocks(t *testing.T) {
	t.Parallel()
	// Each member encrypts with a key of its own.
	encrypted := func(key byte) eventqueue.Options {
		return eventqueue.Options{Encrypt: true, Keys: [][]byte{append(make([]byte, 31), key)}}
	}
	active, standby := newActive(t, encrypted(1)), newMember(t, encrypted(2))
	capture(t, active, 3, 2, 600<<10, 1)
	check(t, active.Park(t.Context(), "c", 1, "large"), active.Park(t.Context(), "c", 2, "discarded"))
	deliver(t, active, 3)
	s := mirror(t, active, 1, standby.address)
	s.catchUp()

	capture(t, active, 2, 0, 10, 2)
	check(t, active.Park(t.Context(), "c", 5, "while mirrored"), active.Discard(t.Context(), "c", 2))
	deliver(t, active, 5)
	s.catchUp()
	s.stop()

	// A second refill keeps what the standby has, and adds what it has missed.
	capture(t, active, 2, 0, 10, 3)
	check(t, active.Park(t.Context(), "c", 6, "while away"))
	deliver(t, active, 7)
	standby.restart()
	mirror(t, active, 1, standby.address).catchUp()
	successor := standby.take()
	checkSame(t, active, successor)
	if successor.Oldest() != 7 || successor.CountLetters("c") != 3 || !reflect.DeepEqual(parked(t, active), parked(t, successor)) {
		t.Fatalf("the standby starts at %d, and has other events in %+v", successor.Oldest(), successor.Letters("c"))
	}

	restarted, err := standby.store.Load().Restart(eventqueue.Checkpoint{Position: 9}, active.Record())
	if check(t, err); !reflect.DeepEqual(parked(t, active), parked(t, restarted)) {
		t.Fatal("a queue that starts afresh has lost its dead letters")
	}
}

func TestNewStandbyGetsWhatIsRetainedAndFollowsARewind(t *testing.T) {
	t.Parallel()
	options := eventqueue.Options{Retention: time.Hour}
	active, standby := newActive(t, options), newMember(t, options)
	for range 3 {
		capture(t, active, 1, 0, 10, 1)
	}
	deliver(t, active, 3)
	s := mirror(t, active, 1, standby.address)
	if s.catchUp(); standby.store.Load().current().Oldest() != 0 {
		t.Fatal("the standby lacks what is retained")
	}
	check(t, active.Rewind(t.Context(), "c", 1), active.SetRecoveryPoint(t.Context(), "p", "b"))
	s.catchUp()
	s.stop()
	standby.restart()
	checkSame(t, active, standby.take())
}
