package source

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
)

const (
	lagInterval = 2 * time.Second
	// lagRemembered is how long a backlog that was given up counts as a problem.
	lagRemembered = 24 * time.Hour
)

// LagLimit protects a source from a stream that has fallen too far behind.
type LagLimit struct {
	// Bytes is max_source_lag. Zero is no limit.
	Bytes int64
	Log   *slog.Logger

	last atomic.Pointer[lagLoss]
}

type lagLoss struct {
	at    time.Time
	bytes int64
}

// Run calls capture, which is a Runner's Run, and returns its result. Whenever the connector's
// backlog is over the limit and not shrinking, it ends capture, gives the backlog up, and calls
// capture again. A connector that is no LogKeeper has no backlog.
func (l *LagLimit) Run(ctx context.Context, connector Connector, capture func(context.Context) error) error {
	keeper, keeps := connector.(LogKeeper)
	if l.Bytes == 0 || !keeps {
		return capture(ctx)
	}
	for {
		running, interrupt := context.WithCancel(ctx)
		var excess int64
		var watching sync.WaitGroup
		watching.Go(func() {
			defer interrupt()
			excess = l.awaitExcess(running, keeper)
		})
		err := capture(running)
		interrupt()
		if watching.Wait(); err != nil || excess == 0 || ctx.Err() != nil {
			return err
		}
		if err := keeper.GiveUpBacklog(ctx); err != nil {
			l.Log.Error("the source's backlog exceeds max_source_lag, and could not be given up; retrying", "bytes", excess, "error", err)
			continue
		}
		l.last.Store(&lagLoss{time.Now(), excess})
		l.Log.Error(l.Problem())
	}
}

// awaitExcess returns the backlog once it is to be given up, or zero when ctx ends.
func (l *LagLimit) awaitExcess(ctx context.Context, keeper LogKeeper) int64 {
	var earlier int64
	for connection.Sleep(ctx, lagInterval) == nil {
		backlog, err := keeper.Backlog(ctx)
		if err != nil {
			backlog = 0 // capture reports a source that is away
		}
		if earlier > l.Bytes && backlog >= earlier {
			return backlog
		}
		earlier = backlog
	}
	return 0
}

// Problem describes a backlog that was given up lately, or returns "". Any goroutine may call it.
func (l *LagLimit) Problem() string {
	loss := l.last.Load()
	if loss == nil || time.Since(loss.at) > lagRemembered {
		return ""
	}
	return fmt.Sprintf("at %s the source's backlog of %d bytes exceeded max_source_lag, and was given up: every listener copies its tables again, or holds. "+
		"Mend or remove the listener that is behind, or raise max_queue_disk or max_source_lag", loss.at.UTC().Format(time.RFC3339), loss.bytes)
}
