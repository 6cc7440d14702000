package dbsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Replay implements listener.Replayer. All parts share one transaction on the target.
func (s *Synchronizer) Replay(ctx context.Context, batch event.Batch) error {
	err := s.sessions.explain(ctx, s.replay(ctx, batch))
	if isBadData(err) {
		return listener.BadData(err)
	}
	return err
}

func (s *Synchronizer) replay(ctx context.Context, batch event.Batch) error {
	if !s.stream.replaying {
		if err := s.ensureAlive(ctx); err != nil {
			return err
		}
		s.stream.nextReview = time.Time{} // the target has most likely just been mended
		if err := s.reviewTables(ctx); err != nil {
			return err
		}
		if err := s.sessions.main.Begin(ctx); err != nil {
			return classify(s.db, err)
		}
	}
	session := s.sessions.main
	s.stream.replaying = false
	if err := s.replayPart(ctx, session, batch.Events); err != nil {
		return s.abandon(ctx, session, err)
	}
	if s.stream.replaying = batch.Continues; batch.Continues {
		return nil
	}
	return classify(s.db, session.Commit(ctx))
}

func (s *Synchronizer) replayPart(ctx context.Context, session target.Session, events []event.Event) error {
	if err := s.ledger.move(ctx, session, s.stream.stored, event.Batch{}); err != nil {
		return err
	}
	for i := range events {
		if e := &events[i]; e.Op == event.OpTruncate && s.lacks(e) && !s.tables[e.Table.TableName].spared {
			if err := s.replayTruncate(ctx, session, e); err != nil {
				return err
			}
		}
	}
	r := s.newRereader(session)
	for i := range events {
		if e := &events[i]; s.lacks(e) {
			if err := r.replay(ctx, e); err != nil {
				return err
			}
		}
	}
	return r.flush(ctx)
}

// lacks reports whether a parked event is missing from the target, and no copy will bring it.
func (s *Synchronizer) lacks(e *event.Event) bool {
	t := s.tables[e.Table.TableName]
	return t != nil && t.Phase != loading && (t.NoRows || e.Transaction.Position > t.Snapshot)
}

// replayTruncate has the table copied again: only that tells the rows that came after the truncation.
func (s *Synchronizer) replayTruncate(ctx context.Context, session target.Session, e *event.Event) error {
	t := s.tables[e.Table.TableName]
	if t.NoRows {
		return notReplayable(e, errors.New("it truncates the table"))
	}
	t.Keep, t.Truncated = false, true
	s.log.Warn("a replayed transaction truncated the table, so it is copied again", "table", e.Table.String())
	return s.void(ctx, session, t)
}

func notReplayable(e *event.Event, cause error) error {
	if errors.Is(cause, listener.ErrNoFetch) {
		return badData{fmt.Errorf("the transaction cannot be replayed on table %s, since it would write old values over newer ones, and %w: "+
			"have the source send these rows again, then discard it", e.Table, cause)}
	}
	return badData{fmt.Errorf("the transaction cannot be replayed on table %s: %w. "+
		"Run sqlsync listener resync with --tables for that table, then replay it again for the others", e.Table, cause)}
}

func (r *rereader) replay(ctx context.Context, e *event.Event) error {
	t := r.tables[e.Table.TableName]
	if e.Op == event.OpSchemaChange {
		return notReplayable(e, errors.New("the table "+e.Cause()))
	}
	if err := t.check(e.Table); err != nil {
		return badData{err}
	}
	if t.plan.Key == nil {
		return notReplayable(e, errors.New("the table has no key by which to read its rows from the source again"))
	}
	if t.mayCascade(e) {
		return notReplayable(e, errUnloggedActions)
	}
	err := r.reread(ctx, e)
	if errors.Is(err, listener.ErrNoFetch) || errors.Is(err, errUnloggedActions) || errors.Is(err, errNullKey) {
		return notReplayable(e, err)
	}
	return err
}

var errUnloggedActions = errors.New("InnoDB's foreign-key actions may have changed rows that it does not name")

// mayCascade reports whether, for want of this event, the target may have missed foreign-key actions
// on rows that have other keys than the event's.
func (t *table) mayCascade(e *event.Event) bool {
	changes := func(names []string) bool {
		return e.Op == event.OpDelete || e.Op == event.OpUpdate && plan.Differs(e.Before, e.After, placesIn(e.Table, names))
	}
	if e.Before == nil {
		return false
	}
	acts := func(l plan.Link) bool {
		action := l.OnUpdate
		if e.Op == event.OpDelete {
			action = l.OnDelete
		}
		return e.Cascades && action != "" && e.Transaction.Position > l.Snapshot && changes(t.columnNames(l.ParentColumns))
	}
	changesParent := func(k event.ForeignKey) bool { return e.Op == event.OpUpdate && changes(k.Columns) }
	return slices.ContainsFunc(t.plan.Links, acts) || t.passesActionsOn() && slices.ContainsFunc(unloggedKeys(t.Definition), changesParent)
}

// passesActionsOn reports whether an unlogged action on one of the table's rows can reach other rows,
// or give it another key.
func (t *table) passesActionsOn() bool {
	return slices.ContainsFunc(unloggedKeys(t.Definition), func(k event.ForeignKey) bool {
		inKey := func(place int) bool { return slices.Contains(t.plan.Key, place) }
		return len(t.plan.Links) > 0 || k.OnUpdate == event.Cascade && slices.ContainsFunc(t.places(k.Columns), inKey)
	})
}
