package dbsync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// relax answers a refused transaction. A source that is behind cannot say in time which of its
// constraints are gone, so those that may be to blame are set aside until it does.
func (s *Synchronizer) relax(ctx context.Context, bad *badChange, transaction []event.Event) error {
	if misfit, found := errors.AsType[*convert.Misfit](bad); found {
		return s.adviseWidening(bad, misfit)
	}
	if !failed(bad, target.BadData) && !failed(bad, target.Duplicate) {
		return bad
	}
	rows := s.currentRows(transaction)
	for _, name := range s.tableNames() {
		t := s.tables[name]
		if t.Phase == loading || bad.table != nil && bad.table.Source != name {
			continue
		}
		if looser := t.loosened(bad, rows); !schema.Same(looser, t.Definition) {
			t.Pending = &migration{step: step{Alteration: schema.ByName(t.Definition, looser)}, Why: "has rows that its earlier constraints refuse", Doubted: t.Doubted}
			if err := s.migrate(ctx, t); err != nil {
				return err
			}
			return listener.ErrResume
		}
	}
	return bad
}

// loosened returns the table's definition without what may have refused the rows.
func (t *table) loosened(bad *badChange, rows []event.Event) *event.Table {
	looser := *t.Definition
	looser.Columns = slices.Clone(looser.Columns)
	proven := false
	for place, c := range looser.Columns {
		isNull := func(e event.Event) bool {
			return e.Table.TableName == looser.TableName && e.New().Get(c.Name).Value.Class == event.Null
		}
		if c.NotNull && !slices.Contains(looser.Key, place) && slices.ContainsFunc(rows, isNull) {
			looser.Columns[place].NotNull, proven = false, true
		}
	}
	switch key := looser.ColumnNames(looser.Key); {
	case proven || !t.Doubted:
	case failed(bad, target.Duplicate):
		looser.Indexes = slices.DeleteFunc(slices.Clone(looser.Indexes), func(x event.Index) bool {
			return x.Unique && !x.Primary && (x.Columns == nil || !slices.Equal(x.Columns, key))
		})
	case bad.table != nil && len(looser.Checks) > 0:
		looser.Checks = nil
	default:
		looser.ForeignKeys = withActionsOnly(&looser).ForeignKeys
	}
	return &looser
}

// adviseWidening adds to a misfit the statement that gives its column the type that sqlsync would.
func (s *Synchronizer) adviseWidening(bad *badChange, misfit *convert.Misfit) error {
	var statements []string
	for _, statement := range s.designer(nil).Widen(s.tables[bad.table.Source].Definition, bad.table.Description, misfit.Column) {
		statements = append(statements, statement.SQL)
	}
	if statements == nil {
		return bad
	}
	return fmt.Errorf("%w. The listener goes on once this has been run on the target: %w", bad, script(statements))
}
