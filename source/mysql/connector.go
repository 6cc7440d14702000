// Package mysql captures changes from the binary log of MySQL 8.0 or MariaDB 10.11 and later.
// It writes nothing to the server.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// Connector is a MySQL or MariaDB source.
type Connector struct {
	server    *mysql.Server
	selection selection
	fullRows  selection
	copyOnly  bool
	log       *slog.Logger
	// replicaID stays the same across reconnects, so that a half-open predecessor is ended.
	// It differs between nodes, whose readers would otherwise end each other.
	replicaID uint32
	charsets  binlog.Charsets
	fetcher   dialect.Spare[*mysql.Conn]

	// stream is the one that Init last opened. It outlives Destroy, for Barrier and Snapshot.
	stream atomic.Pointer[stream]
}

var _ source.Database = (*Connector)(nil)

var errNotStarted = errors.New("capture has not started yet")

// New checks the configuration. It does not connect.
func New(config source.Config) (*Connector, error) {
	server, err := mysql.Parse(config.URL, config.Password)
	if err != nil {
		return nil, err
	}
	selected := selection(config.Tables)
	return &Connector{
		server:    server,
		selection: selected,
		fullRows:  selection(config.FullRows),
		copyOnly:  config.CopyOnly,
		log:       cmp.Or(config.Log, slog.Default()),
		replicaID: rand.Uint32() | 1<<31,
		charsets:  binlog.Charsets{Server: server},
	}, selected.validate(server.Database)
}

// connected calls use with a connection of its own.
func connected[T any](ctx context.Context, c *Connector, use func(*mysql.Conn) (T, error)) (result T, err error) {
	conn, err := c.server.Connect(ctx)
	if err != nil {
		return result, err
	}
	defer conn.Close() //nolint:errcheck // it only reads
	return use(conn)
}

// DefaultID implements source.Connector.
func (c *Connector) DefaultID() string { return c.server.Address() }

// Name implements source.Database.
func (c *Connector) Name() string { return c.server.Database }

// Init implements source.Connector.
func (c *Connector) Init(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	s, err := connected(ctx, c, func(conn *mysql.Conn) (*stream, error) { return c.openStream(ctx, conn, from, sink) })
	if err == nil {
		c.stream.Store(s)
	}
	return err
}

// Traverse implements source.Connector. It goes on from where Init opened the log.
func (c *Connector) Traverse(ctx context.Context, _ source.Checkpoint, sink source.Sink) error {
	s := c.stream.Load()
	if s == nil {
		return errNotStarted
	}
	if c.server.FollowsPrimary {
		err := s.runOnPrimary(ctx, sink)
		return cmp.Or(ctx.Err(), err)
	}
	return s.run(ctx, sink)
}

// SaveCheckpoint does nothing: the server drops its log by age and size, whoever still needs it.
func (c *Connector) SaveCheckpoint(context.Context, source.Checkpoint, bool) error { return nil }

// Destroy implements source.Connector.
func (c *Connector) Destroy() error {
	if s := c.stream.Load(); s != nil {
		s.dump.close()
	}
	return nil
}

// Tables implements source.Database.
func (c *Connector) Tables(ctx context.Context) ([]event.TableName, error) {
	return connected(ctx, c, func(conn *mysql.Conn) ([]event.TableName, error) {
		found, err := c.survey(ctx, conn, c.stream.Load() != nil)
		return namesOf(found.tables), err
	})
}

// Barrier implements source.Database.
func (c *Connector) Barrier(ctx context.Context) (event.Position, error) {
	s := c.stream.Load()
	if s == nil {
		return 0, errNotStarted
	}
	return connected(ctx, c, func(conn *mysql.Conn) (event.Position, error) { return s.barrier(ctx, conn) })
}

// Identity implements source.Database.
func (c *Connector) Identity(ctx context.Context) (string, error) {
	return connected(ctx, c, func(conn *mysql.Conn) (string, error) { return conn.Identity, nil })
}

// RetainedBytes is zero: the server keeps no log for a reader's sake.
func (c *Connector) RetainedBytes() int64 { return 0 }

// Streams is empty, since no stream leaves anything on the server.
func (c *Connector) Streams(context.Context) ([]string, error) { return nil, nil }

// Teardown has nothing to undo.
func (c *Connector) Teardown(context.Context) ([]string, error) { return nil, nil }
