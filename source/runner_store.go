package source

import (
	"bytes"
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

const saveInterval = 200 * time.Millisecond

// Store is the durable Sink that a Runner fills.
type Store interface {
	Sink
	// Start comes before each Init. Once ctx ends, the store no longer waits for room. It calls
	// abort if a write fails, since the connector may be idle and would not notice.
	Start(ctx context.Context, abort func(error))
	// Sync waits until all that is committed is durable.
	Sync() error
	// Finish follows each Start. It syncs what is committed, drops an unfinished transaction,
	// and returns to the durable checkpoint.
	Finish() error
	// CapturedSince returns the position since which each table is captured. It must not be changed.
	CapturedSince() map[event.TableName]event.Position
	// AwaitReadable waits until listeners may read up to a position, which no takeover then undoes.
	AwaitReadable(ctx context.Context, position event.Position) error
	// Progress gives the durable checkpoint.
	Progress
}

// Progress is a checkpoint that moves on. Any goroutine may use it.
type Progress interface {
	Checkpoint() Checkpoint
	// Changed returns a channel that is closed when Checkpoint may have changed.
	Changed() <-chan struct{}
}

func (c Checkpoint) equal(other Checkpoint) bool {
	return c.Position == other.Position && bytes.Equal(c.State, other.State)
}

// saveCheckpoints tells the connector of releasable checkpoints until ctx ends. A failure only
// makes the source keep its log for longer, so it is retried unless it is fatal.
func (r *Runner) saveCheckpoints(ctx context.Context, abort func(error)) {
	var saved Checkpoint
	pause := saveInterval
	if pacer, paces := r.config.Connector.(SavePacer); paces {
		pause = pacer.SaveInterval()
	}
	for failing := false; ctx.Err() == nil; {
		changed := r.config.Releasable.Changed()
		safe := r.config.Releasable.Checkpoint()
		if safe.equal(saved) || safe.equal(Checkpoint{}) {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		err := r.config.Connector.SaveCheckpoint(ctx, safe, false)
		switch {
		case err == nil:
			saved = safe
		case connection.IsFatal(err):
			abort(err)
		case !failing && ctx.Err() == nil:
			r.log.Warn("the source cannot be told to release its log; retrying", "error", err)
		}
		if failing = err != nil; failing {
			_ = connection.Sleep(ctx, saveInterval) // the loop looks at ctx
		} else if pause > 0 {
			_ = connection.Sleep(ctx, pause)
		}
	}
}
