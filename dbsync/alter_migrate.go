package dbsync

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// finishMigrations goes on with the changes that a hold or a crash has interrupted.
func (s *Synchronizer) finishMigrations(ctx context.Context) error {
	if !s.stream.migrating {
		return nil
	}
	for _, name := range s.tableNames() {
		if t := s.tables[name]; t != nil && t.Pending != nil && t.Phase != loading {
			if err := s.migrate(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// migrate carries out a table's pending change. The record names each stage before its statements
// run, and the target's table tells which of them have.
func (s *Synchronizer) migrate(ctx context.Context, t *table) error {
	m, name := t.Pending, t.Definition.TableName
	plan, err := s.migration(t.record, m.Alteration)
	if err != nil {
		return fmt.Errorf("source table %s %s, and the target cannot follow: %w", name, m.Why, err)
	}
	if plan.Taken, err = s.takenNames(ctx, name); err != nil {
		return err
	}
	work := &alteration{Synchronizer: s, table: name, cause: m.Why, holds: s.settings.Schema == holdSchema}
	if err := work.provide(ctx, plan.Requires(), plan.Labels(t.Definition, m.Definition)); err != nil {
		return err
	}
	if m.Stage == schema.Loosening {
		// PostgreSQL widens either end of a foreign key by itself.
		if err := work.releaseColumns(ctx, t.Definition, m.Alteration, plan.Engine != event.Postgres); err != nil {
			return err
		}
	}
	var there *target.Description
	for ; m.Stage < schema.Migrated; m.Stage++ {
		if there == nil {
			if there, err = s.describeOne(ctx, name); err != nil {
				return err
			}
		}
		if statements := plan.Statements(m.Stage, there); len(statements) > 0 {
			if err := s.saveRecord(ctx, t); err != nil {
				return err
			}
			if there, err = nil, work.run(ctx, statements); err != nil {
				return err
			}
		}
	}
	if err := work.move(ctx, t); err != nil {
		return err
	}
	children := s.children(name)
	if err := s.conclude(ctx, t.record, children); err != nil {
		return err
	}
	work.report()
	for _, note := range plan.NewNotes() {
		s.notCarriedOver(t, note)
	}
	if m.Recopy {
		s.logCopy(name, m.Why)
	}
	if m.Recopy || m.Definition.TableName != name {
		return listener.ErrResume
	}
	return s.reloadTables(ctx, append(s.withParents(name), children...)...)
}

func (s *Synchronizer) describeOne(ctx context.Context, name event.TableName) (*target.Description, error) {
	found, err := s.describe(ctx, []event.TableName{name})
	if err == nil && found[name] == nil {
		err = fmt.Errorf("table %s is gone from the target", name)
	}
	return found[name], err
}
