package dbsync

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// releaseColumns drops the foreign keys that sqlsync made on or to the table's columns that are about
// to go, or to get another type if retypes is set. The two ends of a key change one after the other,
// and a target refuses the first. Their tables are owed the keys again.
func (a *alteration) releaseColumns(ctx context.Context, was *event.Table, change event.Alteration, retypes bool) error {
	changes := func(name string) bool {
		successor, kept := change.Successor(name)
		old, now := was.ColumnIndex(name), change.Definition.ColumnIndex(successor)
		return !kept || retypes && old >= 0 && now >= 0 && !sameColumn(was.Columns[old], change.Definition.Columns[now])
	}
	for _, name := range a.tableNames() {
		child := a.tables[name]
		binds := func(parent event.TableName) func(event.ForeignKey) bool {
			return func(k event.ForeignKey) bool {
				return name == a.table && slices.ContainsFunc(k.Columns, changes) || k.Parent == parent && slices.ContainsFunc(k.ParentColumns, changes)
			}
		}
		if !child.Created || child.Dropped || !slices.ContainsFunc(child.Definition.ForeignKeys, binds(a.table)) {
			continue
		}
		found, err := a.describe(ctx, []event.TableName{name, a.table})
		if err != nil {
			return err
		} else if found[name] == nil || found[a.table] == nil {
			continue
		}
		made, err := a.madeKeys(child)
		if err != nil {
			return err
		}
		statements := a.designer(nil).Detach(found[name], func(k event.ForeignKey) bool { return made(k) && binds(found[a.table].TableName)(k) })
		if len(statements) == 0 {
			continue
		}
		child.Owed = true
		if err := a.fencedTransact(ctx, func(session target.Session) error { return a.ledger.save(ctx, session, child.record) }); err != nil {
			return err
		}
		if err := a.run(ctx, statements); err != nil {
			return err
		}
	}
	return nil
}

// madeKeys tells the foreign keys that sqlsync gives a table from those of the target's own.
func (s *Synchronizer) madeKeys(t *table) (func(event.ForeignKey) bool, error) {
	blueprint, err := s.designer(s.tableNames()).Design(t.Definition)
	return func(k event.ForeignKey) bool {
		return slices.ContainsFunc(blueprint.ForeignKeys, func(p schema.Part) bool { return p.Name == k.Name })
	}, err
}
