package dbsync

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

var _ listener.Unpacker = (*Synchronizer)(nil)

// TakesPacked implements listener.Unpacker.
func (s *Synchronizer) TakesPacked(definition *event.Table) bool {
	t := s.tables[definition.TableName]
	unpacker, can := s.sessions.main.(target.Unpacker)
	return can && !t.Keep && t.fromCopy.Identity() && unpacker.Unpacks(definition, t.plan.Table)
}

// loadPacked is load for packed rows. It leaves it to events to overwrite a row, or to find a bad one.
func (s *Synchronizer) loadPacked(ctx context.Context, t *table, rows []event.Row, note func(target.Session) error) error {
	err := s.fencedTransact(ctx, func(session target.Session) error {
		if err := note(session); err != nil {
			return err
		}
		if err := session.(target.Unpacker).InsertPacked(ctx, t.plan.Table, rows); err != nil {
			return fmt.Errorf("table %s: %w", t.Definition, classify(s.db, err))
		}
		return s.confirmChunk(ctx, session, t)
	})
	if isBadData(err) {
		return listener.ErrPacked
	}
	return err
}
