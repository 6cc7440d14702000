package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

func (p *pipeline) capture(ctx context.Context) error {
	if err := p.leaveCluster(ctx); err != nil {
		return err
	}
	p.entitled.End(nil)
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
	ctx, cancel := flow.Until(ctx, p.captured)
	defer cancel()
	for p.waitAlive(ctx) != nil {
		if connection.Sleep(ctx, watchInterval) != nil {
			return
		}
	}
	if p.lease.Prove(ctx) == nil {
		p.proven.End(nil)
	}
}

// read captures until ctx ends, or the source is given up.
func (p *pipeline) read(ctx context.Context) error {
	return p.withReading(ctx, func(current context.Context, r *reading) error {
		return p.whileLeased(current, func(leased context.Context) error { return p.lag.Run(leased, r.Connector, r.runner.Run) })
	})
}

func (p *pipeline) waitAlive(ctx context.Context) error {
	return p.withReading(ctx, func(current context.Context, r *reading) error { return r.runner.WaitAlive(current) })
}

// capturing reports whether changes are being read from the source.
func (p *pipeline) capturing() bool {
	state, _ := p.sourceState()
	return p.captured.Err() == nil && state == connection.Alive && p.reading.Load().runner.Connection().State() == connection.Alive
}

func (p *pipeline) sourceState() (connection.State, error) {
	if err := p.captured.Failure(); err != nil {
		return connection.Dead, err
	}
	if !p.lease.Leased() {
		return connection.Polling, errNoLease
	}
	c := p.reading.Load().runner.Connection()
	if c.State() == connection.Undefined {
		c = p.probe
	}
	return c.State(), c.Err()
}

var (
	errNotConnected = errors.New("it has not answered yet")
	errUnreported   = errors.New("a schema change has been read from it, but not yet its outcome")
	errNoLease      = errors.New("the active node cannot write the group's lease: see that the arbiter is up")
)

// awaitSource returns nil once capture runs. The error is fatal if it never will.
func (p *pipeline) awaitSource(ctx context.Context) error {
	ctx, cancel := flow.Until(ctx, p.captured)
	defer cancel()
	err := p.waitAlive(ctx)
	if connection.IsFatal(err) {
		<-ctx.Done() // the runner is about to return
	}
	if failure := p.captured.Failure(); failure != nil {
		return connection.Fatal(failure)
	}
	if err != nil {
		return cmp.Or(p.sourceTrouble(), p.sourceError(errNotConnected))
	}
	return nil
}

// sourceTrouble says why nothing is captured at the moment, if that is so.
func (p *pipeline) sourceTrouble() error {
	_, err := p.sourceState()
	if paused := p.queue.Stats().Paused; err == nil && paused != "" {
		err = errors.New("capture is paused: " + paused)
	}
	return cmp.Or(p.captured.Failure(), p.sourceError(err))
}
