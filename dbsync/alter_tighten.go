package dbsync

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// tighten gives tables the constraints and indexes that came with their changes, once the rows
// of those transactions are in. A table does without what the target refuses. A stage leaves
// them to the listener that adopts its tables.
func (s *Synchronizer) tighten(ctx context.Context) error {
	if !s.stream.owes || s.sessions.ofStage || s.stream.open != 0 || s.stream.altered > s.stream.stored {
		return nil
	}
	for _, t := range s.tables {
		if t.Phase != loading && t.Snapshot > s.stream.stored { // foreign keys hold only where all tables agree
			return nil
		}
	}
	owed := slices.DeleteFunc(s.liveTables(), func(name event.TableName) bool { return !s.tables[name].Owed || s.tables[name].Phase == loading })
	if err := s.reviewNow(ctx, owed...); err != nil {
		return err
	}
	for _, name := range owed {
		if err := s.tightenTable(ctx, s.tables[name]); err != nil {
			return err
		}
	}
	return s.reloadTables(ctx, s.withParents(owed...)...)
}

func (s *Synchronizer) tightenTable(ctx context.Context, t *table) error {
	name := t.Definition.TableName
	work := &alteration{Synchronizer: s, table: name, cause: "has other indexes or constraints", holds: s.settings.Schema == holdSchema}
	if t.Created {
		var statements []schema.Statement
		var err error
		// A foreign key to a table that awaits its copy is left to Settle. SQLite's needs no parent yet.
		designer := s.designer(nil)
		designer.Attached = func(parent event.TableName) bool {
			there := s.tables[parent]
			return there != nil && there.Phase != loading || designer.Engine == event.SQLite && s.expects(parent)
		}
		if designer.Taken, err = s.takenNames(ctx, name); err == nil {
			statements, err = designer.Tighten(t.Definition, t.plan.Description)
		}
		if err == nil {
			err = work.run(ctx, statements)
		}
		if err != nil {
			return err
		}
	}
	work.report()
	return s.fencedTransact(ctx, func(session target.Session) error {
		t.Owed = false
		if err := s.ledger.save(ctx, session, t.record); err != nil {
			return err
		}
		return s.adoptBirth(ctx, session, name)
	})
}
