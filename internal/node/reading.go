package node

import (
	"context"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// reading is capture by one connector. A reload that changes the captured tables replaces it, while
// the listeners go on with the queue.
type reading struct {
	connector
	selection selection
	runner    *source.Runner
	replaced  ending
}

// newReading makes a connector, and leaves the runner to the caller.
func (p *pipeline) newReading(s selection, replaces source.Connector) (*reading, error) {
	c, err := newSource(*p.definition(), source.Config{
		Stream: p.stream.ID, Tables: s.tables, FullRows: s.fullRows, Replaces: replaces,
		CopyOnly: p.mode == CopyOnly, Shared: p.clustered(), Log: p.log,
	})
	return &reading{connector: c, selection: s, replaced: newEnding()}, err
}

// recapture replaces the reading if another selection is due.
func (p *pipeline) recapture() (replaced bool, err error) {
	p.recapturing.Lock()
	defer p.recapturing.Unlock()
	old, due := p.reading.Load(), p.selection()
	if !due.differs(old.selection) {
		return false, nil
	}
	next, err := p.newReading(due, old.Connector)
	if err != nil {
		return false, err
	}
	next.runner = p.newRunner(next.connector)
	p.reading.Store(next)
	old.replaced.end(nil)
	if p.definition().Connector != nil {
		p.guests.dismiss() // publishers hold on to the old connector
	}
	return true, nil
}

// runnerConfig is what the runners of all kinds of connector share.
func (p *pipeline) runnerConfig() source.RunnerConfig {
	runner := source.RunnerConfig{Store: p.sink, Releasable: p.releasable, Delay: p.definition().Delay, OnError: p.sink, Log: p.log}
	if p.giveUpAfter > 0 {
		runner.OnError = source.Both(p.sink, source.GiveUpAfter(p.giveUpAfter))
	}
	if p.heard() {
		runner.StateListeners = []connection.StateListener{p.herald.stateListener()}
	}
	return runner
}

func (p *pipeline) source() connector { return p.reading.Load().connector }

// read captures until ctx ends, or the source is given up.
func (p *pipeline) read(ctx context.Context) error {
	for {
		r := p.reading.Load()
		current, cancel := until(ctx, r.replaced)
		err := p.whileLeased(current, func(leased context.Context) error { return p.lag.Run(leased, r.Connector, r.runner.Run) })
		if cancel(); r.replaced.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
}

// waitAlive is source.Runner.WaitAlive of whichever runner is current.
func (p *pipeline) waitAlive(ctx context.Context) error {
	for {
		r := p.reading.Load()
		current, cancel := until(ctx, r.replaced)
		err := r.runner.WaitAlive(current)
		if cancel(); r.replaced.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
}

// capturing reports whether changes are being read from the source.
func (p *pipeline) capturing() bool {
	state, _ := p.sourceState()
	return p.captured.Err() == nil && state == connection.Alive && p.reading.Load().runner.Connection().State() == connection.Alive
}

// currentSource is the listener.Source of whichever connector is current.
type currentSource struct{ p *pipeline }

func (s currentSource) Identity(ctx context.Context) (string, error) {
	return s.p.source().Identity(ctx)
}

func (s currentSource) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	return s.p.source().FetchRow(ctx, table, row)
}
