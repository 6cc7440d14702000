package node

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
	"github.com/sqlsync-io/sqlsync/source/postgres"
	"github.com/sqlsync-io/sqlsync/source/sqlite"
)

// connector is a group's source. What it has no ability for fails with errors.ErrUnsupported, or
// does nothing where that is the right answer.
type connector struct{ source.Connector }

// newSource completes c from a group, and makes its connector, which connects to nothing yet.
func newSource(group config.Group, c source.Config) (_ connector, err error) {
	var made source.Connector
	if c.URL, c.Dir = group.Source, group.Dir; c.Tables == nil {
		c.Tables = group.Tables()
	}
	switch group.Engine {
	case event.Postgres:
		made, err = postgres.New(c)
	case event.SQLite:
		made, err = sqlite.New(c)
	default:
		made, err = mysql.New(c)
	}
	if err != nil {
		return connector{}, group.SourcePlace.Errorf("source: %w", err)
	}
	return connector{made}, nil
}

// newRunner completes a runner's configuration for the connector.
func (p *pipeline) newRunner(c connector) *source.Runner {
	runner := p.runnerConfig()
	runner.Connector = c.Connector
	return source.NewRunner(runner)
}

func (c connector) canSnapshot() bool {
	_, can := c.Connector.(source.Database)
	return can
}

func (c connector) Name() string {
	if db, can := c.Connector.(source.Database); can {
		return db.Name()
	}
	return ""
}

func (c connector) Tables(ctx context.Context) ([]event.TableName, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Tables(ctx)
	}
	return nil, errors.ErrUnsupported
}

func (c connector) Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Snapshot(ctx, tables)
	}
	return nil, errors.ErrUnsupported
}

func (c connector) Barrier(ctx context.Context) (event.Position, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Barrier(ctx)
	}
	return 0, errors.ErrUnsupported
}

func (c connector) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	if db, can := c.Connector.(source.Database); can {
		return db.Prove(ctx, other, captured)
	}
	return nil
}

func (c connector) Identity(ctx context.Context) (string, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.Identity(ctx)
	}
	return c.DefaultID(), nil
}

func (c connector) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	if db, can := c.Connector.(source.Database); can {
		return db.FetchRow(ctx, table, row)
	}
	return nil, errors.ErrUnsupported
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
