package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	// soleEpoch is the epoch of a node without a cluster, which nothing takes over from.
	soleEpoch = 1
	// triesOnce is how many failures in a row a run that is meant to end puts up with.
	triesOnce = 4
	// snapshotPatience is how long a copy waits for a lost source before its listener holds.
	snapshotPatience = 5 * time.Second
)

// pipeline is one run of a group: capture into its queue, and dispatch to each of its listeners.
// It is started once and stopped once; the group outlives it.
type pipeline struct {
	*group
	epoch       uint64
	copyOnly    bool
	giveUpAfter int
	// announce is set if a failure must be logged, because the process goes on after it.
	announce bool
	db       source.Database
	runner   *source.Runner
	// probe tracks the source until the runner takes over.
	probe       *connection.Connection
	attachments []*attachment
	// gauges never run: they measure what is queued for the listeners that have no definition.
	gauges map[string]*dispatch.Dispatcher

	started  bool
	stopping ending
	captured ending // capture has ended
	// exhausted ends once nothing more will be delivered.
	exhausted ending
	running   sync.WaitGroup
}

// attachment is one listener in a pipeline.
type attachment struct {
	*dispatch.Dispatcher
	// probe tracks the listener's first check, until the dispatcher takes over.
	probe *connection.Connection
	ended ending
}

// newPipeline makes the source and the listeners, and connects to nothing.
func newPipeline(ctx context.Context, g *group, mode Mode, epoch uint64) (*pipeline, error) {
	p := &pipeline{
		group: g, epoch: epoch, copyOnly: mode == CopyOnly, giveUpAfter: g.GiveUpAfter,
		stopping: newEnding(), captured: newEnding(), exhausted: newEnding(),
	}
	if mode != Follow && p.giveUpAfter == 0 {
		p.giveUpAfter = triesOnce
	}
	var err error
	if p.db, err = newSource(g.Group, g.stream, p.copyOnly, g.log); err != nil {
		return nil, err
	}
	runner := source.RunnerConfig{Connector: p.db, Store: capture.New(g.queue), Delay: g.Delay, Log: g.log}
	if p.giveUpAfter > 0 {
		runner.OnError = source.GiveUpAfter(p.giveUpAfter)
	}
	p.runner, p.probe = source.NewRunner(runner), connection.New(p.db.DefaultID())
	p.gauges = map[string]*dispatch.Dispatcher{}
	for _, name := range g.orphans() {
		if p.gauges[name], err = dispatch.New(dispatch.Config{Name: name, Queue: g.queue, Log: g.log}); err != nil {
			return nil, err
		}
	}
	for _, definition := range g.Listeners {
		if err := p.attach(ctx, definition); err != nil {
			return nil, errors.Join(err, p.stop())
		}
	}
	return p, nil
}

func (p *pipeline) attach(ctx context.Context, definition config.Listener) error {
	log := p.log.With("listener", definition.Name)
	l, err := definition.Factory(ctx, listener.Params{
		Name: definition.Name, Stream: p.stream, Dir: p.Dir, Decode: definition.DecodeParams, Source: p.db, Log: log,
	})
	if err != nil {
		return definition.Place.Wrap(fmt.Errorf("listener %s: %w", definition.Name, err))
	}
	d, err := dispatch.New(dispatch.Config{
		Name: definition.Name, Listener: l, Tables: definition.Tables, Queue: p.queue, Snapshot: p.snapshot,
		Epoch: p.epoch, Delay: p.Delay, GiveUpAfter: p.giveUpAfter, Log: log,
	})
	if err != nil {
		return errors.Join(err, closeListener(l))
	}
	p.attachments = append(p.attachments, &attachment{Dispatcher: d, probe: connection.New(definition.Name), ended: newEnding()})
	return nil
}

func closeListener(l listener.Listener) error {
	if closer, closes := l.(io.Closer); closes {
		return closer.Close()
	}
	return nil
}

// start runs the pipeline until stop. Ending ctx abandons the batches in hand.
func (p *pipeline) start(ctx context.Context) {
	p.started = true
	active, cancel := context.WithCancel(ctx)
	context.AfterFunc(p.stopping, cancel)
	gate := p.newGate()
	p.running.Go(func() {
		err := gate.admitSource(active)
		if err == nil {
			err = p.runner.Run(active)
		}
		if errors.Is(err, context.Canceled) && active.Err() != nil {
			err = nil
		}
		p.finish(p.captured, p.sourceError(err))
		if err != nil {
			p.awaitDrained(active)
			p.exhausted.end(nil)
		}
	})
	p.running.Go(func() {
		_ = each(p.attachments, func(a *attachment) error {
			admitted, err := gate.admitListener(active, a)
			if admitted {
				err = a.Run(ctx, p.stopping.Done())
			}
			p.finish(a.ended, p.listenerError(a, err))
			return nil
		})
		// Capture goes on without listeners, so that the source need not keep its log.
		p.exhausted.end(nil)
	})
}

func (p *pipeline) finish(e ending, err error) {
	if err != nil && p.announce {
		p.log.Error("given up until sqlsync is restarted", "error", err)
	}
	e.end(err)
}

// stop lets the batches in hand finish, releases the source and closes the listeners. Calls
// after the first do nothing.
func (p *pipeline) stop() error {
	if p.stopping.Err() != nil {
		return nil
	}
	p.stopping.end(nil)
	err := each(p.attachments, func(a *attachment) error {
		if p.started {
			<-a.ended.Done()
		}
		return p.listenerError(a, closeListener(a.Listener))
	})
	p.running.Wait()
	return err
}

// failures says why the source and the listeners gave up, if they did.
func (p *pipeline) failures() error {
	errs := []error{p.captured.failure()}
	for _, a := range p.attachments {
		if err := a.ended.failure(); errs[0] == nil || !errors.Is(err, errs[0]) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (p *pipeline) sourceError(err error) error {
	if err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[*source.UnknownTableError](err); ok {
		return p.PlaceOfTable(unknown.Pattern).Wrap(unknown)
	}
	return fmt.Errorf("source of group %s: %w", p.Name, err)
}

func (p *pipeline) listenerError(a *attachment, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("listener %s/%s: %w", p.Name, a.Name, err)
}

// snapshot opens a view for a copy, once capture runs.
func (p *pipeline) snapshot(ctx context.Context, tables []event.TableName) (dispatch.Snapshot, error) {
	if !p.copyOnly {
		patient, cancel := context.WithTimeout(ctx, snapshotPatience)
		defer cancel()
		if err := p.awaitSource(patient); err != nil {
			return nil, err
		}
	}
	return p.db.Snapshot(ctx, tables)
}
