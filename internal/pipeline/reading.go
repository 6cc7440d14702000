package pipeline

import (
	"context"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/source"
)

// reading is capture by one connector. A reload that changes the captured tables replaces it, while
// the listeners go on with the queue.
type reading struct {
	parts.Source
	selection selection
	runner    *source.Runner
	replaced  flow.Ending
}

// newReading makes a connector, and leaves the runner to the caller.
func (p *pipeline) newReading(s selection, replaces source.Connector) (*reading, error) {
	c, err := parts.NewSource(*p.Definition(), source.Config{
		Stream: p.stream.ID, Tables: s.tables, FullRows: s.fullRows, Replaces: replaces,
		CopyOnly: p.Mode == config.CopyOnly, Shared: p.clustered(), Log: p.Log,
	})
	return &reading{Source: c, selection: s, replaced: flow.NewEnding()}, err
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
	next.runner = p.newRunner(next.Source)
	p.reading.Store(next)
	old.replaced.End(nil)
	if p.Definition().Connector != nil {
		p.guests.dismiss() // publishers hold on to the old connector
	}
	return true, nil
}

func (p *pipeline) source() parts.Source { return p.reading.Load().Source }

// withReading calls use with the current reading, and again whenever its replacement cuts that short.
func (p *pipeline) withReading(ctx context.Context, use func(current context.Context, r *reading) error) error {
	for {
		r := p.reading.Load()
		current, cancel := flow.Until(ctx, r.replaced)
		err := use(current, r)
		if cancel(); r.replaced.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
}

// currentSource is the listener.Source of whichever connector is current.
type currentSource struct{ p *pipeline }

func (s currentSource) Identity(ctx context.Context) (string, error) {
	return s.p.source().Identity(ctx)
}

func (s currentSource) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	return s.p.source().FetchRow(ctx, table, row)
}

func (p *pipeline) newRunner(s parts.Source) *source.Runner {
	runner := source.RunnerConfig{Connector: s.Connector, Store: p.sink, Releasable: p.releasable, Delay: p.Definition().Delay, OnError: p.sink, Log: p.Log}
	if p.giveUpAfter > 0 {
		runner.OnError = source.Both(p.sink, source.GiveUpAfter(p.giveUpAfter))
	}
	if handler, handles := s.ErrorHandler(); handles {
		runner.OnError = source.Both(runner.OnError, handler)
	}
	if p.heard() {
		runner.StateListeners = []connection.StateListener{p.herald.stateListener()}
	}
	if p.sink.MayBeEmpty != s.Counted() { // only the first writes, since capture may be reading it
		p.sink.MayBeEmpty = s.Counted()
	}
	if scheduler, is := s.Connector.(*source.Scheduler); is {
		scheduler.Dir, scheduler.Once = p.Dir.Source(), p.Mode == config.Once
	}
	return source.NewRunner(runner)
}
