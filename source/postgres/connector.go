// Package postgres captures the changes of PostgreSQL 14 and later by logical decoding.
//
// A stream owns one replication slot and one publication, both named sqlsync_<stream>. A
// transaction's position is one past the address of its commit record, so a log address N, be it
// a snapshot's or a keepalive's, covers exactly the transactions at positions up to N.
//
// The log does not show changes to the catalog. So the catalog is compared with a ledger that is
// kept in the publication's comment. The differences make a revision, whose number is written to the
// log in the transaction that updates the ledger. They are reported when the stream comes to that
// message, or sooner where a row has the new form.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// streamPattern keeps the names of slots and connections within the server's limit.
const streamPattern = "[0-9a-f]{1,32}"

var (
	validStream     = regexp.MustCompile("^(" + streamPattern + ")?$")
	errNotConnected = errors.New("the source is not connected")
)

// Connector is a source.Database.
type Connector struct {
	dialer          // of the connections that may outlast a session
	name     string // of the slot and the publication, and the start of each connection's
	tables   event.Selection
	fullRows event.Selection
	copyOnly bool
	log      *slog.Logger
	warnings warnings
	fetcher  dialect.Spare[*pgconn.PgConn]

	session  atomic.Pointer[session] // from Init to Destroy
	safe     atomic.Uint64           // the position that may be confirmed
	retained atomic.Int64
	bulkRest restPeriod
}

var _ source.Database = (*Connector)(nil)

// New returns a connector that has not yet connected.
func New(config source.Config) (*Connector, error) {
	server, err := pg.Parse(config.URL, config.Password)
	if err != nil {
		return nil, err
	}
	if !validStream.MatchString(config.Stream) {
		return nil, fmt.Errorf("%q is not a stream id: give at most 32 lower-case hex digits", config.Stream)
	}
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	name := event.OwnPrefix + config.Stream
	lasting := newDialer(server, name, nil)
	if earlier, ok := config.Replaces.(*Connector); ok && earlier.name == name {
		lasting.label = earlier.label
	}
	return &Connector{
		dialer:   lasting,
		name:     name,
		tables:   config.Tables,
		fullRows: config.FullRows,
		copyOnly: config.CopyOnly,
		log:      log,
		warnings: warnings{log: log},
	}, nil
}

// DefaultID implements source.Connector.
func (c *Connector) DefaultID() string { return c.server.Address() }

// Name implements source.Database.
func (c *Connector) Name() string { return c.server.Database() }

// Init implements source.Connector.
func (c *Connector) Init(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	s := newSession(c, sink)
	if err := s.start(ctx, from); err != nil {
		s.close()
		return err
	}
	c.session.Store(s)
	return nil
}

// Traverse implements source.Connector. It reads in bulk while it is far behind, and streams at
// the head of the log.
func (c *Connector) Traverse(ctx context.Context, from source.Checkpoint, sink source.Sink) error {
	s := c.session.Load()
	if s == nil {
		return errNotConnected
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.watch(running) })
	group.Go(func() (err error) {
		d := newDecoder(s, sink, max(from.Position, s.floor), progressOf(from))
		for err == nil {
			if s.farBehind(d.position) {
				err = s.readInBulk(running, d)
			} else {
				err = s.readStream(running, d)
			}
		}
		return err
	})
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}

// SaveCheckpoint implements source.Connector. The position goes out with the next status update,
// or at once on shutdown.
func (c *Connector) SaveCheckpoint(ctx context.Context, safe source.Checkpoint, shutdown bool) error {
	s := c.session.Load()
	if s != nil {
		safe.Position = max(safe.Position, s.floor) // some servers would move the slot back
	}
	c.safe.Store(uint64(safe.Position))
	if !shutdown || s == nil {
		return nil
	}
	if s.stream == nil {
		if err := s.openStream(ctx, safe.Position); err != nil {
			return err
		}
	}
	return s.finishStream(ctx)
}

// Destroy implements source.Connector.
func (c *Connector) Destroy() error {
	if s := c.session.Swap(nil); s != nil {
		s.close()
	}
	return nil
}

// Barrier implements source.Database.
func (c *Connector) Barrier(ctx context.Context) (position event.Position, err error) {
	s := c.session.Load()
	if s == nil {
		return 0, errNotConnected
	}
	err = s.use(ctx, func(conn *pg.Conn) error {
		if err := s.inspect(ctx, conn); err != nil {
			return err
		}
		if err := errors.Join(s.unfit.refusal(), s.unfilterable.refusal()); err != nil {
			return err
		}
		position, err = s.emit(ctx, conn, nil)
		return err
	})
	if err != nil {
		return 0, err
	}
	return position, s.awaitStandbys(ctx, position)
}

// Tables implements source.Database.
func (c *Connector) Tables(ctx context.Context) (names []event.TableName, err error) {
	err = c.visit(ctx, func(conn *pg.Conn) error {
		if !c.copyOnly {
			if _, err := c.checkServer(ctx, conn); err != nil {
				return err
			}
			sender, err := c.connectSender(ctx)
			if err != nil {
				return err
			}
			hangUp(sender)
		}
		found, err := c.survey(ctx, conn)
		if err != nil {
			return err
		}
		names = namesOf(found.tables)
		return errors.Join(found.refusal(), found.unfilterable.refusal())
	})
	return names, err
}

// Identity implements source.Database.
func (c *Connector) Identity(ctx context.Context) (identity string, err error) {
	err = c.visit(ctx, func(conn *pg.Conn) error {
		identity, err = pg.Identity(ctx, conn)
		return err
	})
	return identity, err
}

// RetainedBytes implements source.Database.
func (c *Connector) RetainedBytes() int64 { return c.retained.Load() }
