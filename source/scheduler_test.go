package source_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

var items = &event.Table{TableName: event.TableName{Name: "items"}, Key: []int{0}, Columns: []event.Column{
	{Name: "key", Type: event.Type{Kind: event.KindText}}, {Name: "value", Type: event.Type{Kind: event.KindText}},
}}

func item(key, value string) event.Row {
	return event.Row(nil).AppendString(event.Plain, key).AppendString(event.Plain, value)
}

// shelf is a Traverser over a map. It notes each call, and lets a test decide how the call ends.
type shelf struct {
	source.Schedule
	rows map[string]string
	// on is given the call, and how often that has been made.
	on func(call string, times int) error

	mu    sync.Mutex
	calls []string
	times map[string]int
}

func (s *shelf) call(name string) error {
	s.mu.Lock()
	s.calls = append(s.calls, name)
	s.times[name]++
	times := s.times[name]
	s.mu.Unlock()
	if s.on == nil {
		return nil
	}
	return s.on(name, times)
}

func (*shelf) DefaultID() string            { return "shelf" }
func (s *shelf) Init(context.Context) error { return s.call("init") }
func (s *shelf) Destroy() error             { return s.call("destroy") }

func (s *shelf) Describe(context.Context) ([]*event.Table, error) {
	return []*event.Table{items}, s.call("describe")
}

func (s *shelf) TraverseAll(_ context.Context, t *source.Traversal) error {
	if err := s.call("all" + string(t.Resume())); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		if key <= string(t.Resume()) {
			continue
		}
		if err := errors.Join(t.Put(items, item(key, s.rows[key])), t.Checkpoint([]byte(key))); err != nil {
			return err
		}
		if s.on != nil {
			if err := s.on("row "+key, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// countingShelf is Incremental and a CursorSaver too. Its cursor gains an "i" at each traversal.
type countingShelf struct{ *shelf }

func (s countingShelf) TraverseChanges(_ context.Context, t *source.Traversal) error {
	if err := s.call("changes"); err != nil {
		return err
	}
	return t.SetCursor(append(t.Cursor(), 'i'))
}

func (s countingShelf) SaveCursor(_ context.Context, safe []byte, shutdown bool) error {
	if !shutdown {
		return nil
	}
	return s.call("save:" + string(safe))
}

// rig is a data directory, on which schedulers run one after another.
type rig struct {
	*testing.T
	config  source.SchedulerConfig
	onError source.ErrorHandler
	queue   *eventqueue.Queue
	read    event.Position
	// stop ends the run.
	stop func()
}

func newRig(t *testing.T) *rig {
	queue, err := eventqueue.Open(t.TempDir(), eventqueue.Options{})
	testdb.Must(t, err)
	t.Cleanup(func() { _ = queue.Close() })
	all, err := event.ParsePattern("*")
	testdb.Must(t, err)
	return &rig{T: t, queue: queue, config: source.SchedulerConfig{Dir: t.TempDir(), Tables: event.Selection{all}}}
}

// run returns the calls of a run, which lasts until it gives up, is stopped, or beside returns.
func (r *rig) run(s *shelf, as source.Traverser, beside func(context.Context, *source.Scheduler)) (calls string, err error) {
	ctx, stop := deadline(r.T)
	defer stop()
	r.stop, s.calls, s.times = stop, nil, map[string]int{}
	scheduler, err := source.NewScheduler(as, r.config)
	testdb.Must(r.T, err)
	hear := func(name string) func(connection.State, *connection.Connection) {
		return func(connection.State, *connection.Connection) { _ = s.call(name) }
	}
	runner := source.NewRunner(source.RunnerConfig{
		Connector: scheduler, Store: capture.New(r.queue), Delay: connection.FixedDelay(0), OnError: r.onError,
		StateListeners: []connection.StateListener{connection.StateFuncs{Alive: hear("ALIVE"), AliveSync: hear("SYNC"), Polling: hear("POLLING"), Dead: hear("DEAD")}},
	})
	var helper sync.WaitGroup
	if beside != nil {
		helper.Go(func() {
			defer stop()
			if runner.WaitAlive(ctx) == nil {
				beside(ctx, scheduler)
			}
		})
	}
	err = runner.Run(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		r.Error("the run did not end")
	}
	stop()
	helper.Wait()
	return strings.Join(s.calls, " "), err
}

// sync runs until one whole traversal is in the queue.
func (r *rig) sync(s *shelf) (calls string) {
	r.Helper()
	r.config.Once = true
	calls, err := r.run(s, s, func(ctx context.Context, scheduler *source.Scheduler) {
		if _, err := scheduler.Barrier(ctx); err != nil {
			r.Error(err)
		}
	})
	testdb.Must(r.T, err)
	return calls
}

// expect compares the events that it has not yet seen.
func (r *rig) expect(want string) {
	r.Helper()
	reader, err := r.queue.Read(r.read)
	testdb.Must(r.T, err)
	defer reader.Close()
	var events []event.Event
	for {
		block, ok, err := reader.Next()
		if testdb.Must(r.T, err); !ok {
			break
		}
		events, err = new(event.Decoder).Decode(block, events)
		testdb.Must(r.T, err)
	}
	var shown []string
	for _, e := range events {
		text := string(e.Op)
		for _, v := range append(e.Before.Values(nil), e.After.Values(nil)...) {
			text += string(v.Data)
		}
		shown = append(shown, text)
	}
	if r.read = r.queue.Head().Position; strings.Join(shown, " ") != want {
		r.Errorf("got the events %q, want %q", shown, want)
	}
}

func TestOrderOfLifecycleCalls(t *testing.T) {
	no, fatal := false, connection.Fatal(errLost)
	soon, never := time.Millisecond, time.Hour
	for name, c := range map[string]struct {
		schedule    source.Schedule
		incremental bool
		once        bool
		onError     source.ErrorHandler
		// script says, for a call and its number, how it fails; for nil, the run is stopped there.
		script map[string]error
		want   string
	}{
		"full traversals": {
			schedule: source.Schedule{Interval: soon}, script: map[string]error{"all2": nil},
			want: "init describe ALIVE all SYNC describe all destroy",
		},
		"a full one and then incremental ones": {
			schedule: source.Schedule{Interval: soon}, incremental: true, script: map[string]error{"changes3": nil},
			want: "init describe ALIVE all SYNC changes changes changes save:iii destroy",
		},
		"a full one first, even if not at the start": {
			schedule: source.Schedule{Interval: soon, AtStart: &no}, incremental: true, script: map[string]error{"changes1": nil},
			want: "init describe ALIVE describe all SYNC changes save:i destroy",
		},
		"a fatal Init": {script: map[string]error{"init1": fatal}, want: "init DEAD destroy"},
		"a retried Init": {
			script: map[string]error{"init1": errLost, "describe1": errLost, "SYNC1": nil},
			want:   "init POLLING destroy init describe destroy init describe ALIVE all SYNC destroy",
		},
		"a fatal traversal": {
			schedule: source.Schedule{OnError: source.CarryOn}, script: map[string]error{"all1": fatal},
			want: "init describe ALIVE all DEAD destroy",
		},
		"backing off": {
			schedule: source.Schedule{Interval: never}, script: map[string]error{"all1": errLost, "SYNC1": nil},
			want: "init describe ALIVE all POLLING destroy init describe ALIVE all SYNC destroy",
		},
		"giving up": {
			onError: source.GiveUpAfter(2), script: map[string]error{"all1": errLost, "all2": errLost},
			want: "init describe ALIVE all POLLING destroy init describe ALIVE all DEAD destroy",
		},
		"carrying on": {
			schedule: source.Schedule{Interval: soon, OnError: source.CarryOn}, onError: source.GiveUpAfter(1),
			script: map[string]error{"all1": errLost, "all2": errLost, "SYNC1": nil},
			want:   "init describe ALIVE all POLLING describe all describe all ALIVE SYNC destroy",
		},
		"failing once": {
			schedule: source.Schedule{OnError: source.CarryOn}, once: true, script: map[string]error{"all1": errLost},
			want: "init describe ALIVE all DEAD destroy",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, s := newRig(t), &shelf{Schedule: c.schedule}
			r.config.Once, r.onError = c.once, c.onError
			s.on = func(call string, times int) error {
				err, scripted := c.script[fmt.Sprint(call, times)]
				if scripted && err == nil {
					r.stop()
				}
				return err
			}
			var as source.Traverser = s
			if c.incremental {
				as = countingShelf{s}
			}
			calls, err := r.run(s, as, nil)
			if calls != c.want || errors.Is(err, errLost) != strings.Contains(c.want, "DEAD") {
				t.Errorf("got %s, %v", calls, err)
			}
		})
	}
}

func TestNothingIsTraversedAtTheStartUnlessAskedFor(t *testing.T) {
	r, s := newRig(t), &shelf{Schedule: source.Schedule{Interval: time.Hour, AtStart: new(false)}}
	calls, err := r.run(s, s, func(ctx context.Context, scheduler *source.Scheduler) {
		_ = s.call("wait")
		if _, err := scheduler.Barrier(ctx); err != nil {
			t.Error(err)
		}
	})
	if want := "init describe ALIVE wait describe all"; err != nil || !strings.HasPrefix(calls, want) || strings.Count(calls, "all") != 1 {
		t.Errorf("got %s, %v", calls, err)
	}
}

func TestOnlyDifferencesAreSent(t *testing.T) {
	r, s := newRig(t), &shelf{rows: map[string]string{"a": "1", "b": "2", "c": "3"}}
	if calls := r.sync(s); strings.Count(calls, "all") != 1 {
		t.Errorf("running once made the calls %s", calls)
	}
	r.expect("ca1 cb2 cc3")
	r.sync(s)
	r.expect("")
	s.rows = map[string]string{"b": "secret", "c": "3", "d": "4"}
	r.sync(s)
	r.expect("ubsecret cd4 da")

	files, err := filepath.Glob(filepath.Join(r.config.Dir, "*", "*"))
	if testdb.Must(t, err); len(files) != 1 {
		t.Fatalf("the state is in %q", files)
	}
	if content, err := os.ReadFile(files[0]); err != nil || strings.Contains(string(content), "secret") {
		t.Errorf("the fingerprints hold a value, or: %v", err)
	}
}

func TestAStoppedTraversalResumesAndStillFindsDeletes(t *testing.T) {
	r, s := newRig(t), &shelf{rows: map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}}
	r.sync(s)
	r.expect("ca1 cb2 cc3 cd4")

	s.rows, r.config.Once = map[string]string{"b": "2", "c": "5", "d": "6"}, false
	s.on = func(call string, _ int) error {
		if call == "row c" || call == "SYNC" {
			r.stop()
		}
		return map[string]error{"row c": context.Canceled}[call]
	}
	_, err := r.run(s, s, nil)
	testdb.Must(t, err)
	r.expect("uc5")
	if calls, err := r.run(s, s, nil); err != nil || calls != "init describe ALIVE allc SYNC destroy" {
		t.Errorf("got %s, %v", calls, err)
	}
	r.expect("ud6 da")
}

func TestLostFingerprintsDoNotHideDeletes(t *testing.T) {
	for resend, want := range map[bool]string{false: "t cb2 cc3", true: "cb2 cc3"} {
		r, s := newRig(t), &shelf{rows: map[string]string{"a": "1", "b": "2"}}
		r.sync(s)
		r.expect("ca1 cb2")
		r.config.Dir, r.config.Resend, s.rows = t.TempDir(), resend, map[string]string{"b": "2", "c": "3"}
		if !resend {
			s.on = func(call string, _ int) error { return map[string]error{"row b": errLost}[call] }
			if _, err := r.run(s, s, nil); !errors.Is(err, errLost) {
				t.Fatal(err)
			}
			r.expect("") // listeners never see the table half filled
		}
		s.on = nil
		r.sync(s)
		r.expect(want)
		r.sync(s)
		r.expect("")
	}
}

func TestTheIDNamesTheState(t *testing.T) {
	r, s := newRig(t), &shelf{rows: map[string]string{"a": "1"}}
	r.sync(s)
	r.expect("ca1")
	r.config.ID = "another"
	if _, err := r.run(s, s, nil); !connection.IsFatal(err) || !strings.Contains(err.Error(), `id: "shelf"`) {
		t.Errorf("got %v", err)
	}
	r.config.ID = "shelf"
	r.sync(s)
	r.expect("")
}

func TestARowThatAListenerFetchedInPassingIsSentAgain(t *testing.T) {
	r, s := newRig(t), &shelf{rows: map[string]string{"a": "1", "b": "2", "c": "3"}}
	r.sync(s)
	r.expect("ca1 cb2 cc3")
	r.config.Once, s.AtStart = false, new(false)
	_, err := r.run(s, s, func(ctx context.Context, scheduler *source.Scheduler) {
		for key, found := range map[string]event.Row{"a": item("a", "1"), "b": item("b", "9"), "c": nil, "d": item("d", "4"), "e": nil} {
			scheduler.Fetched(items, item(key, "parked"), found)
		}
		if _, err := scheduler.Barrier(ctx); err != nil {
			t.Error(err)
		}
	})
	testdb.Must(t, err)
	r.expect("ub2 uc3 dd")
}

func TestANewStreamStartsPastTheBookmarksOfAnEarlierOne(t *testing.T) {
	earlier, later, s := newRig(t), newRig(t), &shelf{rows: map[string]string{"a": "1"}}
	earlier.sync(s)
	end := earlier.queue.Head().Position
	time.Sleep(time.Until(time.Unix(0, int64(end))))
	if later.sync(s); later.queue.Captured().Since[items.TableName] <= end {
		t.Errorf("the stream starts at %v, and the earlier one reached %d", later.queue.Captured().Since, end)
	}
}

func TestSnapshotsHoldJustWhatTheStreamLacks(t *testing.T) {
	r, s := newRig(t), &shelf{rows: map[string]string{"a": "1", "b": "2"}}
	r.sync(s)
	first := r.queue.Head().Position
	r.expect("ca1 cb2")
	s.rows["b"] = "3"
	_, err := r.run(s, s, func(ctx context.Context, scheduler *source.Scheduler) {
		take := func(after event.Position, noRows bool) (at event.Position, text string) {
			snapshot, err := scheduler.SnapshotAfter(ctx, []event.TableName{items.TableName}, after, noRows)
			if err != nil {
				return 0, err.Error()
			}
			defer snapshot.Close()
			if err := snapshot.Read(ctx, snapshot.Tables()[0], 0, func(rows []event.Row) error {
				for _, row := range rows {
					text += string(row.At(0).Data) + string(row.At(1).Data)
				}
				return nil
			}); err != nil {
				return 0, err.Error()
			}
			return snapshot.Position(), text
		}
		if at, rows := take(0, false); at != r.queue.Captured().Since[items.TableName] || rows != "" {
			t.Errorf("a first listener gets %q at %d", rows, at)
		}
		if at, rows := take(0, true); at != first || rows != "" {
			t.Errorf("a listener that wants no rows gets %q at %d, want %d", rows, at, first)
		}
		if at, rows := take(first, false); at != r.queue.Head().Position || rows != "a1b3" {
			t.Errorf("a later listener gets %q at %d", rows, at)
		}
	})
	testdb.Must(t, err)
	r.expect("ub3")
}

// barredScript has a backlog up to position 2.
type barredScript struct{ *script }

func (barredScript) Barrier(context.Context) (event.Position, error) { return 2, nil }

func TestTheSourceIsInSyncOnlyOnceItsBacklogIsDurable(t *testing.T) {
	ctx, stop := deadline(t)
	defer stop()
	s, _, queue := setUp(t, nil, fail(nil), func(ctx context.Context, sink source.Sink) error {
		err := errors.Join(sink.Flush(), commit(sink, 1), sink.Flush(), commit(sink, 2), sink.Flush())
		<-ctx.Done()
		return err
	})
	var reached event.Position
	err := source.NewRunner(source.RunnerConfig{Connector: barredScript{s}, Store: capture.New(queue), StateListeners: []connection.StateListener{
		connection.StateFuncs{AliveSync: func(connection.State, *connection.Connection) {
			reached = queue.Head().Position
			stop()
		}},
	}}).Run(ctx)
	if err != nil || reached != 2 {
		t.Errorf("in sync at position %d: %v", reached, err)
	}
}
