// Package sqlite captures the changes that any process makes to a SQLite file. Triggers write them
// to a change table, in the same transaction, and the connector polls that table.
package sqlite

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/source"
)

var quote sqlite.Quoter

// Connector implements source.Database.
type Connector struct {
	config source.Config
	path   string
	names  names
	log    *slog.Logger
	warned sync.Map // names of virtual tables

	// conn lasts from Init to Destroy, and is Traverse's.
	conn  *sqlite.Conn
	wake  flow.Bell
	spare spare

	// mu is held for each write to the source, and guards the fields below it.
	mu       sync.Mutex
	sink     source.Sink
	selected []event.TableName // by today's names
	captured []event.TableName // as the sink was last told
	// renames holds those on the source, in order. The sink has the ones up to the change told.
	renames []rename
	told    int64

	reached  atomic.Pointer[anchor] // the last change given to the sink
	verified atomic.Int64           // the schema version that the triggers are known to fit
	safe     atomic.Int64           // changes up to here may be deleted
	retained atomic.Int64
}

var _ source.Database = (*Connector)(nil)

// New returns a connector for "sqlite:PATH". It does not touch the file.
func New(config source.Config) (*Connector, error) {
	path, err := sqlite.Path(config.URL, config.Dir)
	if err != nil {
		return nil, err
	}
	return &Connector{
		config: config, path: path, names: namesOf(config.Stream), wake: flow.NewBell(),
		log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
	}, nil
}

// DefaultID implements source.Connector.
func (c *Connector) DefaultID() string { return "sqlite:" + c.path }

// Name implements source.Database. It is the file's name without its extension.
func (c *Connector) Name() string {
	return strings.TrimSuffix(filepath.Base(c.path), filepath.Ext(c.path))
}

// Init implements source.Connector.
func (c *Connector) Init(ctx context.Context, from source.Checkpoint, sink source.Sink) (err error) {
	if c.conn, err = sqlite.Open(ctx, c.path); err != nil {
		return err
	}
	saved, err := anchorOf(from)
	if err != nil {
		return err
	}
	var start *anchor
	err = reading(ctx, c.conn, func() (err error) {
		if start, err = c.pastGivenUp(ctx, c.conn, saved); err != nil {
			return err
		} else if start != nil {
			return c.proveOwnFile(ctx, c.conn, start)
		}
		_, err = c.survey(ctx, c.conn, nil) // a refusal must leave nothing behind
		return err
	})
	if err != nil {
		return err
	}
	var released int64
	if start != saved {
		c.log.Warn("capture goes on past a backlog that was given up at max_source_lag")
		if err := sink.Capturing(nil, 0); err != nil {
			return err
		}
		released = start.Seq
	}
	if start == nil {
		if start, err = c.setUp(ctx, c.conn); err != nil {
			return err
		}
	}
	if err := c.useWAL(ctx, c.conn); err != nil {
		return err
	}
	if from.Position == 0 {
		if err := sink.Advance(start.checkpoint()); err != nil {
			return err
		}
	}
	c.mu.Lock()
	c.sink, c.captured, c.told = sink, nil, start.Seq
	c.reached.Store(start)
	c.safe.Store(released)
	c.mu.Unlock()
	c.spare.open()
	return c.reconcile(ctx, c.conn)
}

// Destroy implements source.Connector.
func (c *Connector) Destroy() error {
	c.mu.Lock()
	c.sink = nil
	c.mu.Unlock()
	conn, err := c.conn, c.spare.close()
	if c.conn = nil; conn == nil {
		return err
	}
	return errors.Join(err, conn.Close())
}

// Tables implements source.Database.
func (c *Connector) Tables(ctx context.Context) (tables []event.TableName, err error) {
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		return reading(ctx, conn, func() error {
			p, err := c.survey(ctx, conn, nil)
			tables = p.selected
			return err
		})
	})
	return tables, err
}

// Barrier implements source.Database. It writes to the source only after a schema change.
func (c *Connector) Barrier(ctx context.Context) (event.Position, error) {
	var head int64
	err := c.connected(ctx, func(conn *sqlite.Conn) error {
		return c.readVerified(ctx, conn, func(int64) (err error) {
			head, err = c.head(ctx, conn)
			return err
		})
	})
	c.wake.Ring()
	return event.Position(head), err
}

// Identity implements source.Database.
func (c *Connector) Identity(ctx context.Context) (string, error) {
	conn, err := sqlite.Open(ctx, c.path)
	if err != nil {
		return "", err
	}
	return conn.Identity(), conn.Close()
}

// RetainedBytes implements source.Database. It is an estimate from the number of rows in the
// change table and the size of those last read.
func (c *Connector) RetainedBytes() int64 { return c.retained.Load() }
