package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/listener"
)

// gate keeps a new stream off its source until the source and one listener have passed their
// checks, so that a mistake in the configuration leaves no slot or trigger behind. For any other
// stream it stands open.
type gate struct {
	*pipeline
	open   bool
	tables []event.TableName
	listed chan struct{} // tables is set
	passed chan struct{} // a listener has passed
	pass   func()
	saved  chan struct{} // the stream file is written
}

func (p *pipeline) newGate() *gate {
	g := &gate{pipeline: p, open: !p.isNew(), listed: make(chan struct{}), passed: make(chan struct{}), saved: make(chan struct{})}
	g.pass = sync.OnceFunc(func() { close(g.passed) })
	return g
}

// admitSource returns nil when capture may begin.
func (g *gate) admitSource(ctx context.Context) (err error) {
	if g.open {
		return nil
	}
	if g.tables, err = g.listTables(ctx); err != nil {
		return err
	}
	close(g.listed)
	if !slices.ContainsFunc(g.attached(), func(a *attachment) bool { return !a.stopped.Load() && a.refused.Err() == nil }) {
		g.pass() // no listener is going to be checked
	}
	select {
	case <-g.passed:
	case <-ctx.Done():
		return ctx.Err()
	}
	checked := g.stream
	checked.Source = g.source().DefaultID()
	if err := g.SetStream(checked); err != nil {
		return err
	}
	close(g.saved)
	return nil
}

// admitListener reports whether the listener may run. If it is kept out by its source, or by the
// end of ctx, there is no error.
func (g *gate) admitListener(ctx context.Context, a *attachment) (bool, error) {
	ctx, cancel := flow.Until(ctx, g.captured)
	defer cancel()
	select {
	case <-g.listed:
	case <-ctx.Done():
		return false, nil
	}
	if err := g.checkListener(ctx, a, g.tables); err != nil && ctx.Err() == nil {
		return false, err
	} else if err != nil {
		return false, nil
	}
	g.pass()
	select {
	case <-g.saved:
		return true, nil
	case <-ctx.Done():
		return false, nil
	}
}

// listTables is selectedTables, retried.
func (p *pipeline) listTables(ctx context.Context) (tables []event.TableName, err error) {
	err = p.retry(ctx, p.probe, p.Log, "cannot use the source yet, and will retry", func() error {
		tables, err = p.Kit().SelectedTables(ctx, p.source())
		return err
	})
	return tables, err
}

// among returns those of the tables that are the listener's.
func (a *attachment) among(tables []event.TableName) []event.TableName {
	return slices.DeleteFunc(slices.Clone(tables), func(t event.TableName) bool { return !a.Tables.Matches(t) })
}

func (p *pipeline) checkListener(ctx context.Context, a *attachment, tables []event.TableName) error {
	listed := len(tables) > 0
	if tables = a.among(tables); listed && len(tables) == 0 {
		a.Log.Warn("no table of the source matches the listener's", "tables", a.Tables)
	}
	checker, checks := a.Listener.(listener.Checker)
	if !checks {
		return nil
	}
	for i, table := range tables {
		tables[i] = a.View.Name(table)
	}
	return p.retry(ctx, a.probe, a.Log, "the listener cannot start yet, and will retry", func() error { return checker.Check(ctx, tables) })
}
