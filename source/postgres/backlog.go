package postgres

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

var _ source.LogKeeper = (*Connector)(nil)

// Backlog implements source.LogKeeper. Log that the slot keeps only for a transaction that is still
// open does not count, since a new slot would keep it too.
func (c *Connector) Backlog(ctx context.Context) (bytes int64, err error) {
	with := c.visit
	if s := c.session.Load(); s != nil {
		with = s.use
	}
	err = with(ctx, func(conn *pg.Conn) error {
		slot, err := statusOf(ctx, conn, c.name)
		if slot.confirmed != 0 && !slot.lost {
			bytes = int64(span(max(slot.confirmed, event.Position(c.safe.Load())), slot.head))
		}
		return err
	})
	return bytes, err
}

// GiveUpBacklog implements source.LogKeeper. The ledger tells the slot's end from an accident.
func (c *Connector) GiveUpBacklog(ctx context.Context) error {
	conn, err := c.connectControl(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := c.evict(ctx, conn, c.label); err != nil {
		return err
	}
	p, err := c.readPublication(ctx, conn)
	if err != nil {
		return err
	} else if p == nil {
		return c.lostPublication()
	}
	if p.ledger.GivenUp, err = insertPosition(ctx, conn); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, p.ledger.saveSQL(c.name)); err != nil {
		return err
	}
	if err := c.dropSlot(ctx, conn); err != nil {
		return fmt.Errorf("drop replication slot %s: %w", c.name, err)
	}
	c.retained.Store(0)
	return nil
}

// beginAgain goes on from the present, after the log that follows the checkpoint was given up. It
// leaves the checkpoint to Traverse, because the queue may be full until listeners have copied.
func (s *session) beginAgain(ctx context.Context, conn *pg.Conn) error {
	if err := s.adopt(ctx, conn); err != nil {
		return err
	}
	slot, err := s.renewSlot(ctx, conn)
	if err != nil {
		return err
	}
	s.floor = slot.confirmed
	s.safe.Store(uint64(s.floor))
	known := s.ledger.Load()
	names := namesOf(known.Tables)
	// The messages of the latest revisions may have been in that log.
	if _, err := s.emit(ctx, conn, &message{Revision: known.Revision, GivenUp: names}); err != nil {
		return err
	}
	s.passed = known.Revision
	if err := s.list(nil, 0); err != nil {
		return err
	}
	s.log.Warn("capture goes on from the present, since the source's backlog was given up at max_source_lag")
	return s.list(names, s.floor)
}
