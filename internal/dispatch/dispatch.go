// Package dispatch carries events from a queue to one listener: it copies the tables that the
// listener lacks, gathers batches, retries them, and moves the listener's cursor.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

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
	// View applies the options of those tables. Nil is none.
	View *view.View
	Options
	Queue *eventqueue.Queue
	// Snapshot opens a view of those of the tables that still exist. It is nil, as Prove is, for
	// a source that has only a stream.
	Snapshot func(ctx context.Context, tables []event.TableName) (Snapshot, error)
	// Prove checks that a checkpoint lies in the same history of the source as one of the queue's.
	// A refutation is marked with connection.Fatal.
	Prove func(ctx context.Context, other, queued eventqueue.Checkpoint) error
	// Epoch and Holder are those of the listener.Claim.
	Epoch  uint64
	Holder string
	// Leased, if set, is asked before each batch to a listener that no checkpoint of its own fences.
	Leased func() bool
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
	failures int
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
}

// New makes a Dispatcher. From then on the queue keeps what the listener has not handled.
func New(config Config) (*Dispatcher, error) {
	if config.Delay == nil {
		config.Delay = connection.DefaultDelay
	}
	d := &Dispatcher{Config: config, vanished: map[event.TableName]*eventqueue.Captured{}}
	head := d.Queue.Head().Position
	cursor, known := d.Queue.Cursor(d.Name)
	if known {
		d.attempted, d.mayHaveCopied = head, true
	} else {
		cursor.Position = head
		if err := d.Queue.SetCursor(d.Name, cursor); err != nil {
			return nil, err
		}
	}
	d.progress.standing = standing{acknowledged: cursor.Position, consistent: known}
	return d, nil
}

// Run delivers events until drain is closed, which lets the current batch finish, or ctx ends.
// It returns an error only if the listener failed fatally, or too often. It may be called again.
func (d *Dispatcher) Run(ctx context.Context, drain <-chan struct{}) error {
	// What is not a batch of the stream can be done again, so it ends at once on a drain.
	eager, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-drain:
			cancel()
		case <-eager.Done():
		}
	}()
	d.progress.update(func(s *standing) { s.stopped = false })
	defer d.progress.update(func(s *standing) { s.stopped = true })

	for eager.Err() == nil {
		err := d.serve(ctx, eager)
		if err == nil || eager.Err() != nil {
			continue
		}
		d.failures++
		d.hold(err)
		if connection.IsFatal(err) || d.failures == d.GiveUpAfter {
			return err
		}
		_ = connection.Sleep(eager, d.retryDelay(err)) // the loop sees the end
	}
	return nil
}

// serve takes up where the listener stands, and either copies what it lacks or follows the
// queue. It returns nil when it should be called again, or when eager has ended.
func (d *Dispatcher) serve(ctx, eager context.Context) error {
	at, err := d.resume(eager)
	if err != nil {
		return err
	}
	if missing := d.missing(at.Copied, d.Queue.Captured()); len(missing) > 0 {
		return d.copy(eager, missing)
	}
	return d.follow(ctx, eager, at)
}

// resume returns where the listener stands: by its own checkpoint if it has one.
func (d *Dispatcher) resume(ctx context.Context) (listener.Checkpoint, error) {
	cursor, _ := d.Queue.Cursor(d.Name)
	copied := map[event.TableName]event.Position{}
	for table, snapshot := range cursor.Copied {
		if d.Tables.Matches(table) {
			copied[table] = snapshot
		}
	}
	cursor.Copied = copied
	at := listener.Checkpoint{Position: cursor.Position, Copied: copied}
	if owner, owns := d.Listener.(listener.CheckpointOwner); owns {
		var err error
		if at, err = owner.Resume(ctx, listener.Claim{Epoch: d.Epoch, Holder: d.Holder, Home: cursor.Home, Attached: d.Tables}); err != nil {
			return at, err
		}
		cursor.Home = at.Home
		if _, copies := owner.(listener.Copier); !copies {
			at.Copied = copied
		}
	}
	return at, d.Queue.SetCursor(d.Name, cursor)
}

// hold records a failure. It logs the first of a hold, and later ones if they are news: a text
// can differ each time in nothing but a port.
func (d *Dispatcher) hold(err error) {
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
	if s.failure != "" {
		d.Log.Info("the listener goes on")
		s.failure = ""
	}
}

// retryDelay spares the source: a copy that failed late is not begun again at once.
func (d *Dispatcher) retryDelay(err error) time.Duration {
	delay := d.Delay.Delay(d.failures)
	if failed, ok := errors.AsType[*copyError](err); ok && d.failures > 1 && d.GiveUpAfter == 0 {
		delay = max(delay, min(failed.took, time.Minute))
	}
	return delay
}

// process calls the listener. A panic is a failed batch.
func (d *Dispatcher) process(ctx context.Context, batch event.Batch) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the listener panicked: %v", cause)
		}
	}()
	if _, fenced := d.Listener.(listener.CheckpointOwner); !fenced && d.Leased != nil && !d.Leased() {
		return errors.New("this node's lease has lapsed")
	}
	batch.Epoch = d.Epoch
	return d.Listener.ProcessEvents(ctx, batch)
}
