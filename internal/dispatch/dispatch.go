// Package dispatch carries events from a queue to one listener: it copies the tables that the
// listener lacks, gathers batches, retries them, and moves the listener's cursor.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

// warnEvery spaces the warnings of one hold.
const warnEvery = time.Minute

// Config is what a Dispatcher is made from.
type Config struct {
	// Name is the listener's, and names its cursor.
	Name     string
	Listener listener.Listener
	Tables   event.Selection
	// View applies the options of those tables. Nil is none. The listener's Source must be this View's.
	View *view.View
	Options
	Queue *eventqueue.Queue
	// Snapshot opens a view of those of the tables that still exist. It is nil, as Prove is, for
	// a source that has only a stream.
	Snapshot func(ctx context.Context, tables []event.TableName) (Snapshot, error)
	// SnapshotAfter, if set, is called in place of Snapshot. It is told how far the listener has
	// come, and whether it takes no rows. Then it too gets only what follows the snapshot's position.
	SnapshotAfter func(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (Snapshot, error)
	// Prove checks that a checkpoint lies in the same history of the source as one of the queue's.
	// A refutation is marked with connection.Fatal.
	Prove func(ctx context.Context, other, queued eventqueue.Checkpoint) error
	// Epoch and Holder are those of the listener.Claim.
	Epoch  uint64
	Holder string
	// Leased, if set, is asked before each batch to a listener that no checkpoint of its own fences.
	Leased func() bool
	// Inherited, if set, returns the position up to which an earlier active may have delivered, or
	// one past all others while that is unknown.
	Inherited func() event.Position
	// Delay spaces retries. Nil is connection.DefaultDelay.
	Delay connection.DelayStrategy
	// GiveUpAfter ends Run at so many failures with no progress between them. Zero is never.
	GiveUpAfter int
	Log         *slog.Logger
}

// Dispatcher serves one listener.
type Dispatcher struct {
	Config
	progress progress
	backlog  backlog
	started  bool
	failures int
	// suspect is where a bad transaction lies, and parked the last one that was parked.
	suspect suspect
	parked  event.Position
	// replays brings requests, and replaying is the one in hand.
	replays   chan *replay
	replaying *replay
	// undeclared holds tables of a source without snapshots, which a Copier has yet to hear of.
	undeclared []*event.Table
	// warnedAt is when a hold was last logged.
	warnedAt time.Time
	// attempted is the position up to which the listener may have seen events.
	attempted event.Position
	// mayHaveCopied is set if the listener may have seen rows of an unfinished copy.
	mayHaveCopied bool
	// uncapturedSince is when a copied table was first found to be out of capture, if one is.
	uncapturedSince time.Time
	// vanished holds the captured tables that a snapshot did not find, as of the given list.
	vanished map[event.TableName]*eventqueue.Captured
	// listed is a list of captured tables, and listedBy the queue's head once that list was there.
	listed   *eventqueue.Captured
	listedBy event.Position
	// givenUp holds tables whose copies are to be voided at the next resume.
	givenUp  []event.TableName
	attempts map[event.TableName]attempt
	// limiter is nil unless the rate of copies is limited.
	limiter *rate.Limiter
	// escaped is set while the listener holds for data that may have escaped its options.
	escaped atomic.Bool
	staging
}

// New makes a Dispatcher. From then on the queue keeps what the listener has not handled.
func New(config Config) (*Dispatcher, error) {
	if config.Delay == nil {
		config.Delay = connection.DefaultDelay
	}
	config.ErrorTries = cmp.Or(config.ErrorTries, defaultErrorTries)
	if config.Inherited == nil {
		config.Inherited = func() event.Position { return 0 }
	}
	d := newDispatcher(config)
	head := d.Queue.Head().Position
	cursor, known := d.Queue.Cursor(d.Name)
	if known {
		d.attempted, d.mayHaveCopied = head, true
	} else {
		cursor.Position, d.mayHaveCopied = head, d.Inherited() > head
		if err := d.Queue.SetCursor(d.Name, cursor); err != nil {
			return nil, err
		}
	}
	d.progress.standing = standing{acknowledged: cursor.Position, consistent: known && d.seemsWhole(cursor)}
	return d, nil
}

func newDispatcher(config Config) *Dispatcher {
	return &Dispatcher{
		Config: config, replays: make(chan *replay), limiter: newLimiter(config.CopyRate),
		vanished: map[event.TableName]*eventqueue.Captured{}, attempts: map[event.TableName]attempt{},
	}
}

// Run delivers events until drain is closed, which lets the current batch finish, or ctx ends.
// It returns an error only if the listener failed fatally, or too often. It may be called again.
func (d *Dispatcher) Run(ctx context.Context, drain <-chan struct{}) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	// What is not a batch of the stream can be done again, so it ends at once on a drain.
	eager, cancel := context.WithCancel(ctx)
	defer cancel()
	helpers.Go(func() {
		select {
		case <-drain:
			cancel()
		case <-eager.Done():
		}
	})
	if d.AlertThreshold > 0 {
		helpers.Go(func() { d.watchLag(eager) })
	}
	d.progress.update(func(s *standing) { s.running, s.stopped = true, false })
	defer d.progress.update(func(s *standing) { s.running, s.stopped = false, true })
	defer d.answerReplay(errNotRunning)
	defer d.closeAside()

	for eager.Err() == nil {
		err := d.serve(ctx, eager)
		if err == nil || eager.Err() != nil || errors.Is(err, listener.ErrResume) {
			continue
		}
		if err := d.recoverFrom(eager, err); err != nil {
			return err
		}
	}
	return nil
}

// serve takes up where the listener stands, and either copies what it lacks or follows the
// queue. It returns nil when it should be called again, or when eager has ended.
func (d *Dispatcher) serve(ctx, eager context.Context) error {
	at, err := d.resume(eager)
	if err == nil {
		err = d.beginResync(eager, at)
	}
	if err != nil {
		return err
	}
	if len(d.undeclared) > 0 {
		return d.declare(eager, at)
	}
	captured := d.Queue.Captured()
	missing := append(d.missing(at.Copied, captured), d.outdated(at, captured)...)
	if d.parent == nil {
		if err := d.reviewAside(eager, at, missing, captured); err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		if end := d.renamesEnd(at, missing, captured); at.reached < end {
			return d.followRenames(ctx, eager, at, end, captured)
		}
		return d.copy(ctx, eager, at, missing, captured)
	}
	d.progress.update(func(s *standing) {
		if s.copy.TablesDone < s.copy.Tables { // its tables were dropped or detached
			s.copy = CopyProgress{}
		}
	})
	if d.parent != nil && d.still {
		return d.standStill(eager, at, captured)
	}
	return d.follow(ctx, eager, at, forever)
}

// recoverFrom returns once it is time for another try, or with the error if there will be none.
func (d *Dispatcher) recoverFrom(ctx context.Context, err error) error {
	bad, isBad := errors.AsType[*badTransaction](err)
	if isBad && !bad.alone() {
		d.pause(ctx, askedDelay(err))
		return nil
	}
	willPark := isBad && d.DeadLetter
	if willPark && bad.tries >= d.ErrorTries {
		if err = d.park(ctx, bad); err == nil || ctx.Err() != nil {
			return nil
		}
		willPark = false
	}
	d.failures++
	d.hold(err)
	d.answerReplay(errors.New("the listener must catch up first, and it holds: " + err.Error()))
	if connection.IsFatal(err) || d.GiveUpAfter > 0 && d.failures >= d.GiveUpAfter && !willPark {
		return err
	}
	d.pause(ctx, d.retryDelay(err))
	return nil
}

// pause ends early if a replay is asked for.
func (d *Dispatcher) pause(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case d.replaying = <-d.freeForReplay():
	case <-ctx.Done():
	}
}

// hold records a failure. It logs the first of a hold, and later ones if they are news: a text
// can differ each time in nothing but a port.
func (d *Dispatcher) hold(err error) {
	cmp.Or(d.parent, d).progress.failed(err)
	d.progress.update(func(s *standing) {
		news := s.failure == "" || s.failure != err.Error() && time.Since(d.warnedAt) >= warnEvery
		if news && !connection.IsFatal(err) {
			d.warnedAt = time.Now()
			d.Log.Warn("the listener holds, and will retry", "error", err)
		}
		s.failure = err.Error()
	})
}

// recovered ends a hold.
func (d *Dispatcher) recovered(s *standing) {
	if s.failure != s.asideFailure {
		d.Log.Info("the listener goes on")
		s.failure = s.asideFailure
	}
}

// retryDelay spares the source: a copy that failed late is not begun again at once.
func (d *Dispatcher) retryDelay(err error) time.Duration {
	delay := max(d.Delay.Delay(d.failures), askedDelay(err))
	if failed, ok := errors.AsType[*copyError](err); ok && d.failures > 1 && d.GiveUpAfter == 0 {
		delay = max(delay, min(failed.took, time.Minute))
	}
	return delay
}

func askedDelay(err error) time.Duration {
	if retry, ok := errors.AsType[*listener.RetryError](err); ok {
		return min(retry.After, listener.MaxRetryAfter)
	}
	return 0
}

// process gives the listener a batch, by one of its methods.
func (d *Dispatcher) process(ctx context.Context, method func(context.Context, event.Batch) error, batch event.Batch) error {
	if _, fenced := d.Listener.(listener.CheckpointOwner); !fenced && d.Leased != nil && !d.Leased() {
		return errors.New("this node's lease has lapsed")
	}
	batch.Epoch = d.Epoch
	if err := guarded(func() error { return method(ctx, batch) }); err != nil {
		return err
	}
	cmp.Or(d.parent, d).progress.counts.addEvents(batch.Events)
	return nil
}

// guarded makes a failure of the listener's panic.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the listener panicked: %v", cause)
		}
	}()
	return call()
}
