package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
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
	if err := g.bind(checked); err != nil {
		return err
	}
	close(g.saved)
	return nil
}

// admitListener reports whether the listener may run. If it is kept out by its source, or by the
// end of ctx, there is no error.
func (g *gate) admitListener(ctx context.Context, a *attachment) (bool, error) {
	ctx, cancel := until(ctx, g.captured)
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
	err = p.retry(ctx, p.probe, p.log, "cannot use the source yet, and will retry", func() error {
		tables, err = p.selectedTables(ctx, p.source())
		return err
	})
	return tables, err
}

// selectedTables checks a source, and returns the selected tables: at least one, if it can list them.
func (g *group) selectedTables(ctx context.Context, db connector) ([]event.TableName, error) {
	tables, err := db.Tables(ctx)
	switch definition := g.definition(); {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, nil
	case errors.As(err, new(*source.UnknownTableError)):
		return nil, connection.Fatal(err)
	case err == nil && len(tables) == 0:
		return nil, connection.Fatal(definition.SourcePlace.Errorf(
			"%s has no table that matches %v: check the database in the URL, the tables' names and the user's privileges", db.DefaultID(), definition.Tables()))
	}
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
		if err := connection.Sleep(ctx, p.definition().Delay.Delay(failures)); err != nil {
			return err
		}
	}
}

// copy copies the tables to each listener, without capturing them.
func (p *pipeline) copy(ctx context.Context) error {
	tables, err := p.listTables(ctx)
	if err != nil {
		return p.sourceError(err)
	}
	return each(p.attached(), func(a *attachment) error {
		err := p.checkListener(ctx, a, tables)
		if err == nil {
			err = a.CopyOnly(ctx, a.among(tables))
		}
		return p.listenerError(a, err)
	})
}
