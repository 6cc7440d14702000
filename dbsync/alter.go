package dbsync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// The values of the parameter schema.
const (
	followSchema = "follow"
	mirrorSchema = "mirror"
	holdSchema   = "hold"
)

// followAlterations carries out a batch's schema changes, each after the transactions before its own,
// and returns what is left of the batch.
func (s *Synchronizer) followAlterations(ctx context.Context, batch event.Batch) (event.Batch, error) {
	var loop loopCheck
	for {
		first := indexOfAlteration(batch.Events, s.isNews)
		if first < 0 {
			return batch, nil
		}
		position := batch.Events[first].Transaction.Position
		start, restarts := startOf(batch.Events, position), s.stream.open != 0
		// written holds the tables of which the transaction has had rows so far.
		written := map[event.TableName]bool{}
		var err error
		if restarts {
			written = s.stream.written
			s.stream.open, err = 0, classify(s.db, s.sessions.main.Rollback(ctx))
		} else if position-1 > s.stream.stored {
			err = s.writeRows(ctx, event.Batch{Events: batch.Events[:start], Position: position - 1, Proof: batch.Proof})
		}
		batch.Events = batch.Events[start:]
		for i, end := 0, startOf(batch.Events, position+1); i < end && err == nil; i++ {
			if e := &batch.Events[i]; e.Op != event.OpSchemaChange {
				written[e.Table.TableName] = true
			} else if s.isNews(e) {
				err = s.follow(ctx, e, written[e.Table.TableName], &loop)
			}
		}
		if err == nil && restarts {
			err = listener.ErrResume
		}
		if err != nil {
			return batch, err
		}
	}
}

// isNews reports whether a schema change has yet to reach its table.
func (s *Synchronizer) isNews(e *event.Event) bool {
	t := s.tables[e.Table.TableName]
	if t == nil || t.Dropped || t.has(e) {
		return false
	}
	a := e.Alteration()
	idle := !a.Dropped && !a.Recopy && a.Whole && !t.Doubted && !a.MovesColumns()
	return !idle || !schema.Same(t.Definition, a.Definition)
}

// follow carries out one schema change.
func (s *Synchronizer) follow(ctx context.Context, e *event.Event, afterRows bool, loop *loopCheck) error {
	if err := s.reviewNow(ctx, e.Table.TableName); err != nil || !s.isNews(e) {
		return err
	}
	t, a := s.tables[e.Table.TableName], e.Alteration()
	if absorbed, err := s.absorbEcho(ctx, t, e, loop); absorbed || err != nil {
		return err
	}
	name := a.NewName(e.Table.TableName)
	renamed := name != e.Table.TableName
	if heir := s.tables[name]; a.Dropped || renamed && (heir != nil && !heir.Dropped || !s.expects(name)) {
		return s.followDrop(ctx, t, a.Cause)
	}
	m := &migration{step: step{Order: e.TotalOrder}, Position: e.Transaction.Position, Why: a.Cause, Doubted: !a.Whole}
	var whyCopy string
	if m.Alteration, whyCopy = s.reconcile(t, a); whyCopy == "" && renamed && (afterRows || s.stream.claim.Parks) {
		// Rows under the old name come no more: those of this transaction, or of one that is parked.
		whyCopy = a.Cause
	}
	if whyCopy != "" {
		if err := s.refuseCopy(t, whyCopy); err != nil {
			return err
		}
		t.Replaced = a.Replaced && s.settings.Schema != mirrorSchema
		m.Alteration, m.Why = schema.NamesOnly(t.Definition, a, t.copiedAt() <= a.After), whyCopy
		if m.Recopy = true; !renamed && !m.MovesColumns() {
			return s.copyAgain(ctx, t, whyCopy)
		}
	}
	t.Pending = m
	return s.migrate(ctx, t)
}

// reconcile returns a complete alteration that starts from the table's record, or says why only a new copy will do.
func (s *Synchronizer) reconcile(t *table, a event.Alteration) (_ event.Alteration, whyCopy string) {
	if a.Recopy {
		return a, a.Cause
	}
	a = schema.Respell(t.Definition, a)
	switch before, after := schema.Precedes(t.Definition, a), schema.Follows(t.Definition, a); {
	case before && after && a.MovesColumns() && t.copiedAt() > a.After: // the names do not tell whether the copy holds the change
		return a, a.Cause
	case before:
	case after:
		a.Added, a.Renamed, a.Removed = nil, nil, nil
	default:
		return a, a.Cause
	}
	a = schema.Complete(t.Definition, a)
	plan, err := s.migration(t.record, a)
	if err != nil { // migrate reports it
		return a, ""
	}
	return a, plan.NeedsCopy()
}

func (s *Synchronizer) migration(r record, a event.Alteration) (*schema.Migration, error) {
	policy := schema.Policy{Created: r.Created, Drops: s.settings.Schema == mirrorSchema, Retired: r.Retired}
	designer := s.designer(nil)
	designer.Attached = s.expects
	return designer.Migrate(r.Definition, a, policy)
}

// expects reports whether a table is the listener's, though its copy may be still to come.
func (s *Synchronizer) expects(name event.TableName) bool {
	return s.stream.claim.Attached.Matches(name)
}

// liveTables lists the tables that the source still has.
func (s *Synchronizer) liveTables() []event.TableName {
	return slices.DeleteFunc(s.tableNames(), func(name event.TableName) bool { return s.tables[name].Dropped })
}

// refuseCopy fails if it takes the operator's word to copy a table again.
func (s *Synchronizer) refuseCopy(t *table, cause string) error {
	const resync = "run sqlsync listener resync"
	var remedy string
	switch {
	case t.NoRows || s.noRows: // no copy would bring back the rows
		remedy = fmt.Sprintf("the listener takes no copies: alter %s on the target to match, and %s", s.db.Place(t.Definition.TableName), resync)
	case t.Keep:
		remedy = "the target's table has rows of its own, among which a copy would leave any that the source has lost: to have one all the same, " + resync
	case s.settings.Schema == holdSchema:
		remedy = "schema is hold: to have it copied again, " + resync
	default:
		return nil
	}
	return fmt.Errorf("source table %s %s, and %s; or detach the table", t.Definition, cause, remedy)
}

// copyAgain gives up a table's copy. Its rows stay until the next one is ready.
func (s *Synchronizer) copyAgain(ctx context.Context, t *table, cause string) error {
	if err := s.refuseCopy(t, cause); err != nil {
		return err
	}
	if err := s.fencedTransact(ctx, func(session target.Session) error { return s.void(ctx, session, t) }); err != nil {
		return err
	}
	s.logCopy(t.Definition.TableName, cause)
	return listener.ErrResume
}

func (s *Synchronizer) logCopy(table event.TableName, cause string) {
	s.log.Info("a schema change takes a new copy of the table", "table", table.String(), "change", cause)
}

// writeRows is writeGoodPart for a source that may have changed a table without saying so in time.
func (s *Synchronizer) writeRows(ctx context.Context, batch event.Batch) error {
	err := s.writeGoodPart(ctx, batch)
	bad, known := errors.AsType[*badChange](err)
	if !known {
		return err
	}
	if change, differs := errors.AsType[schemaChange](err); differs {
		return s.copyAgain(ctx, s.tables[bad.table.Source], change.cause)
	}
	return s.relax(ctx, bad, batch.Events[startOf(batch.Events, bad.position):startOf(batch.Events, bad.position+1)])
}
