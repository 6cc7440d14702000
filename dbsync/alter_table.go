package dbsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// move gives a table its new name, if it has one. The record is saved once that name is free, so
// finding the table there later proves the rename.
func (a *alteration) move(ctx context.Context, t *table) error {
	name := t.Pending.Definition.TableName
	place := a.db.Place(name)
	if place == a.db.Place(a.table) {
		return nil
	}
	if err := a.setAside(ctx, name); err != nil {
		return err
	}
	found, err := a.describe(ctx, []event.TableName{a.table, name})
	if err != nil {
		return err
	}
	designer, own, other := a.designer(nil), found[a.table], found[name]
	switch {
	case own == nil:
		return fmt.Errorf("table %s is gone from the target", a.table)
	case other != nil && strings.EqualFold(other.Name, own.Name) && designer.Engine == event.SQLite: // it is the same table
		return nil
	case other != nil:
		t.Pending.Stage = schema.Relabelling
		aside, err := a.freeName(ctx, place)
		if err == nil {
			err = a.saveRecord(ctx, t)
		}
		if err != nil {
			return err
		}
		return a.await(fmt.Sprintf("the target has a table %s of its own", place), designer.Move(other, aside).SQL)
	}
	if err := a.saveRecord(ctx, t); err != nil {
		return err
	}
	return a.run(ctx, []schema.Statement{designer.Move(own, place)})
}

// concludeMoves finds the tables that were renamed on the target, but not yet in their records.
func (s *Synchronizer) concludeMoves(ctx context.Context, records []record, found map[event.TableName]*target.Description) (moved bool, _ error) {
	for _, r := range records {
		if r.Pending == nil || r.Pending.Stage != schema.Migrated || found[r.Definition.TableName] != nil {
			continue
		}
		arrived, err := s.describe(ctx, []event.TableName{r.Pending.Definition.TableName})
		if err == nil && len(arrived) > 0 {
			moved, err = true, s.conclude(ctx, r, childrenAmong(records, r.Definition.TableName))
		}
		if err != nil {
			return false, err
		}
	}
	return moved, nil
}

func childrenAmong(records []record, parent event.TableName) (names []event.TableName) {
	for _, r := range records {
		if refersTo(r.Definition, parent) {
			names = append(names, r.Definition.TableName)
		}
	}
	return names
}

// followDrop ends a table's replication. Only mirror drops it, and never with rows of the target's own.
func (s *Synchronizer) followDrop(ctx context.Context, t *table, cause string) error {
	name := t.Definition.TableName
	drop := "DROP TABLE " + s.db.Table(s.db.Place(name))
	if s.settings.Schema == holdSchema {
		return fmt.Errorf("source table %s %s, and schema is hold. The listener goes on once the table is detached, or renamed on the target, or this has been run there: %w",
			name, cause, script([]string{drop}))
	}
	work := &alteration{Synchronizer: s, table: name, cause: cause}
	if err := work.isolate(ctx); err != nil {
		return err
	}
	err := s.fencedTransact(ctx, func(session target.Session) error {
		return s.amendChildren(ctx, session, s.children(name), name, event.Alteration{Dropped: true})
	})
	drops := s.settings.Schema == mirrorSchema && !t.Keep
	if err == nil && drops {
		err = work.runSQL(ctx, drop)
	}
	if err == nil {
		err = s.fencedTransact(ctx, func(session target.Session) error {
			t.Dropped = true
			if err := s.void(ctx, session, t); err != nil {
				return err
			}
			return s.adoptBirth(ctx, session, name)
		})
	}
	if err != nil {
		return err
	}
	if work.report(); !drops {
		s.log.Info("the source's table is gone, and the target keeps its own", "table", name.String(), "change", cause)
	}
	return listener.ErrResume
}

// setAside renames the table that the target has kept of a dropped one, whose name is needed again.
func (s *Synchronizer) setAside(ctx context.Context, name event.TableName) error {
	if t := s.tables[name]; t == nil || !t.Dropped {
		return nil
	}
	there, err := s.describeOne(ctx, name)
	if err != nil {
		return err
	}
	aside, err := s.freeName(ctx, s.db.Place(name))
	if err != nil {
		return err
	}
	work := &alteration{Synchronizer: s, table: name, cause: "has the name of one that was dropped"}
	if err := work.run(ctx, s.designer(nil).SetAside(there, aside)); err != nil {
		return err
	}
	work.report()
	delete(s.tables, name)
	return s.forgetRecord(ctx, name)
}

func (s *Synchronizer) freeName(ctx context.Context, place event.TableName) (aside event.TableName, err error) {
	aside.Schema = place.Schema
	aside.Name = schema.Aside(place.Name, func(name string) bool {
		var found map[event.TableName]*target.Description
		candidate := event.TableName{Schema: place.Schema, Name: name}
		found, err = s.sessions.main.Describe(ctx, []event.TableName{candidate})
		return err == nil && (len(found) > 0 || slices.Contains(s.places(s.tableNames()), candidate))
	})
	return aside, classify(s.db, err)
}
