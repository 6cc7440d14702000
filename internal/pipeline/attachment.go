package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/listener"
)

// haltPatience is how long a listener that is told to stop has for its batch in hand.
const haltPatience = 3 * time.Second

// attachment is one run of one listener in a pipeline.
type attachment struct {
	*dispatch.Dispatcher
	definition config.Listener
	// madeAt is where the queue's head was then.
	madeAt event.Position
	// probe tracks the listener's first check, until the dispatcher takes over.
	probe *connection.Connection
	// refused ends with the cause if the listener cannot run as it is configured. It then holds.
	refused flow.Ending
	// halting lets the batch in hand finish, and abandoned does not.
	halting, abandoned flow.Ending
	ended              flow.Ending
	// stopped is set if an operator has ended the run, or kept it from beginning.
	stopped atomic.Bool
	// closeErr is set before ended ends.
	closeErr error
}

// databaseName is what events call the source.
func (p *pipeline) databaseName() string { return cmp.Or(p.source().Name(), p.name) }

func (p *pipeline) newAttachment(ctx context.Context, definition config.Listener) (*attachment, error) {
	a := &attachment{
		definition: definition, madeAt: p.queue.Head().Position, probe: connection.New(definition.Name),
		refused: flow.NewEnding(), halting: flow.NewEnding(), abandoned: flow.NewEnding(), ended: flow.NewEnding(),
	}
	v, err := p.Kit().NewView(definition.Rules)
	if err != nil {
		return nil, definition.Place.Wrap(err)
	}
	l, err := p.Kit().NewListener(ctx, definition, p.stream.ID, p.source(), v.Source(currentSource{p}))
	if parts.LacksKey(err) && p.Mode == config.Follow {
		a.refused.End(err)
	} else if err != nil {
		return nil, err
	}
	c := dispatch.Config{
		Name: definition.Name, Listener: l, Tables: definition.Tables, View: v, Options: definition.Options, Queue: p.queue,
		Epoch: p.stream.Epoch, Holder: p.stream.Holder, Leased: p.lease.Leased,
		Delay: p.Definition().Delay, GiveUpAfter: p.giveUpAfter, Log: p.Log.With("listener", definition.Name),
	}
	if p.source().CanSnapshot() {
		c.Snapshot, c.SnapshotAfter, c.Prove = p.snapshot, p.snapshotAfter(), p.proveHistory
	}
	if p.inherits() {
		c.Inherited = p.inherited
	}
	if err = p.keepStopped(definition); err == nil {
		a.Dispatcher, err = dispatch.New(c)
	}
	if err == nil {
		err = p.replaceTables(definition.Name, nil, definition.Tables)
	}
	if err != nil {
		return nil, errors.Join(err, parts.CloseListener(l))
	}
	return a, nil
}

// keepStopped makes the first cursor of a listener with manual_start.
func (p *pipeline) keepStopped(definition config.Listener) error {
	if _, known := p.queue.Cursor(definition.Name); known || !definition.ManualStart {
		return nil
	}
	return p.queue.SetStopped(definition.Name, true)
}

// launch runs a listener until it fails or is halted, and then closes it.
func (p *pipeline) launch(ctx context.Context, a *attachment) {
	a.stopped.Store(p.isStopped(a.Name))
	gated := !p.gate.open && p.isNew()
	p.running.Go(func() {
		var err error
		if a.stopped.Load() {
			a.Log.Info(fmt.Sprintf("the listener is stopped, and its events keep queueing: to go on, run: sqlsync listener start %s/%s", p.name, a.Name))
		} else {
			err = p.listenerError(a, p.deliver(ctx, a, gated))
		}
		a.closeErr = p.listenerError(a, parts.CloseListener(a.Listener))
		if superseded, ok := errors.AsType[listener.SupersededError](err); ok && p.clustered() {
			p.lease.Superseded(superseded.Epoch)
		} else {
			p.giveUp(err, errors.As(err, new(*eventqueue.DamagedError)))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		a.ended.End(err)
		// Capture goes on without listeners, so that the source need not keep its log.
		alive := slices.ContainsFunc(p.attachments, func(a *attachment) bool { return a.ended.Failure() == nil })
		if !alive && (p.Definition().Subscribers == nil || p.isNew()) {
			p.exhausted.End(nil)
		}
	})
}

func (p *pipeline) deliver(ctx context.Context, a *attachment, gated bool) error {
	ctx, cancel := flow.Until(ctx, a.abandoned)
	defer cancel()
	active, cancel := flow.Until(ctx, a.halting)
	defer cancel()
	decided, cancel := flow.Until(active, p.entitled, p.captured)
	defer cancel()
	if <-decided.Done(); p.entitled.Err() == nil {
		return nil
	}
	if err := cmp.Or(a.refused.Failure(), p.finishDetaching(active, a)); err != nil {
		return p.refuse(active, a, err)
	}
	if gated {
		if admitted, err := p.gate.admitListener(active, a); !admitted {
			return err
		}
	}
	if hearer, hears := a.Listener.(connection.StateListener); hears {
		defer p.herald.hear(hearer, a.Log)()
	}
	if _, fenced := a.Listener.(listener.CheckpointOwner); fenced {
		return a.Run(ctx, active.Done())
	}
	return p.whileLeased(active, func(leased context.Context) error { return a.Run(ctx, leased.Done()) })
}

// refuse holds a listener until its run is ended, as by a reload.
func (p *pipeline) refuse(active context.Context, a *attachment, cause error) error {
	if active.Err() != nil {
		return nil
	}
	if a.refused.End(cause); p.Mode != config.Follow {
		return cause
	}
	a.Log.Warn("the listener holds, and its events keep queueing", "error", cause)
	<-active.Done()
	return nil
}

// halt returns once the listener is closed.
func (a *attachment) halt() {
	a.halting.End(nil)
	defer time.AfterFunc(haltPatience, func() { a.abandoned.End(nil) }).Stop()
	<-a.ended.Done()
}

// attached returns the latest run of each listener, in the order of the configuration.
func (p *pipeline) attached() []*attachment {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.attachments)
}

// attachment returns the latest run of a listener, or nil if it is not in the configuration.
func (p *pipeline) attachment(name string) *attachment {
	for _, a := range p.attached() {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// restartListener gives a listener that has ended another run.
func (p *pipeline) restartListener(ctx context.Context, name string) error {
	old := p.attachment(name)
	if old.stopped.Load() {
		<-old.ended.Done() // a run that was launched as stopped may still be closing
	}
	if old.ended.Err() == nil {
		return nil
	}
	a, err := p.newAttachment(ctx, old.definition)
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.attachments[slices.Index(p.attachments, old)] = a
	p.mu.Unlock()
	p.launch(ctx, a)
	return nil
}
