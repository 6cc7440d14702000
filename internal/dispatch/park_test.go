package dispatch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

// refuseBad refuses a batch with a value that starts with "bad", and with named set says which.
func refuseBad(named bool) func(event.Batch) error {
	return func(batch event.Batch) error {
		for _, e := range batch.Events {
			if err := errors.New("a bad value"); strings.HasPrefix(string(e.After.At(0).Data), "bad") && named {
				return listener.BadEvent(&e, err)
			} else if strings.HasPrefix(string(e.After.At(0).Data), "bad") {
				return listener.BadData(err)
			}
		}
		return nil
	}
}

func (r *rig) parked() (positions []event.Position) {
	for _, letter := range r.queue.Letters("l") {
		positions = append(positions, letter.Position)
	}
	return positions
}

func TestJustTheBadTransactionsAreParked(t *testing.T) {
	for seed := range uint64(8) {
		r, random, l := newRig(t), rand.New(rand.NewPCG(seed, 1)), newReplica()
		var tested listener.Listener = l
		if seed%2 == 0 {
			tested = &l.recorder
		}
		d, _ := r.started(tested, with(Options{DeadLetter: true, ErrorTries: 2, BatchSize: random.IntN(3) * 5, Conflate: true}), func(c *Config) { c.GiveUpAfter = 1 })
		l.seen = nil
		l.refuseWith(refuseBad(seed%4 < 2))
		var transactions, good []string
		var bad []event.Position
		for i := range 30 {
			inserts := []string{fmt.Sprint("a:", i), fmt.Sprint("a:", i, "+")}[:1+random.IntN(2)]
			if random.IntN(6) == 0 {
				inserts, bad = append(inserts, "a:bad"), append(bad, r.position+1+event.Position(i))
			} else {
				good = append(good, inserts...)
			}
			transactions = append(transactions, strings.Join(inserts, " "))
		}
		r.wait(d, r.bundle(transactions...))
		for i := range l.seen {
			l.seen[i] = strings.TrimSuffix(l.seen[i], "?")
		}
		if l.expect(t, good...); !slices.Equal(r.parked(), bad) {
			t.Errorf("seed %d: parked %v, want %v", seed, r.parked(), bad)
		}
	}
}

func TestByDefaultTheListenerHoldsExactlyAtTheBadTransaction(t *testing.T) {
	r, l := newRig(t), &recorder{refuse: refuseBad(false)}
	d, _ := r.started(l)
	r.bundle("a:1", "a:2", "a:3 a:bad", "a:4")
	if s := r.holds(d, "transaction 4: a bad value"); s.QueuedEvents != 3 || r.parked() != nil {
		t.Errorf("the status is %+v, and %v are parked", s, r.parked())
	}
	if len(l.seen) != 3 {
		t.Errorf("the listener saw %v", l.seen)
	}
}

func TestAnOutageAndABadRowOfACopyAreNeverParked(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l, with(Options{DeadLetter: true, ErrorTries: 1}), func(c *Config) { c.GiveUpAfter = 5 })
	for _, failure := range []error{listener.BadData(errors.New("a bad row")), errors.New("an outage")} {
		l.refuseWith(func(event.Batch) error { return failure })
		if err := d.Run(t.Context(), nil); !errors.Is(err, failure) || r.parked() != nil {
			t.Errorf("got %v, and %v are parked", err, r.parked())
		}
		l.refuseWith(nil)
		stop := r.run(d)
		r.wait(d, r.position)
		stop()
		r.commit("a:1")
	}
}

func TestALargeTransactionIsParkedWholeAndReplayedThroughTheView(t *testing.T) {
	r, l := newRig(t), &recorder{refuse: refuseBad(false)}
	d, stop := r.started(l, with(Options{DeadLetter: true, ErrorTries: 1}), r.viewing(view.Options{Rename: "z"}))
	large := slices.Repeat([]string{"a:x" + strings.Repeat(" ", 100_000)}, maxBatchBytes/100_000+20)
	txn := r.commit(append(large, "other:x", "a:bad")...)
	r.wait(d, r.commit("a:after"))
	if last := l.seen[len(l.seen)-1]; !slices.Equal(r.parked(), []event.Position{txn}) || !strings.HasPrefix(last, "z:after") {
		t.Fatalf("%v are parked, and the last event is %s", r.parked(), last)
	}
	if err := d.Replay(t.Context(), txn); !listener.IsBadData(err) || r.parked() == nil || d.Status().State != Running {
		t.Errorf("a replay that fails: got %v, and the status %+v", err, d.Status())
	}
	var last string
	must(t, d.Parked(txn, func(e *event.Event) bool { last = e.ID(); return true }))
	if want := fmt.Sprintf("%016x-%d-z", txn, len(large)); last != want {
		t.Errorf("the last parked event is %s, want %s", last, want)
	}

	l.refuseWith(func(batch event.Batch) error {
		if batch.Events[0].Transaction.Position != txn {
			return errors.New("an outage")
		}
		return nil
	})
	r.commit("a:held")
	r.holds(d, "an outage")
	l.seen = nil
	must(t, d.Replay(t.Context(), txn))
	l.expect(t, append(slices.Repeat([]string{"z:x?"}, len(large)), "z:bad?")...)
	if stop(); r.parked() != nil || !errors.Is(d.Replay(t.Context(), txn), errNotRunning) {
		t.Errorf("%v are still parked, or a stopped listener replays", r.parked())
	}
}

func TestAReplayThatWouldDeliverNothingKeepsItsTransaction(t *testing.T) {
	r, l := newRig(t), &recorder{refuse: refuseBad(false)}
	d, stop := r.started(l, with(Options{DeadLetter: true, ErrorTries: 1}))
	txn := r.commit("a:bad")
	r.wait(d, txn)
	stop()
	l.refuseWith(nil)
	d, _ = r.started(l, r.viewing(view.Options{Where: "false"}))
	if err := d.Replay(t.Context(), txn); !errors.Is(err, errNothingShown) || r.parked() == nil {
		t.Errorf("got %v, and %v are parked", err, r.parked())
	}
}
