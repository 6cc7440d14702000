package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	// triesOnce is how many failures in a row a run that is meant to end puts up with.
	triesOnce = 4
	// snapshotPatience is how long a copy waits for a lost source before its listener holds.
	snapshotPatience = 5 * time.Second
)

// pipeline is one run of a group: capture into its queue, and dispatch to each of its listeners.
// It is started once and stopped once; group and term outlive it.
type pipeline struct {
	*group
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
	stopping ending
	entitled ending // no cluster that the node has left runs the group
	proven   ending // the source has accepted the queue's position, and the lease says so
	captured ending // capture has ended
	// exhausted ends once nothing more will be delivered.
	exhausted ending
	running   sync.WaitGroup

	mu          sync.Mutex
	attachments []*attachment
}

// newPipeline makes the source and the listeners, and connects to nothing.
func newPipeline(ctx context.Context, g *group, t *term) (p *pipeline, err error) {
	p = &pipeline{
		group: g, term: t, giveUpAfter: g.definition().GiveUpAfter,
		sink:     &meter{Capture: capture.New(t.queue), eventsBefore: t.queue.Head().Events, lag: newCaptureLag(time.Now())},
		stopping: newEnding(), entitled: newEnding(), proven: newEnding(), captured: newEnding(), exhausted: newEnding(),
	}
	if g.mode != Follow && p.giveUpAfter == 0 {
		p.giveUpAfter = triesOnce
	}
	p.lag.Bytes, p.lag.Log = g.definition().MaxSourceLag, g.log
	if err := p.adoptCursors(); err != nil {
		return nil, err
	}
	r, err := p.newReading(p.selection(), nil)
	if err != nil {
		return nil, err
	}
	p.reading.Store(r)
	p.probe, p.gate = connection.New(r.DefaultID()), p.newGate()
	for _, definition := range g.definition().Listeners {
		a, err := p.newAttachment(ctx, definition)
		if err != nil {
			return nil, errors.Join(err, p.stop())
		}
		p.attachments = append(p.attachments, a)
	}
	r.selection.heard, r.runner = p.heard(), p.newRunner(r.connector)
	return p, nil
}

func (p *pipeline) adoptCursors() error {
	if p.isNew() {
		// A first start that failed binds the folder to no source, target or listener.
		if err := each(p.queue.Cursors(), p.queue.RemoveCursor); err != nil {
			return err
		}
	}
	for _, name := range p.orphans() {
		p.log.Warn(fmt.Sprintf("listener %s is not in the configuration, but its events keep queueing: add it again, or run: sqlsync listener remove %s/%s", name, p.Name, name))
	}
	return p.gaugeOrphans()
}

// isNew reports whether capture has never begun.
func (p *pipeline) isNew() bool { return p.queue.Head().Position == 0 && p.queue.Captured() == nil }

// start runs the pipeline until stop. Ending ctx abandons the batches in hand.
func (p *pipeline) start(ctx context.Context) {
	p.started = true
	context.AfterFunc(p.exhausted, p.onExhausted)
	for _, a := range p.attached() {
		p.launch(ctx, a)
	}
	p.running.Go(func() {
		active, cancel := until(ctx, p.stopping)
		defer cancel()
		p.monitor(active)
	})
	p.running.Go(func() {
		active, cancel := until(ctx, p.stopping)
		defer cancel()
		err := p.capture(active)
		if errors.Is(err, context.Canceled) && active.Err() != nil {
			err = nil
		}
		if err = p.sourceError(err); err != nil {
			p.sink.failed(err, SourceFailed)
		}
		// A source that never accepted this node's position may accept another's.
		p.giveUp(err, p.proven.Err() == nil || errors.As(err, new(*eventqueue.DamagedError)))
		if p.captured.end(err); err != nil {
			p.awaitDrained(active)
			p.exhausted.end(nil)
		}
	})
}

func (p *pipeline) capture(ctx context.Context) error {
	if err := p.leaveCluster(ctx); err != nil {
		return err
	}
	p.entitled.end(nil)
	if err := p.gate.admitSource(ctx); err != nil {
		return err
	}
	p.running.Go(func() { p.prove(ctx) })
	if p.inherits() {
		p.running.Go(func() { p.boundInherited(ctx) })
	}
	return p.read(ctx)
}

// prove tells the lease when the source is first alive.
func (p *pipeline) prove(ctx context.Context) {
	ctx, cancel := until(ctx, p.captured)
	defer cancel()
	for p.waitAlive(ctx) != nil {
		if connection.Sleep(ctx, watchInterval) != nil {
			return
		}
	}
	if p.lease.Prove(ctx) == nil {
		p.proven.end(nil)
	}
}

// giveUp reports a failure for good, if there is one. With ownFault another member may do better.
func (p *pipeline) giveUp(err error, ownFault bool) {
	if err == nil {
		return
	}
	if p.announces() {
		p.log.Error("given up until sqlsync listener start, or a restart", "error", err)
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
	p.stopping.end(nil)
	err := each(p.attached(), func(a *attachment) error {
		if !p.started {
			return p.listenerError(a, closeListener(a.Listener))
		}
		a.halting.end(nil)
		<-a.ended.Done()
		return a.closeErr
	})
	p.exhausted.end(nil)
	p.guests.close()
	p.running.Wait()
	return err
}

// failures says why the source and the listeners gave up, if they did.
func (p *pipeline) failures() error {
	errs := []error{p.captured.failure()}
	for _, a := range p.attached() {
		if err := a.ended.failure(); errs[0] == nil || !errors.Is(err, errs[0]) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (g *group) sourceError(err error) error {
	if err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[*source.UnknownTableError](err); ok {
		return g.definition().PlaceOfTable(unknown.Pattern).Wrap(unknown)
	}
	return fmt.Errorf("source of group %s: %w", g.Name, err)
}

func (p *pipeline) listenerError(a *attachment, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("listener %s/%s: %w", p.Name, a.Name, err)
}

func (p *pipeline) proveHistory(ctx context.Context, other, queued eventqueue.Checkpoint) error {
	return p.source().Prove(ctx, source.Checkpoint(other), source.Checkpoint(queued))
}

// snapshot opens a view for a copy, once capture runs and a successor would go on with it.
func (p *pipeline) snapshot(ctx context.Context, tables []event.TableName) (dispatch.Snapshot, error) {
	if p.mode != CopyOnly {
		patient, cancel := context.WithTimeout(ctx, snapshotPatience)
		defer cancel()
		if err := p.awaitSource(patient); err != nil {
			return nil, err
		}
		select {
		case <-p.proven.Done():
		case <-patient.Done():
			return nil, errNoLease
		}
	}
	return p.source().Snapshot(ctx, tables)
}
