package source_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/source"
)

var (
	errLost = errors.New("lost")
	insert  = &event.Event{Op: event.OpInsert, Table: &event.Table{TableName: event.TableName{Name: "t"}}}
)

type step func(ctx context.Context, sink source.Sink) error

func fail(err error) step { return func(context.Context, source.Sink) error { return err } }

// script is a connector and state listener that plays one step for each Init and Traverse.
type script struct {
	steps []step
	calls []string
	saved chan event.Position
}

func (s *script) play(ctx context.Context, call string, from source.Checkpoint, sink source.Sink) error {
	s.calls = append(s.calls, fmt.Sprint(call, from.Position))
	next := s.steps[0]
	s.steps = s.steps[1:]
	return next(ctx, sink)
}

func (s *script) note(call string) { s.calls = append(s.calls, call) }
func (*script) DefaultID() string  { return "script" }
func (s *script) Destroy() error   { s.note("destroy"); return nil }

func (s *script) Init(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	return s.play(ctx, "init", from, sink)
}

func (s *script) Traverse(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	return s.play(ctx, "traverse", from, sink)
}

func (s *script) SaveCheckpoint(ctx context.Context, safe source.Checkpoint, shutdown bool) error {
	if !shutdown {
		s.saved <- safe.Position
	} else if ctx.Err() == nil {
		s.note(fmt.Sprint("save", safe.Position))
	}
	return nil
}

func (s *script) ReachedAlive(connection.State, *connection.Connection)     { s.note("ALIVE") }
func (s *script) ReachedAliveSync(connection.State, *connection.Connection) { s.note("SYNC") }
func (s *script) ReachedPolling(connection.State, *connection.Connection)   { s.note("POLLING") }
func (s *script) ReachedDead(connection.State, *connection.Connection)      { s.note("DEAD") }

func setUp(t *testing.T, onError source.ErrorHandler, steps ...step) (*script, *source.Runner, *eventqueue.Queue) {
	queue, err := eventqueue.Open(t.TempDir(), eventqueue.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = queue.Close() })
	s := &script{steps: steps, saved: make(chan event.Position, 1000)}
	return s, source.NewRunner(source.RunnerConfig{
		Connector: s, Store: capture.New(queue), Delay: connection.FixedDelay(0), OnError: onError,
		StateListeners: []connection.StateListener{s},
	}), queue
}

func commit(sink source.Sink, position event.Position) error {
	sink.Begin(event.Transaction{Position: position})
	return errors.Join(sink.Add(insert), sink.Commit(nil))
}

func commitAndFail(position event.Position) step {
	return func(_ context.Context, sink source.Sink) error { return errors.Join(commit(sink, position), errLost) }
}

func deadline(t *testing.T) (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), 30*time.Second)
}

func TestRunnerRetriesAndResumesFromWhatIsDurable(t *testing.T) {
	ctx, stop := deadline(t)
	defer stop()
	s, runner, queue := setUp(t, nil,
		fail(errLost), fail(errLost),
		func(_ context.Context, sink source.Sink) error { return sink.Advance(source.Checkpoint{Position: 5}) },
		func(_ context.Context, sink source.Sink) error {
			err := errors.Join(sink.Flush(), commit(sink, 6))
			sink.Begin(event.Transaction{Position: 7})
			return errors.Join(err, sink.Add(insert), errLost)
		},
		fail(connection.Rejected(errLost)), fail(nil),
		func(_ context.Context, sink source.Sink) error {
			defer stop()
			return commit(sink, 7)
		})
	err := runner.Run(ctx)
	want := "init0 POLLING destroy init0 destroy init0 ALIVE traverse5 SYNC POLLING destroy init6 destroy init6 ALIVE traverse6 save7 destroy"
	if got := strings.Join(s.calls, " "); err != nil || got != want || queue.Head().Events != 2 {
		t.Errorf("got %s, %v, and %d events", got, err, queue.Head().Events)
	}
	if err := runner.WaitAlive(t.Context()); !errors.Is(err, source.ErrStopped) {
		t.Errorf("WaitAlive after the end: %v", err)
	}
}

func TestRunnerGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		onError source.ErrorHandler
		steps   []step
		want    string
	}{
		"on a fatal Init":     {nil, []step{fail(connection.Fatal(errLost))}, "init0 DEAD destroy"},
		"on a rejected Init":  {nil, []step{fail(connection.Rejected(errLost))}, "init0 DEAD destroy"},
		"on a fatal Traverse": {nil, []step{fail(nil), fail(connection.Fatal(errLost))}, "init0 ALIVE traverse0 DEAD save0 destroy"},
		"after failed Inits":  {source.GiveUpAfter(2), []step{fail(errLost), fail(errLost)}, "init0 POLLING destroy init0 DEAD destroy"},
		"only without progress": {
			source.GiveUpAfter(2), []step{fail(errLost), fail(nil), commitAndFail(1), fail(nil), fail(errLost)},
			"init0 POLLING destroy init0 ALIVE traverse0 POLLING destroy init1 ALIVE traverse1 DEAD save1 destroy",
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := deadline(t)
			defer stop()
			s, runner, _ := setUp(t, c.onError, c.steps...)
			err := runner.Run(ctx)
			if got := strings.Join(s.calls, " "); got != c.want || !errors.Is(err, errLost) || !errors.Is(runner.WaitAlive(ctx), errLost) {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestRunnerReleasesDurableCheckpointsWhileTraversing(t *testing.T) {
	ctx, stop := deadline(t)
	defer stop()
	s, runner, queue := setUp(t, nil, fail(nil), func(ctx context.Context, sink source.Sink) error {
		err := errors.Join(commit(sink, 1), sink.Flush())
		<-ctx.Done()
		return err
	})
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	if err := runner.WaitAlive(ctx); err != nil {
		t.Fatal(err)
	}
	select {
	case saved := <-s.saved:
		if saved != 1 || queue.Head().Position != 1 {
			t.Errorf("released %d with the queue at %d", saved, queue.Head().Position)
		}
	case <-ctx.Done():
		t.Error("nothing was released")
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestFailedWriteInterruptsAnIdleConnector(t *testing.T) {
	ctx, stop := deadline(t)
	defer stop()
	s, runner, queue := setUp(t, source.GiveUpAfter(1), fail(nil), func(ctx context.Context, sink source.Sink) error {
		_ = errors.Join(commit(sink, 1), sink.Flush())
		<-ctx.Done()
		return ctx.Err()
	})
	if err := errors.Join(queue.Close(), runner.Run(ctx)); !errors.Is(err, eventqueue.ErrClosed) || len(s.saved) > 0 {
		t.Errorf("got %v, and %d releases", err, len(s.saved))
	}
}

// allowance is a releasable checkpoint that stays where it is.
type allowance event.Position

func (a allowance) Checkpoint() source.Checkpoint {
	return source.Checkpoint{Position: event.Position(a)}
}
func (allowance) Changed() <-chan struct{} { return nil }

func TestRunnerReleasesOnlyWhatItIsAllowedTo(t *testing.T) {
	for allowed, want := range map[allowance]string{0: "init0 traverse9 destroy", 4: "init0 traverse9 save4 destroy"} {
		ctx, stop := deadline(t)
		s, _, queue := setUp(t, nil, func(_ context.Context, sink source.Sink) error { return commit(sink, 9) })
		s.steps = append(s.steps, func(context.Context, source.Sink) error {
			defer stop()
			if allowed > 0 && <-s.saved != event.Position(allowed) {
				t.Error("another position was released")
			}
			return nil
		})
		err := source.NewRunner(source.RunnerConfig{Connector: s, Store: capture.New(queue), Releasable: allowed}).Run(ctx)
		if got := strings.Join(s.calls, " "); err != nil || got != want || len(s.saved) > 0 {
			t.Errorf("got %s, %v, and %d more releases", got, err, len(s.saved))
		}
	}
}
