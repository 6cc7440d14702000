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
		return s.adoptBirths(ctx, session, r.Definition.TableName)
	})
}

// amendRecords saves those of the tables' records that edit has changed.
func (s *Synchronizer) amendRecords(ctx context.Context, session target.Session, names []event.TableName, edit func(*record) (changed bool, err error)) error {
	if len(names) == 0 {
		return nil
	}
	records, err := s.ledger.readRecords(ctx, session, names...)
	for i := 0; i < len(records) && err == nil; i++ {
		var changed bool
		if changed, err = edit(&records[i]); changed && err == nil {
			err = s.ledger.save(ctx, session, records[i])
		}
	}
	return err
}

func (s *Synchronizer) amendChildren(ctx context.Context, session target.Session, children []event.TableName, parent event.TableName, change event.Alteration) error {
	return s.amendRecords(ctx, session, children, func(r *record) (bool, error) {
		r.Definition.ForeignKeys, r.Owed = schema.Refer(r.Definition.ForeignKeys, parent, change), true
		return true, nil
	})
}

// adoptBirths notes the birth that altering a table has given it, which would pass for that of a table made anew.
func (s *Synchronizer) adoptBirths(ctx context.Context, session target.Session, altered event.TableName) error {
	names := []event.TableName{altered}
	return s.amendRecords(ctx, session, names, func(r *record) (bool, error) {
		stamps, err := s.stamps(ctx, session, names)
		if err != nil || stamps[0].Birth == r.Birth {
			return false, err
		}
		r.Birth = stamps[0].Birth
		return true, nil
	})
}

func (s *Synchronizer) thenResume(ctx context.Context, work func(target.Session) error) error {
	if err := s.fencedTransact(ctx, work); err != nil {
		return err
	}
	return listener.ErrResume
}
