package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

// drainTimeout is below the 30 seconds after which service managers commonly kill a process.
const drainTimeout = 20 * time.Second

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// onSignals returns drain, which ends at the first SIGINT or SIGTERM, and ctx, which ends at the
// second or after drainTimeout. From then on a signal kills the process.
func (a *app) onSignals() (ctx, drain context.Context, release func()) {
	ctx, abort := context.WithCancel(context.Background())
	drain, beginDrain := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopSignals...)
	go func() {
		defer signal.Stop(signals)
		defer abort()
		select {
		case <-signals:
		case <-ctx.Done():
			return
		}
		a.log.Info("stopping; a second signal stops at once")
		beginDrain()
		select {
		case <-signals:
		case <-time.After(drainTimeout):
			a.log.Warn("the batches in hand did not finish in time, and will come again at the next start")
		case <-ctx.Done():
		}
	}()
	return ctx, drain, abort
}

// reloadAt reloads this node alone at each signal, until ctx ends.
func reloadAt(ctx context.Context, signals <-chan os.Signal, n *node.Node) {
	for {
		select {
		case <-signals:
			_, _ = n.Reload(ctx, control.ReloadOptions{Local: true}) // the outcome is in the log and the status
		case <-ctx.Done():
			return
		}
	}
}
