package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const (
	// shutdownTimeout bounds the last SaveCheckpoint.
	shutdownTimeout = 2 * time.Second
	// steadyAfter is how long a quiet source must be followed for that to count as progress.
	steadyAfter = time.Minute
)

// ErrStopped is what WaitAlive returns after Run has ended without an error.
var ErrStopped = errors.New("capture has stopped")

// RunnerConfig is what a Runner is made from. Connector and Store are required.
type RunnerConfig struct {
	Connector Connector
	Store     Store
	// Releasable is what the source may forget: by default, all that is durable in Store. While
	// it gives the zero checkpoint, nothing is released.
	Releasable     Progress
	Delay          connection.DelayStrategy // by default connection.DefaultDelay
	OnError        ErrorHandler             // nil never gives up
	StateListeners []connection.StateListener
	Log            *slog.Logger
}

// Runner takes a connector through its life, again and again until it is stopped or gives up.
type Runner struct {
	config     RunnerConfig
	connection *connection.Connection
	log        *slog.Logger
	failures   int // in a row

	mu      sync.Mutex
	alive   bool
	ended   error
	changed flow.Signal
}

// NewRunner returns a Runner that has not yet touched the source.
func NewRunner(config RunnerConfig) *Runner {
	if config.Delay == nil {
		config.Delay = connection.DefaultDelay
	}
	if config.Releasable == nil {
		config.Releasable = config.Store
	}
	id := config.Connector.DefaultID()
	return &Runner{
		config:     config,
		connection: connection.New(id, config.StateListeners...),
		log:        cmp.Or(config.Log, slog.New(slog.DiscardHandler)).With("source", id),
	}
}

// Connection returns the state of the connection to the source.
func (r *Runner) Connection() *connection.Connection { return r.connection }

// Run captures until ctx ends, and then returns nil. It returns an error that is fatal, or on
// which the error handler gave up. After it has returned, it may be called again.
func (r *Runner) Run(ctx context.Context) (err error) {
	r.failures = 0
	r.publish(false, nil)
	defer func() { r.publish(false, cmp.Or(err, ErrStopped)) }()
	for ctx.Err() == nil {
		if err := r.attempt(ctx); err != nil {
			return err
		}
		_ = connection.Sleep(ctx, r.config.Delay.Delay(r.failures)) // the loop looks at ctx
	}
	return nil
}

// WaitAlive returns once Init has succeeded, its checkpoint is durable and the source is alive.
// If Run has ended, it returns Run's error or ErrStopped.
func (r *Runner) WaitAlive(ctx context.Context) error {
	for {
		r.mu.Lock()
		alive, ended, changed := r.alive, r.ended, r.changed.Next()
		r.mu.Unlock()
		if alive || ended != nil {
			return ended
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Runner) publish(alive bool, ended error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alive, r.ended = alive, ended
	r.changed.Raise()
}

// attempt runs the connector once, from Init to Destroy. It returns an error only to give up.
func (r *Runner) attempt(ctx context.Context) error {
	connector, store := r.config.Connector, r.config.Store
	working, abort := context.WithCancelCause(ctx)
	store.Start(working, abort)
	defer func() {
		if err := connector.Destroy(); err != nil {
			r.log.Debug("the connector did not close cleanly", "error", err)
		}
	}()

	err := connector.Init(working, store.Checkpoint(), store)
	if err == nil {
		err = store.Sync()
	}
	started, from := err == nil, store.Checkpoint()
	if started {
		err = r.traverse(working, abort, from)
	}
	abort(err)
	err = context.Cause(working) // the first failure, which may have been the store's
	r.publish(false, nil)

	unsynced := store.Finish()
	if started && store.Checkpoint().Position > from.Position {
		r.failures = 0
	}
	if ctx.Err() != nil {
		err = nil
		if unsynced != nil {
			r.log.Warn("the last changes were not queued, and will be read from the source again", "error", unsynced)
		}
	} else {
		if unsynced != nil && !errors.Is(unsynced, err) {
			err = errors.Join(err, unsynced)
		}
		if err = r.failed(err); err == nil {
			return nil
		}
	}
	if started {
		r.saveLastCheckpoint(ctx)
	}
	return err
}

func (r *Runner) connected() {
	if r.connection.State() == connection.Polling {
		r.log.Info("the source is connected")
	}
	r.connection.Connected()
}

func (r *Runner) traverse(ctx context.Context, abort func(error), from Checkpoint) error {
	r.connected()
	r.publish(true, nil)

	saving, stopSaving := context.WithCancel(ctx)
	var saver sync.WaitGroup
	saver.Go(func() { r.saveCheckpoints(saving, abort) })
	saver.Go(func() { r.awaitBacklog(saving) })
	defer saver.Wait()
	defer stopSaving()

	sink, began := &watchedSink{Sink: r.config.Store, runner: r}, time.Now()
	err := r.config.Connector.Traverse(ctx, from, sink)
	if sink.flushed && time.Since(began) >= steadyAfter {
		r.failures = 0
	}
	if err == nil {
		return errors.New("the source ended its stream of changes")
	}
	return err
}

// failed reports a failure to the connection. It returns nil if the connector is to be retried.
func (r *Runner) failed(err error) error {
	r.failures++
	if !connection.IsFatal(err) && r.config.OnError != nil && !r.config.OnError.Retry(err, r.failures) {
		err = connection.Fatal(fmt.Errorf("gave up on the source after attempt %d: %w", r.failures, err))
	}
	was := r.connection.State()
	if err = r.connection.Failed(err); connection.IsFatal(err) {
		return err
	}
	if was != connection.Polling {
		r.log.Warn("capture is interrupted; retrying", "error", err)
	}
	return nil
}

func (r *Runner) saveLastCheckpoint(ctx context.Context) {
	safe := r.config.Releasable.Checkpoint()
	if safe.equal(Checkpoint{}) && !safe.equal(r.config.Store.Checkpoint()) {
		return // nothing is allowed yet
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := r.config.Connector.SaveCheckpoint(ctx, safe, true); err != nil {
		r.log.Warn("the source keeps some delivered log until the next start", "error", err)
	}
}
