package dbsync

import (
	"context"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// Forget implements listener.Forgetter. The rows stay until the next copy begins.
func (s *Synchronizer) Forget(ctx context.Context, names []event.TableName) error {
	return s.sessions.explain(ctx, s.fencedTransact(ctx, func(session target.Session) error {
		for _, name := range names {
			if t := s.tables[name]; t != nil {
				if err := s.void(ctx, session, t); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

func (s *Synchronizer) void(ctx context.Context, session target.Session, t *table) error {
	t.Phase, t.Voided = loading, true
	return s.ledger.save(ctx, session, t.record)
}
