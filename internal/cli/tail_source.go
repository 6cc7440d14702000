package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
	"github.com/sqlsync-io/sqlsync/internal/teardown"
	"github.com/sqlsync-io/sqlsync/listener"
)

const tailDirPrefix = "sqlsync-tail-"

// cleanupTimeout bounds the removal of a tail's stream from a source that does not answer.
const cleanupTimeout = 25 * time.Second

// followSource runs a node of its own in a temporary directory, and then tears its stream down.
func (t *tail) followSource(ctx context.Context, url string) error {
	dir, err := os.MkdirTemp("", tailDirPrefix)
	if err != nil {
		return err
	}
	options := config.Sync{Node: config.Node{DataDir: dir, HTTP: config.HTTPOff}, Source: url, Tables: t.tables, KeyFile: t.keyFile}
	cfg, err := options.Config()
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	if dismiss, err := startJanitor(options); err != nil {
		t.log.Warn("nothing will clean up if this process is killed", "error", err)
	} else {
		defer dismiss()
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	printer := &tailListener{tail: t, until: ctx, end: end}
	definition := &cfg.Groups[0].Listeners[0]
	definition.Name, definition.Type, definition.Options.NoSnapshot = "tail", "tail", true
	definition.Factory = func(_ context.Context, p listener.Params) (listener.Listener, error) {
		printer.encoder.Database = p.Database
		return printer, nil
	}

	err = t.runUntil(ctx, cfg)
	if !errors.Is(printer.failure, errEnough) {
		err = errors.Join(err, printer.failure)
	}
	return errors.Join(err, t.cleanUp(cfg))
}

// cleanUp removes a tail's stream from the source, and then its directory.
func (t *tail) cleanUp(cfg *config.Config) error {
	dir := cfg.Node.DataDir
	if err := t.removeStream(cfg); err != nil {
		return fmt.Errorf("the source may still keep changes for this tail: %w: run: sqlsync teardown SOURCE --data-dir %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func (t *tail) runUntil(ctx context.Context, cfg *config.Config) error {
	tuneCollector(cfg)
	n, err := node.Open(ctx, cfg, config.Follow, t.log)
	if err != nil {
		return err
	}
	var announcing sync.WaitGroup
	running, ended := context.WithCancel(ctx)
	announcing.Go(func() {
		if n.Wait(running) == nil {
			t.log.Info("waiting for changes; Ctrl-C ends this and cleans up. If this machine or container dies, run: sqlsync teardown SOURCE --data-dir " + cfg.Node.DataDir)
		}
	})
	err = n.Run(ctx, ctx) // there is nothing worth draining
	ended()
	announcing.Wait()
	return errors.Join(err, n.Close())
}

func (t *tail) removeStream(cfg *config.Config) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	local, err := teardown.Open(cfg.Node.DataDir, t.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	if len(local.Groups()) == 0 {
		return nil
	}
	removal, err := local.Plan(ctx, cfg.Groups[0], "", "")
	if err != nil || len(removal.Found) == 0 {
		return err
	}
	if _, err = removal.Remove(ctx); err == nil {
		t.log.Info("removed this tail's capture from the source")
	}
	return err
}

// tailListener prints events until its context ends, and drops them from then on.
type tailListener struct {
	*tail
	until   context.Context
	end     context.CancelFunc
	encoder event.JSONEncoder
	// failure is why printing ended by itself.
	failure error
}

func (l *tailListener) ProcessEvents(_ context.Context, batch event.Batch) error {
	const piece = 256
	for events := range slices.Chunk(batch.Events, piece) {
		// A write that is given up outlasts the batch, so it must not refer to it.
		envelopes := make([][]byte, len(events))
		for i := range events {
			envelopes[i] = l.encoder.Append(nil, &events[i])
		}
		if err := l.write(l.until, envelopes...); l.until.Err() != nil {
			break
		} else if err != nil {
			l.failure = err
			l.end()
		}
	}
	return nil
}
