package dbsync

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// loadTables reads the records of the given tables, or of all, and binds them to the target's tables.
func (s *Synchronizer) loadTables(ctx context.Context, only ...event.TableName) error {
	records, err := s.ledger.readRecords(ctx, s.sessions.main, only...)
	if err != nil {
		return err
	}
	names := make([]event.TableName, len(records))
	for i, r := range records {
		names[i] = r.Definition.TableName
	}
	stamps, err := s.stamps(ctx, s.sessions.main, names)
	if err != nil {
		return err
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	if moved, err := s.concludeMoves(ctx, records, found); err != nil {
		return err
	} else if moved {
		return s.loadTables(ctx)
	}
	if len(only) == 0 {
		s.tables, s.stream.nextReview = map[event.TableName]*table{}, time.Now().Add(reviewEvery)
	}
	for _, name := range only {
		delete(s.tables, name)
	}
	for i, name := range names {
		if err := s.admit(ctx, &table{record: records[i], stamp: stamps[i]}, found[name] != nil); err != nil {
			return err
		}
	}
	if err := s.forgetRemade(ctx, found); err != nil {
		return err
	}
	s.outdateOrphans()
	if err := s.bindAll(ctx, found); err != nil {
		return err
	}
	if err := s.noteForms(ctx); err != nil {
		return err
	}
	if err := s.refuseMeddlers(); err != nil {
		return err
	}
	return s.link()
}

// admit makes a table the listener's. It forgets the record of one that the target has lost, and voids
// that of a detached one, which is copied again if it returns.
func (s *Synchronizer) admit(ctx context.Context, t *table, exists bool) error {
	switch name := t.Definition.TableName; {
	case !exists:
		return s.forgetRecord(ctx, name)
	case s.expects(name):
		s.tables[name] = t
	case !t.Voided:
		return s.fencedTransact(ctx, func(session target.Session) error { return s.void(ctx, session, t) })
	}
	return nil
}

// bindAll binds the tables that have just been described, unlinks all, and notes what schema changes have left to do.
func (s *Synchronizer) bindAll(ctx context.Context, found map[event.TableName]*target.Description) error {
	s.stream.altered, s.stream.migrating, s.stream.owes = 0, false, false
	for name, t := range s.tables {
		if t.plan.Links = nil; t.Phase == loading {
			continue
		}
		s.stream.altered, s.stream.owes = max(s.stream.altered, t.Altered), s.stream.owes || t.Owed
		if t.Pending != nil { // the target's table is between two definitions
			s.stream.migrating = true
		} else if there := found[name]; there != nil {
			if misfit := s.bind(t, there); misfit != nil {
				if err := s.bindEarly(ctx, t, there, misfit); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// reloadTables is loadTables for when the dispatcher counts on every table being there.
func (s *Synchronizer) reloadTables(ctx context.Context, only ...event.TableName) error {
	before := maps.Clone(s.tables)
	awaited := map[event.TableName]bool{}
	for name, t := range before {
		if t.Phase == loading {
			awaited[name] = true
		}
	}
	if err := s.loadTables(ctx, only...); err != nil {
		return err
	}
	for name, was := range before {
		switch is := s.tables[name]; {
		case was.Dropped:
		case is == nil:
			return errors.New("a replicated table is gone from the target, and will be copied again")
		case is.Phase == loading && !awaited[name]:
			return listener.ErrResume
		}
	}
	return nil
}

// children lists the tables that have a foreign key to one.
func (s *Synchronizer) children(parent event.TableName) (names []event.TableName) {
	for name, t := range s.tables {
		if refersTo(t.Definition, parent) {
			names = append(names, name)
		}
	}
	return names
}

func refersTo(child *event.Table, parent event.TableName) bool {
	return slices.ContainsFunc(child.ForeignKeys, func(k event.ForeignKey) bool { return k.Parent == parent })
}

// withParents adds the tables to which some refer, whose descriptions change as those foreign keys come and go.
func (s *Synchronizer) withParents(names ...event.TableName) []event.TableName {
	all := slices.Clone(names)
	for _, name := range names {
		for _, k := range s.tables[name].Definition.ForeignKeys {
			all = append(all, k.Parent)
		}
	}
	slices.SortFunc(all, event.TableName.Compare)
	return slices.Compact(all)
}

// reviewNow precedes sqlsync's own DDL on tables, after which their stamps no longer tell of anyone else's.
func (s *Synchronizer) reviewNow(ctx context.Context, names ...event.TableName) error {
	tables := map[event.TableName]*table{}
	for _, name := range names {
		tables[name] = s.tables[name]
	}
	err := s.compareStamps(ctx, s.sessions.main, tables)
	if errors.Is(err, errRedefined) {
		return s.rejoin(ctx)
	}
	return err
}

// forgetRemade has those tables copied again that had rows, may have been made anew, and are empty.
// One that holds rows is taken to have been rebuilt or restored with them.
func (s *Synchronizer) forgetRemade(ctx context.Context, found map[event.TableName]*target.Description) error {
	var remade []event.TableName
	var kept []record
	for name, t := range s.tables {
		if found[name] == nil || t.Phase == loading || t.Birth == t.stamp.Birth || t.Pending != nil {
			continue
		}
		filled, err := s.holdsRows(ctx, name)
		if err != nil {
			return err
		}
		if t.Birth = t.stamp.Birth; filled || !t.Written {
			kept = append(kept, t.record)
		} else {
			remade = append(remade, name)
		}
	}
	if remade == nil && kept == nil {
		return nil
	}
	return s.fencedTransact(ctx, func(session target.Session) error {
		for _, name := range remade {
			s.log.Warn("the target's table is empty and may have been made anew, so it is copied again", "table", name.String())
			// A table that is as sqlsync left it stays its own, so that the copy may alter it.
			if t := s.tables[name]; t.Created && (t.Form == "" || t.Form == formOf(found[name].Table)) {
				if err := s.void(ctx, session, t); err != nil {
					return err
				}
				continue
			}
			delete(s.tables, name)
			if err := s.ledger.forget(ctx, session, name); err != nil {
				return err
			}
		}
		return s.ledger.save(ctx, session, kept...)
	})
}
