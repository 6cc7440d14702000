package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

func with(options Options) func(*Config) { return func(c *Config) { c.Options = options } }

// viewing gives table a options.
func (r *rig) viewing(options view.Options) func(*Config) {
	return func(c *Config) {
		var err error
		c.View, err = view.New(view.Rules{{Pattern: c.Tables[0], Options: options}, {Pattern: c.Tables[1]}}, nil)
		must(r.t, err)
	}
}

// started runs a dispatcher until it has caught up.
func (r *rig) started(l listener.Listener, changes ...func(*Config)) (d *Dispatcher, stop func()) {
	r.t.Helper()
	d = r.dispatcher(l, changes...)
	stop = r.run(d)
	r.wait(d, r.position)
	return d, stop
}

// bundle queues transactions at once, each given as inserts with spaces between them.
func (r *rig) bundle(transactions ...string) event.Position {
	r.bundled = true
	for _, inserts := range transactions {
		r.commit(strings.Fields(inserts)...)
	}
	r.bundled = false
	must(r.t, r.sink.Sync())
	return r.position
}

func (r *rig) holds(d *Dispatcher, cause string) (s Status) {
	r.t.Helper()
	testdb.Eventually(r.t, "the listener to hold", func() error {
		if s = d.Status(); s.State != Holding || !strings.Contains(s.Error, cause) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	return s
}

// sizes notes the size of each batch from now on.
func (l *recorder) sizes() *[]int {
	var sizes []int
	l.refuseWith(func(batch event.Batch) error {
		sizes = append(sizes, len(batch.Events))
		return nil
	})
	return &sizes
}

func TestBatchesKeepToTheirSizeAndEndAtCommits(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d, stop := r.started(l, with(Options{BatchSize: 3}))
	stop()
	sizes := l.sizes()
	last := r.bundle("a:1", "a:2 other:x", "a:3 a:4", "a:5 a:6 a:7 a:8", "a:9", "a:10 a:11", "a:12")
	r.run(d)
	r.wait(d, last)
	if want := []int{2, 2, 4, 3, 1}; !slices.Equal(*sizes, want) {
		t.Errorf("the batches had %v events, want %v", *sizes, want)
	}
}

func TestABatchWaitsForItsIntervalUnlessItIsFull(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d, stop := r.started(l, with(Options{BatchSize: 3, BatchInterval: time.Hour}))
	sizes := l.sizes()
	r.commit("a:1")
	r.commit("a:2")
	r.wait(d, r.commit("a:3"))
	stop()
	d, _ = r.started(l, with(Options{BatchSize: 3, BatchInterval: time.Millisecond}))
	r.wait(d, r.commit("a:4"))
	if want := []int{3, 1}; !slices.Equal(*sizes, want) {
		t.Errorf("the batches had %v events, want %v", *sizes, want)
	}
}

func TestWithoutASnapshotOnlyChangesArriveAndABreakHolds(t *testing.T) {
	r, l := newRig(t), &recorder{}
	r.commit("a:earlier")
	d, stop := r.started(l, with(Options{NoSnapshot: true}))
	r.commit("a:1")
	r.capture("a", "b", "other")
	r.wait(d, r.commit("b:1"))
	l.expect(t, "a:1", "b:1")

	r.capture("b")
	r.capture("a", "b")
	r.holds(d, "changes to table a were missed")
	stop()
	must(t, d.Resync(d.Tables[:1]))
	r.run(d)
	r.wait(d, r.commit("b:2"))
	if !strings.HasPrefix(l.seen[0], "a:copy@") || len(l.seen) != 2 {
		t.Errorf("after a resync the listener saw %v", l.seen)
	}
}

// logCounter counts the lines that hold a phrase.
type logCounter struct {
	phrase string
	atomic.Int32
}

func (c *logCounter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), c.phrase) {
		c.Add(1)
	}
	return len(line), nil
}

type listenerFunc func(context.Context, event.Batch) error

func (f listenerFunc) ProcessEvents(ctx context.Context, batch event.Batch) error {
	return f(ctx, batch)
}

func TestAStuckListenerRaisesItsAlertAndDelaysNoOther(t *testing.T) {
	r, release, alerts := newRig(t), make(chan struct{}), &logCounter{phrase: "alert_threshold"}
	stuck, _ := r.started(listenerFunc(func(ctx context.Context, batch event.Batch) error {
		if !batch.IsCopy() {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return nil
	}), with(Options{AlertThreshold: 50 * time.Millisecond}), func(c *Config) { c.Name, c.Log = "stuck", slog.New(slog.NewTextHandler(alerts, nil)) })
	other, _ := r.started(&recorder{})
	r.commit("a:1")
	r.wait(other, r.commit("a:2"))
	testdb.Eventually(t, "the alert", func() error {
		if s := stuck.Status(); s.Alert == "" || alerts.Load() == 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	close(release)
	if r.wait(stuck, r.position); stuck.Status().Alert != "" {
		t.Errorf("the alert outlasts the backlog: %+v", stuck.Status())
	}
}

type starter struct {
	recorder
	starts int
}

func (l *starter) Start(context.Context) error {
	if l.starts++; l.starts == 1 {
		panic("not yet")
	}
	return nil
}

func TestStartIsTriedUntilItSucceedsAndAFailedChunkComesAgain(t *testing.T) {
	r, l, calls := newRig(t), &starter{}, 0
	l.refuse = func(event.Batch) error {
		if calls++; calls == 1 {
			r.commit("a:1")
			return errors.New("not now")
		}
		return nil
	}
	d := r.dispatcher(l)
	r.run(d)
	r.wait(d, 2)
	if l.expect(t, "a:copy@1?", "a:1"); l.starts != 2 {
		t.Errorf("Start was called %d times", l.starts)
	}
}

func TestAListenerSetsTheLeastDelay(t *testing.T) {
	d := newRig(t).dispatcher(&recorder{})
	for asked, want := range map[time.Duration]time.Duration{0: time.Millisecond, time.Minute: time.Minute, 48 * time.Hour: time.Hour} {
		if got := d.retryDelay(fmt.Errorf("wrapped: %w", listener.RetryAfter(asked, errors.New("busy")))); got != want {
			t.Errorf("asked for %s, got %s", asked, got)
		}
	}
}
