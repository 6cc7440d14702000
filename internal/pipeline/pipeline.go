// Package pipeline runs one group on one node: it wires the source to the queue and the queue to the
// listeners, measures them, and carries out reloads and an operator's commands.
//
// A Group is the folder and the definition. A Service runs it for one term, through one pipeline at a time.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/source"
)

// triesOnce is how many failures in a row a run that is meant to end puts up with.
const triesOnce = 4

// pipeline is one run of a group: capture into its queue, and dispatch to each of its listeners.
// It is started once and stopped once; group and term outlive it.
type pipeline struct {
	*Group
	*term
	giveUpAfter int
	sink        *meter
	reading     atomic.Pointer[reading]
	recapturing sync.Mutex
	lag         source.LagLimit
	herald      herald
	guests      guests
	feed        pipelineFeed
	// probe tracks the source until the runner takes over.
	probe *connection.Connection
	gate  *gate
	// gauges never run: they measure what is queued for the listeners that have no definition.
	gauges atomic.Pointer[map[string]*dispatch.Dispatcher]

	started  bool
	stopping flow.Ending
	entitled flow.Ending // no cluster that the node has left runs the group
	proven   flow.Ending // the source has accepted the queue's position, and the lease says so
	captured flow.Ending // capture has ended
	// exhausted ends once nothing more will be delivered.
	exhausted flow.Ending
	running   sync.WaitGroup

	mu          sync.Mutex
	attachments []*attachment
}

// newPipeline makes the source and the listeners, and connects to nothing.
func newPipeline(ctx context.Context, g *Group, t *term) (p *pipeline, err error) {
	p = &pipeline{
		Group: g, term: t, giveUpAfter: g.Definition().GiveUpAfter,
		sink:     &meter{Capture: capture.New(t.queue), eventsBefore: t.queue.Head().Events, lag: newCaptureLag(time.Now())},
		stopping: flow.NewEnding(), entitled: flow.NewEnding(), proven: flow.NewEnding(), captured: flow.NewEnding(), exhausted: flow.NewEnding(),
	}
	if g.Mode != config.Follow && p.giveUpAfter == 0 {
		p.giveUpAfter = triesOnce
	}
	p.lag.Bytes, p.lag.Log = g.Definition().MaxSourceLag, g.Log
	if err := p.adoptCursors(); err != nil {
		return nil, err
	}
	r, err := p.newReading(p.selection(), nil)
	if err != nil {
		return nil, err
	}
	p.reading.Store(r)
	p.probe, p.gate = connection.New(r.DefaultID()), p.newGate()
	for _, definition := range g.Definition().Listeners {
		a, err := p.newAttachment(ctx, definition)
		if err != nil {
			return nil, errors.Join(err, p.stop())
		}
		p.attachments = append(p.attachments, a)
	}
	r.selection.heard, r.runner = p.heard(), p.newRunner(r.Source)
	return p, nil
}

// isNew reports whether capture has never begun.
func (p *pipeline) isNew() bool { return p.queue.Head().Position == 0 && p.queue.Captured() == nil }

// start runs the pipeline until stop. Ending ctx abandons the batches in hand.
func (p *pipeline) start(ctx context.Context) {
	p.started = true
	context.AfterFunc(p.exhausted, p.OnExhausted)
	for _, a := range p.attached() {
		p.launch(ctx, a)
	}
	p.running.Go(func() {
		active, cancel := flow.Until(ctx, p.stopping)
		defer cancel()
		p.monitor(active)
	})
	p.running.Go(func() {
		active, cancel := flow.Until(ctx, p.stopping)
		defer cancel()
		err := p.capture(active)
		if errors.Is(err, context.Canceled) && active.Err() != nil {
			err = nil
		}
		if err = p.sourceError(err); err != nil {
			p.sink.failed(err, status.SourceFailed)
		}
		// A source that never accepted this node's position may accept another's.
		p.giveUp(err, p.proven.Err() == nil || errors.As(err, new(*eventqueue.DamagedError)))
		if p.captured.End(err); err != nil {
			p.awaitDrained(active)
			p.exhausted.End(nil)
		}
	})
}

// giveUp reports a failure for good, if there is one. With ownFault another member may do better.
func (p *pipeline) giveUp(err error, ownFault bool) {
	if err == nil {
		return
	}
	if p.Mode == config.Follow && (len(p.Definition().Listeners) > 1 || p.GoesOn()) {
		p.Log.Error("given up until sqlsync listener start, or a restart", "error", err)
	}
	if ownFault {
		p.lease.Unfit(err)
	}
}

// givenUp reports whether the source has failed for good, or all listeners have.
func (p *pipeline) givenUp() bool { return p.captured.Err() != nil || p.exhausted.Err() != nil }

// stop lets the batches in hand finish, releases the source and closes the listeners. Calls
// after the first do nothing.
func (p *pipeline) stop() error {
	if p.stopping.Err() != nil {
		return nil
	}
	p.stopping.End(nil)
	err := flow.Each(p.attached(), func(a *attachment) error {
		if !p.started {
			return p.listenerError(a, parts.CloseListener(a.Listener))
		}
		a.halting.End(nil)
		<-a.ended.Done()
		return a.closeErr
	})
	p.exhausted.End(nil)
	p.guests.close()
	p.running.Wait()
	return err
}

// failures says why the source and the listeners gave up, if they did.
func (p *pipeline) failures() error {
	errs := []error{p.captured.Failure()}
	for _, a := range p.attached() {
		if err := a.ended.Failure(); errs[0] == nil || !errors.Is(err, errs[0]) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (p *pipeline) sourceError(err error) error { return p.Kit().SourceError(err) }

func (p *pipeline) listenerError(a *attachment, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("listener %s/%s: %w", p.name, a.Name, err)
}

// retry repeats an attempt until it works or must be given up, and reports each to the connection.
func (p *pipeline) retry(ctx context.Context, c *connection.Connection, log *slog.Logger, warning string, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		if err == nil {
			c.Connected()
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failures == p.giveUpAfter {
			err = connection.Fatal(err)
		}
		if err = c.Failed(err); connection.IsFatal(err) {
			return err
		}
		if failures == 1 {
			log.Warn(warning, "error", err)
		}
		if err := connection.Sleep(ctx, p.Definition().Delay.Delay(failures)); err != nil {
			return err
		}
	}
}
