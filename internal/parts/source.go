package parts

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
	"github.com/sqlsync-io/sqlsync/source/postgres"
	"github.com/sqlsync-io/sqlsync/source/sqlite"
)

// Source is a group's source. What it has no ability for fails with errors.ErrUnsupported, or
// does nothing where that is the right answer.
type Source struct {
	source.Connector
	// registered is what a source.Factory made, or nil for a database's log.
	registered source.Source
}

// NewSource completes c from a group, and makes its connector.
func NewSource(group config.Group, c source.Config) (made Source, err error) {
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
		return Source{}, group.SourcePlace.Wrap(fmt.Errorf("source: %w", err))
	}
	return made, nil
}

func newRegistered(group config.Group, c source.Config) (made Source, err error) {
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

// Ability finds an optional interface on the connector, or on the source that it runs.
func Ability[T any](s Source) (T, bool) {
	if able, can := s.Connector.(T); can {
		return able, true
	}
	able, can := s.registered.(T)
	return able, can
}

// Counted reports whether only the queue counts the source's positions.
func (s Source) Counted() bool { return s.registered != nil }

// Traversed reports whether the source's changes are found by listing its rows.
func (s Source) Traversed() bool {
	_, is := s.Connector.(*source.Scheduler)
	return is
}

type snapshotter interface {
	Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error)
	Prove(ctx context.Context, other, captured source.Checkpoint) error
}

// CanSnapshot reports whether tables can be copied from the source.
func (s Source) CanSnapshot() bool {
	_, can := s.Connector.(snapshotter)
	return can
}

func (s Source) Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error) {
	if db, can := s.Connector.(snapshotter); can {
		return db.Snapshot(ctx, tables)
	}
	return nil, errors.ErrUnsupported
}

func (s Source) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	if db, can := s.Connector.(snapshotter); can {
		return db.Prove(ctx, other, captured)
	}
	return nil
}

// Name is that of the source's database, or "".
func (s Source) Name() string {
	if namer, can := Ability[source.Namer](s); can {
		return namer.Name()
	}
	return ""
}

func (s Source) Tables(ctx context.Context) ([]event.TableName, error) {
	if lister, can := Ability[source.Lister](s); can {
		return lister.Tables(ctx)
	}
	return nil, errors.ErrUnsupported
}

func (s Source) Barrier(ctx context.Context) (event.Position, error) {
	if barrierer, can := Ability[source.Barrierer](s); can {
		return barrierer.Barrier(ctx)
	}
	return 0, errors.ErrUnsupported
}

func (s Source) Identity(ctx context.Context) (string, error) {
	if identifier, can := Ability[source.Identifier](s); can {
		return identifier.Identity(ctx)
	}
	return s.DefaultID(), nil
}

func (s Source) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	fetcher, can := Ability[source.Fetcher](s)
	if !can {
		return nil, listener.ErrNoFetch
	}
	found, err := fetcher.FetchRow(ctx, table, row)
	if scheduler, is := s.Connector.(*source.Scheduler); is && err == nil {
		scheduler.Fetched(table, row, found)
	}
	return found, err
}

func (s Source) RetainedBytes() int64 {
	if db, can := s.Connector.(source.Database); can {
		return db.RetainedBytes()
	}
	return 0
}

func (s Source) Streams(ctx context.Context) ([]string, error) {
	if db, can := s.Connector.(source.Database); can {
		return db.Streams(ctx)
	}
	return nil, nil
}

func (s Source) Teardown(ctx context.Context) ([]string, error) {
	if db, can := s.Connector.(source.Database); can {
		return db.Teardown(ctx)
	}
	return nil, nil
}

// ErrorHandler returns the registered source's own, if it has one.
func (s Source) ErrorHandler() (source.ErrorHandler, bool) {
	handler, handles := s.registered.(source.ErrorHandler)
	return handler, handles
}
