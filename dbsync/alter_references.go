package dbsync

import (
	"context"
	"fmt"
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
		if err := a.saveRecord(ctx, child); err != nil {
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

// dropReferences removes the foreign keys that sqlsync made to the parents, and from the children.
// PostgreSQL would hold them against tables that are not as the others. Settle adds them again.
func (s *Synchronizer) dropReferences(ctx context.Context, parents, children []event.TableName, found map[event.TableName]*target.Description) error {
	if len(parents) == 0 || s.sessions.main.Server().Engine != event.Postgres {
		return nil
	}
	names, places := s.tableNames(), s.places(parents)
	for _, name := range names {
		child := s.tables[name]
		if !child.Created || found[name] == nil {
			continue
		}
		made, err := s.madeKeys(child)
		if err != nil {
			return err
		}
		for _, key := range found[name].ForeignKeys {
			if !slices.Contains(places, key.Parent) && !slices.Contains(children, name) || !made(key) {
				continue
			}
			if err := s.alter(ctx, "ALTER TABLE "+s.db.Table(s.db.Place(name))+" DROP CONSTRAINT "+s.db.Name(key.Name)); err != nil {
				return fmt.Errorf("table %s: setting foreign key %q aside for a copy: %w", name, key.Name, err)
			}
		}
	}
	return nil
}

// isolate drops the foreign keys between a table that is no longer replicated and those that are.
func (a *alteration) isolate(ctx context.Context) error {
	names := a.liveTables()
	found, err := a.describe(ctx, names)
	if err != nil || found[a.table] == nil {
		return err
	}
	for _, name := range names {
		related := func(k event.ForeignKey) bool { return name == a.table || k.Parent == found[a.table].TableName }
		if there := found[name]; there != nil && len(there.ForeignKeys) > 0 {
			if err := a.run(ctx, a.designer(nil).Detach(there, related)); err != nil {
				return err
			}
		}
	}
	return nil
}
