package dbsync

import (
	"context"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

func (s *Synchronizer) saveRecord(ctx context.Context, t *table) error {
	return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.save(ctx, session, t.record) })
}

func (s *Synchronizer) forgetRecord(ctx context.Context, name event.TableName) error {
	return s.fencedTransact(ctx, func(session target.Session) error { return s.ledger.forget(ctx, session, name) })
}

// conclude records that a table's pending change is made, and what it means to the table's children.
func (s *Synchronizer) conclude(ctx context.Context, r record, children []event.TableName) error {
	name, change := r.Definition.TableName, r.Pending.Alteration
	r = r.after(s.settings.Schema != mirrorSchema)
	return s.fencedTransact(ctx, func(session target.Session) error {
		if err := s.amendChildren(ctx, session, children, name, change); err != nil {
			return err
		}
		if err := s.ledger.forget(ctx, session, name); err != nil {
			return err
		}
		if err := s.ledger.save(ctx, session, r); err != nil {
			return err
		}
		return s.adoptBirth(ctx, session, r.Definition.TableName)
	})
}

// amendChildren brings the foreign keys in the children's records in line with a change to their parent.
func (s *Synchronizer) amendChildren(ctx context.Context, session target.Session, children []event.TableName, parent event.TableName, change event.Alteration) error {
	if len(children) == 0 {
		return nil
	}
	records, err := s.ledger.readRecords(ctx, session, children...)
	if err != nil {
		return err
	}
	for i, r := range records {
		r.Definition.ForeignKeys, records[i].Owed = schema.Refer(r.Definition.ForeignKeys, parent, change), true
	}
	return s.ledger.save(ctx, session, records...)
}

// adoptBirth notes the birth that altering a table has given it, which would pass for that of a table made anew.
func (s *Synchronizer) adoptBirth(ctx context.Context, session target.Session, altered event.TableName) error {
	records, err := s.ledger.readRecords(ctx, session, altered)
	if err != nil || len(records) == 0 {
		return err
	}
	stamps, err := s.stamps(ctx, session, []event.TableName{altered})
	if err != nil || stamps[0].Birth == records[0].Birth {
		return err
	}
	records[0].Birth = stamps[0].Birth
	return s.ledger.save(ctx, session, records...)
}

func (s *Synchronizer) thenResume(ctx context.Context, work func(target.Session) error) error {
	if err := s.fencedTransact(ctx, work); err != nil {
		return err
	}
	return listener.ErrResume
}
