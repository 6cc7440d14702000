package dispatch

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

func TestARewindRepeatsEvenWhatTheCopyHeld(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	r.commit("a:1")
	stop := r.run(d)
	r.wait(d, 2)
	r.wait(d, r.commit("a:2"))
	stop()
	must(t, d.Rewind(t.Context(), 1))
	r.started(l)
	l.expect(t, "a:copy@2", "a:2", "a:1?", "a:2?")
	if err := r.dispatcher(&owner{}).Rewind(t.Context(), 1); err == nil {
		t.Error("a listener with its own checkpoint was rewound")
	}
}

func TestNewOptionsBringTheBacklogAndThenANewCopy(t *testing.T) {
	r, l := newRig(t), &recorder{}
	_, stop := r.started(l)
	stop()
	r.commit("a:queued")
	renamed := r.viewing(view.Options{Rename: "z"})
	d := r.dispatcher(l, renamed, func(c *Config) {
		snapshot := c.Snapshot
		c.Snapshot = func(ctx context.Context, tables []event.TableName) (Snapshot, error) {
			r.commit("a:just before")
			defer r.commit("a:just after")
			return snapshot(ctx, tables)
		}
	})
	stop = r.run(d)
	r.wait(d, 4)
	stop()
	l.expect(t, "a:copy@1", "z:queued?", "z:just before", "z:copy@3?", "z:just after")
	r.started(l, renamed)
	l.expect(t)
}

func TestOptionsThatStopFittingHoldAtThatTransaction(t *testing.T) {
	r, l := newRig(t), &recorder{}
	r.tables["a"].Columns[0].Type.Kind = event.KindText
	d, _ := r.started(l, r.viewing(view.Options{Where: `v != "hidden"`}))
	r.bundled = true
	r.commit("a:hidden", "a:1")
	r.tables["a"] = &event.Table{TableName: event.TableName{Name: "a"}, Columns: []event.Column{{Name: "w"}}}
	r.bundle("a:2")
	if s := r.holds(d, `table a: where: there is no column "v"`); s.QueuedEvents != 1 {
		t.Errorf("%d events are queued", s.QueuedEvents)
	}
	l.expect(t, "a:copy@1", "a:1")
}

func TestWithoutSnapshotsABreakHoldsOnlyAfterWhatWasQueued(t *testing.T) {
	r, l := newRig(t), &recorder{}
	never := with(Options{NoSnapshot: true})
	_, stop := r.started(l, never)
	stop()
	r.commit("a:before")
	r.capture("other")
	r.capture("a", "other")
	r.commit("a:after")
	d := r.dispatcher(l, never)
	r.run(d)
	r.holds(d, "break of its capture")
	l.expect(t, "a:before?")
}

func TestATableIsNotRenamedOutOfItsOptions(t *testing.T) {
	r, l := newRig(t), &recorder{}
	r.capture("a")
	star, err := event.ParsePattern("*")
	must(t, err)
	all, masked := func(c *Config) { c.Tables[1] = star }, r.viewing(view.Options{Mask: map[string]view.Mask{"v": view.Redact}})
	d, stop := r.started(l, all, masked)
	r.capture("a", "other")
	r.wait(d, r.position)
	stop()
	r.commit("a:queued")
	delete(r.tables, "a")
	r.capture("b", "other")
	d = r.dispatcher(l, all, masked)
	r.run(d)
	r.holds(d, "table a has options that hide data")
	l.expect(t, "a:***", "other:copy@1", "a:***?")
}

// replica is a Copier that notes what it is asked.
type replica struct {
	recorder
	stored listener.Checkpoint
	plan   listener.Copy
}

func newReplica() *replica {
	return &replica{stored: listener.Checkpoint{Copied: map[event.TableName]event.Position{}, Views: map[event.TableName]string{}}}
}

func (l *replica) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, fmt.Sprintf(format, args...))
}

func (l *replica) Resume(context.Context, listener.Claim) (listener.Checkpoint, error) {
	at := l.stored
	at.Copied = maps.Clone(at.Copied)
	return at, nil
}

func (l *replica) ProcessEvents(ctx context.Context, batch event.Batch) error {
	err := l.recorder.ProcessEvents(ctx, batch)
	if err == nil && !batch.IsCopy() {
		l.stored.Position = max(l.stored.Position, batch.Position)
	}
	return err
}

func (l *replica) BeginCopy(_ context.Context, c listener.Copy) ([][]*event.Table, error) {
	l.plan = c
	l.note("begin %v, rows %v", c.Tables, !c.NoRows)
	return [][]*event.Table{c.Tables}, nil
}

func (l *replica) FinishTable(_ context.Context, table *event.Table) error {
	l.stored.Copied[table.TableName], l.stored.Views[table.TableName] = l.plan.Snapshot, l.plan.Views[table.TableName]
	return nil
}

func (*replica) Settle(context.Context) error { return nil }

func (l *replica) Forget(_ context.Context, tables []event.TableName) error {
	l.note("forget %v", tables)
	for _, table := range tables {
		delete(l.stored.Copied, table)
	}
	return nil
}

func TestACopierCopiesAgainForNewOptionsOrAResync(t *testing.T) {
	r, l := newRig(t), newReplica()
	restart := func(changes ...func(*Config)) *Dispatcher {
		d, stop := r.started(l, changes...)
		stop()
		return d
	}
	restart()
	l.expect(t, "begin [a], rows true", "a:copy@1")
	renamed := r.viewing(view.Options{Rename: "other"})
	restart(renamed)
	l.expect(t, "forget [a]", "begin [other], rows true", "other:copy@1?")
	r.commit("other:not its table", "a:1")
	must(t, restart(renamed).Resync(nil))
	l.expect(t, "other:1")
	restart(renamed, with(Options{NoSnapshot: true}))
	restart(renamed)
	l.expect(t, "forget [other]", "begin [other], rows true", "other:copy@2?")

	d := r.dispatcher(l, r.viewing(view.Options{Rename: "other", Columns: []string{"v"}}), with(Options{NoSnapshot: true}))
	r.run(d)
	r.holds(d, "the options of table a")
	l.expect(t)
}

func TestACopierThatTakesOverAnotherListenersNameCopiesOnce(t *testing.T) {
	r, l := newRig(t), newReplica()
	renamed := r.viewing(view.Options{Rename: "z"})
	_, stop := r.started(&recorder{}, renamed)
	stop()
	r.started(l, renamed)
	l.expect(t, "begin [z], rows true", "z:copy@1?")
}

func TestASourceWithoutSnapshotsServesEveryListener(t *testing.T) {
	r, plain, copier := newRig(t), &recorder{}, newReplica()
	r.capture()
	streamOnly := func(c *Config) { c.Snapshot = nil }
	first, _ := r.started(plain, streamOnly)
	second, _ := r.started(copier, streamOnly, func(c *Config) { c.Name = "copier" })
	for _, inserts := range [][]string{{"a:1", "other:x"}, {"a:2", "b:1"}} {
		last := r.commit(inserts...)
		r.wait(first, last)
		r.wait(second, last)
	}
	plain.expect(t, "a:1", "a:2", "b:1")
	copier.expect(t, "begin [a], rows false", "a:1", "begin [b], rows false", "a:2", "b:1")
}

func TestWhatAnEarlierActiveMayHaveDeliveredIsFlagged(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d, _ := r.started(l, func(c *Config) { c.Inherited = func() event.Position { return 2 } })
	r.wait(d, r.bundle("a:1", "a:2"))
	l.expect(t, "a:copy@1?", "a:1?", "a:2")
}
