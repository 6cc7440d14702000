package dispatch

import (
	"context"
	"errors"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

func (r *rig) commitChange(op event.Op, before, after string) {
	row := func(value string) event.Row {
		if value == "" {
			return nil
		}
		return event.Row(nil).AppendString(event.Plain, value)
	}
	r.position++
	r.sink.Begin(event.Transaction{Position: r.position})
	must(r.t, r.sink.Add(&event.Event{Op: op, Table: r.tables["a"], Before: row(before), After: row(after)}))
	must(r.t, errors.Join(r.sink.Commit(nil), r.sink.Sync()))
}

// opRecorder notes each event's operation before its row.
type opRecorder struct{ recorder }

func (l *opRecorder) ProcessEvents(ctx context.Context, batch event.Batch) error {
	batch = batch.Clone()
	for i, e := range batch.Events {
		batch.Events[i].After = event.Row(nil).AppendString(event.Plain, string(e.Op)+" "+e.Current().At(0).String())
	}
	return l.recorder.ProcessEvents(ctx, batch)
}

func TestRowsThatLeaveBetweenTwoAttemptsAtACopyAreReported(t *testing.T) {
	r := newRig(t)
	r.tables["a"].Key = []int{0}
	renamed := r.viewing(view.Options{Rename: "z"})
	interrupted := &recorder{refuse: func(event.Batch) error { return connection.Fatal(errors.New("killed")) }}
	if r.dispatcher(interrupted, renamed).Run(t.Context(), nil) == nil {
		t.Fatal("the copy was not interrupted")
	}
	r.commit("a:new")
	r.commitChange(event.OpUpdate, "kept", "kept")
	r.commitChange(event.OpUpdate, "old key", "new key")
	r.commitChange(event.OpDelete, "gone", "")

	l := &opRecorder{}
	d, _ := r.started(l, renamed)
	r.wait(d, r.commit("a:later"))
	l.expect(t, "z:u new key?", "z:d gone?", "z:r copy@5?", "z:c later")
}

func TestAnUnfinishedCopyShowsAtOnceAfterARestart(t *testing.T) {
	r := newRig(t)
	expect := func(l listener.Listener, want State) {
		t.Helper()
		if got := r.dispatcher(l).Status().State; got != want {
			t.Fatalf("the state is %s, want %s", got, want)
		}
	}
	interrupted := &recorder{refuse: func(event.Batch) error { return connection.Fatal(errors.New("killed")) }}
	if r.dispatcher(interrupted).Run(t.Context(), nil) == nil {
		t.Fatal("the copy was not interrupted")
	}
	expect(&recorder{}, Copying)
	expect(newReplica(), Copying)
	_, stop := r.started(&recorder{})
	stop()
	expect(&recorder{}, Running)
}
