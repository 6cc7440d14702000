package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
	"github.com/sqlsync-io/sqlsync/source/postgres"
	"github.com/sqlsync-io/sqlsync/source/sqlite"
)

// sourceFolder, in a group's folder, holds the fingerprints of a source with no change log.
const sourceFolder = "source"

// connector is a group's source. What it has no ability for fails with errors.ErrUnsupported, or
// does nothing where that is the right answer.
type connector struct {
	source.Connector
	// registered is what a source.Factory made, or nil for a database's log.
	registered source.Source
}

// newSource completes c from a group, and makes its connector, which connects to nothing yet.
func newSource(group config.Group, c source.Config) (made connector, err error) {
	if c.URL, c.Dir = group.Source, group.Dir; c.Tables == nil {
		c.Tables = group.Tables()
	}
	switch {
	case group.Connector != nil:
		made, err = newRegistered(group, c)
	case group.Engine == event.Postgres:
		made.Connector, err = postgres.New(c)
	case group.Engine == event.SQLite:
		made.Connector, err = sqlite.New(c)
	default:
		made.Connector, err = mysql.New(c)
	}
	if err != nil {
		return connector{}, group.SourcePlace.Wrap(fmt.Errorf("source: %w", err))
	}
	return made, nil
}

func newRegistered(group config.Group, c source.Config) (made connector, err error) {
	definition := group.Connector
	made.registered, err = definition.Factory(context.Background(), source.Params{
		Group: group.Name, Stream: c.Stream, Dir: c.Dir, Decode: definition.DecodeParams, Tables: c.Tables, Log: c.Log,
	})
	if err != nil {
		return made, err
	}
	switch s := made.registered.(type) {
	case source.Traverser:
		made.Connector, err = source.NewScheduler(s, source.SchedulerConfig{ID: definition.ID, Tables: c.Tables, Resend: definition.Resend, Log: c.Log})
	case source.Connector:
		if made.Connector = s; definition.ID != "" || definition.Resend {
			err = fmt.Errorf("id and after_takeover are for a source that is traversed, and type %s is not: remove them", definition.Type)
		}
	default:
		err = fmt.Errorf("type %s makes a %T, which is neither a source.Traverser nor a source.Connector", definition.Type, s)
	}
	return made, err
}

// newRunner completes a runner's configuration for the connector.
func (p *pipeline) newRunner(c connector) *source.Runner {
	runner := p.runnerConfig()
	runner.Connector = c.Connector
	if p.sink.MayBeEmpty != c.counted() {
		p.sink.MayBeEmpty = c.counted()
	}
	if handler, handles := c.registered.(source.ErrorHandler); handles {
		runner.OnError = source.Both(runner.OnError, handler)
	}
	if scheduler, is := c.Connector.(*source.Scheduler); is {
		scheduler.Dir, scheduler.Once = p.dir.join(sourceFolder), p.mode == Once
	}
	return source.NewRunner(runner)
}

type snapshotAfter = func(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (dispatch.Snapshot, error)

// snapshotAfter returns nil unless the source sends the first rows of a table through the queue.
func (p *pipeline) snapshotAfter() snapshotAfter {
	if !p.source().traversed() {
		return nil
	}
	return func(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (dispatch.Snapshot, error) {
		patient, cancel := context.WithTimeout(ctx, snapshotPatience)
		defer cancel()
		if err := p.awaitSource(patient); err != nil {
			return nil, err
		}
		if scheduler, is := p.source().Connector.(*source.Scheduler); is {
			return scheduler.SnapshotAfter(ctx, tables, after, noRows)
		}
		return p.snapshot(ctx, tables)
	}
}

// ability finds an optional interface on the connector, or on the source that it runs.
func ability[T any](c connector) (T, bool) {
	if able, can := c.Connector.(T); can {
		return able, true
	}
	able, can := c.registered.(T)
	return able, can
}

// counted reports whether only the queue counts the source's positions.
func (c connector) counted() bool { return c.registered != nil }

// traversed reports whether the source's changes are found by listing its rows.
func (c connector) traversed() bool {
	_, is := c.Connector.(*source.Scheduler)
	return is
}

type snapshotter interface {
	Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error)
	Prove(ctx context.Context, other, captured source.Checkpoint) error
}

func (c connector) canSnapshot() bool {
	_, can := c.Connector.(snapshotter)
	return can
}

func (c connector) Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error) {
	if db, can := c.Connector.(snapshotter); can {
		return db.Snapshot(ctx, tables)
	}
	return nil, errors.ErrUnsupported
}

func (c connector) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	if db, can := c.Connector.(snapshotter); can {
		return db.Prove(ctx, other, captured)
	}
	return nil
}

// Name is that of the source's database, or "".
func (c connector) Name() string {
	if namer, can := ability[source.Namer](c); can {
		return namer.Name()
	}
	return ""
}

func (c connector) Tables(ctx context.Context) ([]event.TableName, error) {
	if lister, can := ability[source.Lister](c); can {
		return lister.Tables(ctx)
	}
	return nil, errors.ErrUnsupported
}

func (c connector) Barrier(ctx context.Context) (event.Position, error) {
	if barrierer, can := ability[source.Barrierer](c); can {
		return barrierer.Barrier(ctx)
	}
	return 0, errors.ErrUnsupported
}

func (c connector) Identity(ctx context.Context) (string, error) {
	if identifier, can := ability[source.Identifier](c); can {
		return identifier.Identity(ctx)
	}
	return c.DefaultID(), nil
}

func (c connector) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	fetcher, can := ability[source.Fetcher](c)
	if !can {
		return nil, listener.ErrNoFetch
	}
	found, err := fetcher.FetchRow(ctx, table, row)
	if scheduler, is := c.Connector.(*source.Scheduler); is && err == nil {
		scheduler.Fetched(table, row, found)
	}
	return found, err
}

func (c connector) RetainedBytes() int64 {
	if db, can := c.Connector.(source.Database); can {
		return db.RetainedBytes()
	}
	return 0
}

func (c connector) Streams(ctx context.Context) ([]string, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Streams(ctx)
	}
	return nil, nil
}

func (c connector) Teardown(ctx context.Context) ([]string, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Teardown(ctx)
	}
	return nil, nil
}
