package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/listener"
)

// haltPatience is how long a listener that is told to stop has for its batch in hand.
const haltPatience = 3 * time.Second

// attachment is one run of one listener in a pipeline.
type attachment struct {
	*dispatch.Dispatcher
	definition config.Listener
	// probe tracks the listener's first check, until the dispatcher takes over.
	probe *connection.Connection
	// halting lets the batch in hand finish, and abandoned does not.
	halting, abandoned ending
	ended              ending
	// stopped is set if an operator has ended the run, or kept it from beginning.
	stopped atomic.Bool
	// closeErr is set before ended ends.
	closeErr error
}

func (g *group) newListener(ctx context.Context, definition config.Listener, stream string, db listener.Source) (listener.Listener, error) {
	l, err := definition.Factory(ctx, listener.Params{
		Name: definition.Name, Stream: stream, Dir: g.definition().Dir, Decode: definition.DecodeParams, Source: db, Log: g.log.With("listener", definition.Name),
	})
	if err != nil {
		return nil, definition.Place.Wrap(fmt.Errorf("listener %s: %w", definition.Name, err))
	}
	return l, nil
}

func closeListener(l listener.Listener) error {
	if closer, closes := l.(io.Closer); closes {
		return closer.Close()
	}
	return nil
}

func (p *pipeline) newAttachment(ctx context.Context, definition config.Listener) (*attachment, error) {
	l, err := p.newListener(ctx, definition, p.stream.ID, currentSource{p})
	if err != nil {
		return nil, err
	}
	c := dispatch.Config{
		Name: definition.Name, Listener: l, Tables: definition.Tables, Queue: p.queue,
		Epoch: p.stream.Epoch, Holder: p.stream.Holder, Leased: p.lease.Leased,
		Delay: p.definition().Delay, GiveUpAfter: p.giveUpAfter, Log: p.log.With("listener", definition.Name),
	}
	if p.source().canSnapshot() {
		c.Snapshot, c.Prove = p.snapshot, p.proveHistory
	}
	d, err := dispatch.New(c)
	if err != nil {
		return nil, errors.Join(err, closeListener(l))
	}
	return &attachment{
		Dispatcher: d, definition: definition, probe: connection.New(definition.Name),
		halting: newEnding(), abandoned: newEnding(), ended: newEnding(),
	}, nil
}

// launch runs a listener until it fails or is halted, and then closes it.
func (p *pipeline) launch(ctx context.Context, a *attachment) {
	a.stopped.Store(p.isStopped(a.Name))
	gated := !p.gate.open && p.isNew()
	p.running.Go(func() {
		var err error
		if a.stopped.Load() {
			a.Log.Info(fmt.Sprintf("the listener is stopped, and its events keep queueing: to go on, run: sqlsync listener start %s/%s", p.Name, a.Name))
		} else {
			err = p.listenerError(a, p.deliver(ctx, a, gated))
		}
		a.closeErr = p.listenerError(a, closeListener(a.Listener))
		if superseded, ok := errors.AsType[listener.SupersededError](err); ok && p.clustered() {
			p.lease.Superseded(superseded.Epoch)
		} else {
			p.giveUp(err, errors.As(err, new(*eventqueue.DamagedError)))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		a.ended.end(err)
		// Capture goes on without listeners, so that the source need not keep its log.
		if !slices.ContainsFunc(p.attachments, func(a *attachment) bool { return a.ended.failure() == nil }) {
			p.exhausted.end(nil)
		}
	})
}

func (p *pipeline) deliver(ctx context.Context, a *attachment, gated bool) error {
	ctx, cancel := until(ctx, a.abandoned)
	defer cancel()
	active, cancel := until(ctx, a.halting)
	defer cancel()
	decided, cancel := until(active, p.entitled, p.captured)
	defer cancel()
	if <-decided.Done(); p.entitled.Err() == nil {
		return nil
	}
	if gated {
		if admitted, err := p.gate.admitListener(active, a); !admitted {
			return err
		}
	}
	if _, fenced := a.Listener.(listener.CheckpointOwner); fenced {
		return a.Run(ctx, active.Done())
	}
	return p.whileLeased(active, func(leased context.Context) error { return a.Run(ctx, leased.Done()) })
}

// halt returns once the listener is closed.
func (a *attachment) halt() {
	a.halting.end(nil)
	defer time.AfterFunc(haltPatience, func() { a.abandoned.end(nil) }).Stop()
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
	a.Log.Info("started the listener")
	p.launch(ctx, a)
	return nil
}

// orphans lists the listeners that have a cursor but no definition.
func (p *pipeline) orphans() []string { return slices.DeleteFunc(p.queue.Cursors(), p.defines) }
