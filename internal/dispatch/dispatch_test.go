package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a real queue with a scripted source of the tables a, b and other.
type rig struct {
	t      *testing.T
	queue  *eventqueue.Queue
	sink   *capture.Capture
	tables map[string]*event.Table

	mu       sync.Mutex
	position event.Position
	// bundled is set while commits wait to share a block.
	bundled bool
}

func newRig(t *testing.T) *rig {
	queue, err := eventqueue.Open(t.TempDir(), eventqueue.Options{Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, queue.Close()) })
	r := &rig{t: t, queue: queue, sink: capture.New(queue), tables: map[string]*event.Table{}, position: 1}
	for _, name := range []string{"a", "b", "other"} {
		r.tables[name] = &event.Table{TableName: event.TableName{Name: name}, Columns: []event.Column{{Name: "v"}}}
	}
	must(t, r.sink.Advance(source.Checkpoint{Position: 1}))
	must(t, r.sink.Sync())
	r.capture("a", "other")
	return r
}

func (r *rig) capture(tables ...string) {
	var names []event.TableName
	for _, name := range tables {
		names = append(names, event.TableName{Name: name})
	}
	must(r.t, r.sink.Capturing(names, r.position))
}

// commit queues one transaction of "table:value" inserts.
func (r *rig) commit(inserts ...string) event.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.position++
	r.sink.Begin(event.Transaction{Position: r.position, CommitMicros: time.Now().Add(-time.Minute).UnixMicro()})
	for _, insert := range inserts {
		table, value, _ := strings.Cut(insert, ":")
		must(r.t, r.sink.Add(&event.Event{Op: event.OpInsert, Table: r.tables[table], After: event.Row(nil).AppendString(event.Plain, value)}))
	}
	must(r.t, r.sink.Commit(nil))
	if !r.bundled {
		must(r.t, r.sink.Sync())
	}
	return r.position
}

// snapshot gives each table one row, which tells the snapshot's position.
type snapshot struct {
	position event.Position
	tables   []*event.Table
}

func (s snapshot) Position() event.Position { return s.position }
func (snapshot) State() []byte              { return nil }
func (s snapshot) Tables() []*event.Table   { return s.tables }
func (snapshot) Parts(*event.Table) int     { return 1 }
func (snapshot) Close() error               { return nil }

func (s snapshot) Read(_ context.Context, _ *event.Table, _ int, emit func([]event.Row) error) error {
	return emit([]event.Row{event.Row(nil).AppendString(event.Plain, fmt.Sprint("copy@", s.position))})
}

func (r *rig) dispatcher(l listener.Listener, changes ...func(*Config)) *Dispatcher {
	var selection event.Selection
	for _, name := range []string{"a", "b"} {
		pattern, err := event.ParsePattern(name)
		must(r.t, err)
		selection = append(selection, pattern)
	}
	config := Config{Name: "l", Listener: l, Tables: selection, Queue: r.queue, Epoch: 1,
		Delay: connection.FixedDelay(time.Millisecond), Log: slog.New(slog.DiscardHandler),
		Snapshot: func(_ context.Context, names []event.TableName) (Snapshot, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			s := snapshot{position: r.position}
			for _, name := range names {
				if table := r.tables[name.Name]; table != nil {
					s.tables = append(s.tables, table)
				}
			}
			return s, nil
		}}
	for _, change := range changes {
		change(&config)
	}
	d, err := New(config)
	must(r.t, err)
	return d
}

// run starts a dispatcher, and returns what drains it.
func (r *rig) run(d *Dispatcher) (stop func()) {
	drain, done := make(chan struct{}), make(chan error)
	go func() { done <- d.Run(context.Background(), drain) }()
	stop = sync.OnceFunc(func() {
		close(drain)
		must(r.t, <-done)
	})
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) wait(d *Dispatcher, position event.Position) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	must(r.t, d.Wait(ctx, position))
}

// recorder notes the events that it accepts, with a "?" on a possible duplicate.
type recorder struct {
	mu     sync.Mutex
	seen   []string
	refuse func(event.Batch) error
}

func (l *recorder) ProcessEvents(_ context.Context, batch event.Batch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse != nil {
		if err := l.refuse(batch); err != nil {
			return err
		}
	}
	for _, e := range batch.Events {
		note := e.Table.Name + ":" + strings.TrimSpace(string(e.After.At(0).Data))
		if e.PossibleDuplicate {
			note += "?"
		}
		l.seen = append(l.seen, note)
	}
	return nil
}

func (l *recorder) refuseWith(refuse func(event.Batch) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refuse = refuse
}

func (l *recorder) expect(t *testing.T, want ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.seen, want) {
		t.Fatalf("the listener saw %v, want %v", l.seen, want)
	}
	l.seen = nil
}

func TestChangesThatACopyHoldsAreSkipped(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	r.commit("a:in the copy")
	r.run(d)
	r.wait(d, 2)
	r.wait(d, r.commit("a:1", "other:x", "a:2"))
	l.expect(t, "a:copy@2", "a:1", "a:2")

	r.capture("a", "b", "other")
	r.wait(d, 3)
	r.wait(d, r.commit("b:1"))
	l.expect(t, "b:copy@3", "b:1")
}

func TestABreakInCaptureForcesANewCopy(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	r.run(d)
	r.wait(d, 1)
	r.capture("other")
	r.commit("other:x")
	r.capture("a", "other")
	r.wait(d, 2)
	l.expect(t, "a:copy@1", "a:copy@2")
}

func TestWhatWasQueuedBeforeABreakComesAheadOfTheNewCopy(t *testing.T) {
	r, l := newRig(t), &recorder{}
	_, stop := r.started(l)
	stop()
	r.commit("a:queued")
	r.capture("other")
	r.commit("other:x")
	r.capture("a", "other")
	d := r.dispatcher(l, func(c *Config) {
		snapshot := c.Snapshot
		c.Snapshot = func(ctx context.Context, tables []event.TableName) (Snapshot, error) {
			r.commit("a:just before")
			return snapshot(ctx, tables)
		}
	})
	r.run(d)
	r.wait(d, 4)
	l.expect(t, "a:copy@1", "a:queued?", "a:just before", "a:copy@4?")
}

func TestAFailedBatchHoldsAndComesAgainFlagged(t *testing.T) {
	for name, refuse := range map[string]func(event.Batch) error{
		"error": func(event.Batch) error { return errors.New("not now") },
		"panic": func(event.Batch) error { panic("not now") },
	} {
		t.Run(name, func(t *testing.T) {
			r, l := newRig(t), &recorder{}
			d := r.dispatcher(l)
			r.run(d)
			r.wait(d, r.position)
			r.wait(d, r.commit("a:1"))
			l.refuseWith(refuse)
			position := r.commit("a:2", "a:3")
			testdb.Eventually(t, "the listener holds", func() error {
				if s := d.Status(); s.State != Holding || !strings.Contains(s.Error, "not now") || s.QueuedEvents != 2 || s.LagSeconds < 60 {
					return fmt.Errorf("%+v", s)
				}
				return nil
			})
			l.refuseWith(nil)
			r.wait(d, position)
			r.wait(d, r.commit("a:4"))
			l.expect(t, "a:copy@1", "a:1", "a:2?", "a:3?", "a:4")
			if s := d.Status(); s.State != Running || s.Error != "" || s.QueuedEvents != 0 || s.LagSeconds != 0 {
				t.Errorf("after the hold: %+v", s)
			}
		})
	}
}

func TestARestartGoesOnFromTheCursor(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	stop := r.run(d)
	r.wait(d, r.position)
	r.wait(d, r.commit("a:1"))
	stop()
	r.commit("a:2")
	d = r.dispatcher(l)
	r.run(d)
	r.wait(d, r.commit("a:3"))
	l.expect(t, "a:copy@1", "a:1", "a:2?", "a:3")
}

func TestALargeTransactionContinuesAndRestartsFromItsBeginning(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	stop := r.run(d)
	r.wait(d, r.position)
	stop()
	l.expect(t, "a:copy@1")

	var large []string
	for i := range 3 * maxBatchBytes / 100_000 {
		large = append(large, "a:"+strconv.Itoa(i)+strings.Repeat(" ", 100_000))
	}
	d = r.dispatcher(l)
	r.commit("a:before")
	r.commit(large...)
	last := r.commit("a:after")
	var shape []string
	l.refuseWith(func(batch event.Batch) error {
		first := strings.TrimSpace(string(batch.Events[0].After.At(0).Data))
		if batch.Continues && batch.Position != 0 {
			t.Errorf("a batch that continues has position %d", batch.Position)
		}
		if shape = append(shape, fmt.Sprint(first, " ", batch.Continues)); len(shape) == 3 {
			return errors.New("not now")
		}
		return nil
	})
	r.run(d)
	r.wait(d, last)
	if want := []string{"before false", "0 true", shape[2], "0 true"}; !slices.Equal(shape[:4], want) || !strings.HasSuffix(shape[len(shape)-1], "false") {
		t.Errorf("batches began with %q", shape)
	}
	tail := l.seen[len(l.seen)-len(large)-1:]
	for i := range large {
		if got := strings.TrimSuffix(tail[i], "?"); got != "a:"+strconv.Itoa(i) {
			t.Fatalf("event %d is %s", i, got)
		}
	}
}

func TestRunEndsWhenRetryingCannotHelp(t *testing.T) {
	for name, c := range map[string]struct {
		err          error
		limit, calls int
	}{"fatal": {connection.Fatal(errors.New("no")), 0, 1}, "too often": {errors.New("no"), 3, 3}} {
		t.Run(name, func(t *testing.T) {
			calls := 0
			d := newRig(t).dispatcher(&recorder{refuse: func(event.Batch) error { calls++; return c.err }})
			d.GiveUpAfter = c.limit
			if err := d.Run(t.Context(), nil); !errors.Is(err, c.err) || calls != c.calls {
				t.Errorf("got %v after %d calls", err, calls)
			}
		})
	}
}

// owner stores its position with what it has seen.
type owner struct {
	recorder
	position event.Position
}

func (l *owner) Resume(context.Context, listener.Claim) (listener.Checkpoint, error) {
	return listener.Checkpoint{Position: l.position}, nil
}

func (l *owner) ProcessEvents(ctx context.Context, batch event.Batch) error {
	err := l.recorder.ProcessEvents(ctx, batch)
	l.position = max(l.position, batch.Position)
	if err == nil && len(batch.Events) > 0 && !batch.IsCopy() {
		return errors.New("the answer to the commit was lost")
	}
	return err
}

func TestAnOwnersCheckpointDecidesAfterDoubt(t *testing.T) {
	r, l := newRig(t), &owner{}
	d := r.dispatcher(l)
	stop := r.run(d)
	r.wait(d, r.position)
	r.wait(d, r.commit("a:1"))
	r.wait(d, r.commit("a:2"))
	last := r.commit("other:x")
	r.wait(d, last)
	stop()
	l.expect(t, "a:copy@1", "a:1", "a:2")
	if cursor, _ := r.queue.Cursor("l"); l.position != last || cursor.Position != last {
		t.Errorf("the checkpoint is at %d and the cursor at %d, want %d", l.position, cursor.Position, last)
	}
}

func TestAnOwnerThatLostItsCheckpointIsCopiedAgain(t *testing.T) {
	r := newRig(t)
	d, stop := r.started(&owner{})
	r.wait(d, r.commit("a:1"))
	stop()
	emptied := &owner{}
	d, _ = r.started(emptied)
	r.wait(d, r.commit("a:2"))
	emptied.expect(t, "a:copy@2?", "a:2")
}
