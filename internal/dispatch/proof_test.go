package dispatch

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// restored is a listener whose checkpoint did not come from the rig's queue.
type restored struct {
	recorder
	listener.Copier
	at listener.Checkpoint
}

func (l *restored) Resume(context.Context, listener.Claim) (listener.Checkpoint, error) {
	return l.at, nil
}

func (l *restored) Settle(context.Context) error { return nil }

func TestWhatAListenerHasIsProvedOnceTheQueueGetsThere(t *testing.T) {
	a, b := event.TableName{Name: "a"}, event.TableName{Name: "b"}
	proof := proofOf(3, []byte("elsewhere"))
	for name, c := range map[string]struct {
		at listener.Checkpoint
		// before is what the listener gets while the queue is behind.
		before []string
	}{
		"position":      {listener.Checkpoint{Position: 3, Proof: proof, Copied: map[event.TableName]event.Position{a: 1, b: 1}}, nil},
		"all snapshots": {listener.Checkpoint{Copied: map[event.TableName]event.Position{a: 3, b: 3}}, nil},
		"one snapshot":  {listener.Checkpoint{Position: 1, Copied: map[event.TableName]event.Position{a: 1, b: 3}}, []string{"a:2"}},
	} {
		c.at.CopyProofs = map[event.Position]string{3: proof}
		// The source is away until the queue has reached the listener, and then gives its verdict.
		start := func(t *testing.T, verdict error) (*rig, *restored, *Dispatcher) {
			r, l := newRig(t), &restored{at: c.at}
			r.capture("a", "b")
			d := r.dispatcher(l)
			d.Prove = func(_ context.Context, other, queued eventqueue.Checkpoint) error {
				if other.Position != 3 || string(other.State) != "elsewhere" {
					t.Errorf("asked to prove %+v", other)
				}
				if queued.Position < other.Position {
					return errors.New("the source is away")
				}
				return verdict
			}
			r.commit("a:2", "b:2")
			return r, l, d
		}
		t.Run(name+" kept", func(t *testing.T) {
			r, l, d := start(t, nil)
			r.run(d)
			r.commit("b:3")
			r.wait(d, r.commit("b:4"))
			l.expect(t, append(c.before, "b:4")...)
		})
		t.Run(name+" lost", func(t *testing.T) {
			r, l, d := start(t, connection.Fatal(errors.New("promoted while it lagged")))
			ended := make(chan error)
			go func() { ended <- d.Run(t.Context(), nil) }()
			for s, changed := d.progress.watch(); s.acknowledged < 2; s, changed = d.progress.watch() {
				<-changed
			}
			over, cancel := context.WithCancel(t.Context())
			if cancel(); d.Wait(over, 2) == nil {
				t.Error("Wait returned before the proof")
			}
			r.commit("b:3")
			r.commit("b:4")
			if err := <-ended; err == nil || !strings.Contains(err.Error(), "source has lost: promoted while it lagged") {
				t.Errorf("Run returned %v", err)
			}
			l.expect(t, c.before...)
		})
	}
}
