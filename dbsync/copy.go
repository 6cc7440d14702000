package dbsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// BeginCopy implements listener.Copier. It creates the tables that are missing, without their
// indexes, and empties the others.
func (s *Synchronizer) BeginCopy(ctx context.Context, c listener.Copy) ([][]*event.Table, error) {
	if err := s.beginCopy(ctx, c); err != nil {
		return nil, s.sessions.explain(ctx, err)
	}
	return s.stages(c.Tables), nil
}

func (s *Synchronizer) beginCopy(ctx context.Context, c listener.Copy) error {
	// Opening the snapshot may have taken long.
	if err := s.ensureAlive(ctx); err != nil {
		return err
	}
	if err := s.attachReplicas(ctx, c); err != nil {
		return err
	}
	if err := s.clearStages(ctx, c); err != nil {
		return err
	}
	if err := s.makeWay(ctx, c.Tables); err != nil {
		return err
	}
	names := make([]event.TableName, len(c.Tables))
	for i, definition := range c.Tables {
		names[i] = definition.TableName
	}
	found, occupied, err := s.survey(ctx, names, c.Attached)
	if err == nil && !c.NoRows {
		err = s.refuseOccupied(names, occupied)
	}
	if err == nil {
		err = s.clearWay(ctx, c, found)
	}
	if err != nil {
		return err
	}
	var tables, missing []*table
	for _, definition := range c.Tables {
		name := definition.TableName
		t, err := s.newCopy(ctx, c, definition, found[name] != nil, occupied[name])
		if err != nil {
			return err
		}
		if s.tables[name], tables = t, append(tables, t); found[name] == nil {
			missing = append(missing, t)
		}
	}
	if err := s.createAll(ctx, s.designer(c.Attached), missing); err != nil {
		return err
	}
	if err := s.bindCopies(ctx, names); err != nil {
		return err
	}
	return s.empty(ctx, tables, found)
}

// newCopy returns a table at the start of its copy. It may exist on the target, and be occupied by others' rows.
func (s *Synchronizer) newCopy(ctx context.Context, c listener.Copy, definition *event.Table, exists, occupied bool) (*table, error) {
	name := definition.TableName
	earlier, t := s.tables[name], &table{record: record{
		Definition: definition, Snapshot: c.Snapshot, Proof: c.Proof, Phase: loading, Created: !exists, View: c.Views[name], NoRows: c.NoRows,
	}}
	db, _ := s.db.(stagingDatabase)
	_, t.Staged = db.live[name]
	t.Hidden = c.Hidden[name]
	if progress, bySpans := c.Progress[name]; progress.Rows > 0 && (!exists || earlier == nil) {
		return nil, fmt.Errorf("table %s vanished from the target as its copy went on", name)
	} else if bySpans {
		t.begin(progress, earlier)
		t.loaded.Store(t.resumed)
	}
	if c.NoRows {
		t.Definition = withActionsOnly(definition)
	}
	t.Keep = occupied && s.settings.Existing != replaceExisting
	t.replaces = occupied && !t.Keep && !c.NoRows
	if earlier == nil || !exists {
		return t, nil
	}
	return t, s.succeed(ctx, earlier, t)
}

// bindCopies binds tables once all exist, and refuses those that cannot take their copies.
func (s *Synchronizer) bindCopies(ctx context.Context, names []event.TableName) error {
	stamps, err := s.stamps(ctx, s.sessions.main, names)
	if err != nil {
		return err
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		t := s.tables[name]
		t.stamp, t.Birth = stamps[i], stamps[i].Birth
		if found[name] == nil {
			return fmt.Errorf("table %s vanished from the target as its copy began", name)
		}
		if err := s.bind(t, found[name]); err != nil {
			return err
		}
		if t.Keep && !t.NoRows && !mayOverwrite(&t.plan) {
			return errNoKeyToKeep(name)
		}
		if !s.resumable(t) {
			if t.Progress = nil; t.resumed { // the target's table has changed
				return cmp.Or(s.Forget(ctx, names[i:i+1]), listener.ErrResume)
			}
		}
	}
	return s.refuseMeddlers()
}

func errNoKeyToKeep(name event.TableName) error {
	return connection.Fatal(fmt.Errorf("table %s has no key by which to tell the target's rows from the source's, so they cannot be kept: empty it, or choose existing replace", name))
}

// withActionsOnly leaves out the foreign keys of a table whose parents' rows may be missing.
func withActionsOnly(definition *event.Table) *event.Table {
	partial := *definition
	partial.ForeignKeys = slices.Clone(definition.ForeignKeys)
	for i := range partial.ForeignKeys {
		partial.ForeignKeys[i].ActionsOnly = true
	}
	return &partial
}

// succeed carries over to a table's new copy what is known from its earlier one.
func (s *Synchronizer) succeed(ctx context.Context, earlier, t *table) (err error) {
	name := t.Definition.TableName
	if earlier.Truncated && t.NoRows {
		return fmt.Errorf("table %s must be copied again, since a replayed transaction truncated it: run sqlsync listener resync", name)
	}
	if t.Created, t.Served = earlier.Created, earlier.Served; !earlier.Keep {
		return nil
	}
	if t.Keep, err = s.holdsRows(ctx, name); err != nil || !t.Keep {
		return err
	}
	if earlier.Phase == loading && !earlier.outdated && !earlier.Voided {
		// Rows of the interrupted copy stay, so the changes since that one must be applied.
		t.Snapshot, t.Proof = earlier.Snapshot, earlier.Proof
	} else if !t.NoRows {
		s.log.Warn("the target's table has rows of its own, so copying it again leaves any that the source has deleted meanwhile", "table", name.String())
	}
	return nil
}

// empty records the tables as they are bound, and takes over those that were there before this copy.
func (s *Synchronizer) empty(ctx context.Context, tables []*table, existed map[event.TableName]*target.Description) error {
	return s.fencedTransact(ctx, func(session target.Session) error {
		if err := s.ledger.save(ctx, session, recordsOf(tables)...); err != nil {
			return err
		}
		var emptied []*target.Table
		for _, t := range tables {
			if t.replaces {
				if err := s.ledger.evict(ctx, session, t.Definition.TableName); err != nil {
					return err
				}
			}
			if existed[t.Definition.TableName] != nil && !t.Keep && !t.NoRows && !t.resumed {
				emptied = append(emptied, t.plan.Table)
			}
		}
		if len(emptied) == 0 {
			return nil
		}
		if err := session.Truncate(ctx, emptied); err != nil {
			return fmt.Errorf("emptying the target's tables for the copy: %w", classify(s.db, err))
		}
		return nil
	})
}

// stages puts parents before their children where the target's foreign keys stay on.
func (s *Synchronizer) stages(tables []*event.Table) [][]*event.Table {
	if !s.sessions.main.Server().ChecksStayOn {
		return [][]*event.Table{tables}
	}
	var stages [][]*event.Table
	for left := tables; len(left) > 0; {
		uncopied := map[event.TableName]bool{}
		for _, t := range left {
			uncopied[s.db.Place(t.TableName)] = true
		}
		var now, later []*event.Table
		for _, t := range left {
			description := s.tables[t.TableName].plan.Description
			waits := func(k event.ForeignKey) bool { return k.Parent != description.TableName && uncopied[k.Parent] }
			if slices.ContainsFunc(description.ForeignKeys, waits) {
				later = append(later, t)
			} else {
				now = append(now, t)
			}
		}
		if len(now) == 0 { // a cycle, which the target may or may not accept
			now, later = later, nil
		}
		stages, left = append(stages, now), later
	}
	return stages
}
