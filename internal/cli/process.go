package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

// drainTimeout is below the 30 seconds after which service managers commonly kill a process.
const drainTimeout = 20 * time.Second

// onSignals returns drain, which ends at the first SIGINT or SIGTERM, and ctx, which ends at the
// second or after drainTimeout. From then on a signal kills the process.
func (a *app) onSignals() (ctx, drain context.Context, release func()) {
	ctx, abort := context.WithCancel(context.Background())
	drain, beginDrain := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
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
			_, _ = n.Reload(ctx, node.ReloadOptions{Local: true}) // the outcome is in the log and the status
		case <-ctx.Done():
			return
		}
	}
}

// What the collector may let the heap grow to. Live data is bounded well below it.
const (
	baseMemory       = 110 << 20 // one group with one listener and the default queue memory
	groupMemory      = 24 << 20
	listenerMemory   = 48 << 20
	subscriberMemory = 24 << 20 // beside listeners; without any, they have the room of one
	gcPercent        = 400
)

// tuneCollector trades the room below a soft limit for fewer collections.
func tuneCollector(cfg *config.Config) {
	limit := int64(baseMemory - groupMemory - listenerMemory - config.DefaultQueueMemory)
	for _, g := range cfg.Groups {
		limit += groupMemory + max(g.MaxQueueMemory, config.DefaultQueueMemory) + int64(max(len(g.Listeners), 1))*listenerMemory
		if g.Subscribers != nil && len(g.Listeners) > 0 {
			limit += subscriberMemory
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(limit, baseMemory))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

const profileVariable = "SQLSYNC_CPUPROFILE"

// profiled calls run, under a CPU profile if the environment names a file for one.
func profiled(run func() error) error {
	path := os.Getenv(profileVariable)
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("%s: %w", profileVariable, err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = run()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
