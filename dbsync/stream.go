package dbsync

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// stream is the state of applying the stream.
type stream struct {
	claim listener.Claim
	// stored is the position in the target's checkpoint.
	stored event.Position
	// open is the position of a source transaction that is partly written, or zero.
	open event.Position
	// replaying is set between the parts of a parked transaction.
	replaying bool
	lastUsed  time.Time
	// nextReview is when the stamps of all tables are next compared.
	nextReview time.Time
	// written holds the tables that the open transaction has written.
	written map[event.TableName]bool
	// altered is the last transaction that changed a table. Some table has a change pending if
	// migrating is set, and is owed constraints if owes is.
	altered         event.Position
	migrating, owes bool
	// wary counts the batches that are yet to be written step by step, since a pipeline had to be undone.
	wary    int
	applier applier
}

// writeBatch applies a batch of the stream.
func (s *Synchronizer) writeBatch(ctx context.Context, batch event.Batch) error {
	if s.stream.open == 0 {
		if err := s.ensureAlive(ctx); err != nil {
			return err
		}
		if err := s.reviewTables(ctx); err != nil {
			return err
		}
		if err := s.finishMigrations(ctx); err != nil {
			return err
		}
		if len(batch.Events) == 0 && batch.Position <= s.stream.stored {
			return s.tighten(ctx)
		}
	} else if end := startOf(batch.Events, s.stream.open+1); end < len(batch.Events) {
		// A large transaction commits alone, so that a bad one after it does not undo it.
		if err := s.writeBatch(ctx, event.Batch{Events: batch.Events[:end], Position: s.stream.open, Proof: batch.Proof}); err != nil {
			return err
		}
		batch.Events = batch.Events[end:]
	}
	batch, err := s.followAlterations(ctx, batch)
	if err == nil {
		err = s.writeRows(ctx, batch)
	}
	if err != nil {
		return err
	}
	return s.tighten(ctx)
}

// writeGoodPart applies a batch. If the target refuses a transaction's data, it still commits the
// transactions before that one, so that the listener holds exactly there.
func (s *Synchronizer) writeGoodPart(ctx context.Context, batch event.Batch) error {
	open := s.stream.open
	begins := open == 0
	err := s.writeAll(ctx, batch, s.writeFastest)
	if begins && errors.Is(err, errRedefined) {
		if err = s.rejoin(ctx); err == nil {
			err = s.writeAll(ctx, batch, s.writeFastest)
		}
	}
	if begins && failed(err, target.Duplicate) && !batch.Continues && replaceable(s.stream.applier.changes) {
		if again := s.writeAll(ctx, batch, s.stepByStep(s.stream.applier.replace)); !isBadData(again) {
			return again
		}
	}
	if err == nil || !isBadData(err) {
		return err
	}
	events := batch.Events
	bad, known := errors.AsType[*badChange](err)
	if len(events) == 0 {
		return &badChange{error: err, position: open}
	} else if first := events[0].Transaction.Position; !known && first == events[len(events)-1].Transaction.Position {
		return &badChange{error: err, position: first}
	}
	// A deferred constraint fails at the commit, which does not say whose change broke it.
	cut := startOf(events, max(events[len(events)/2].Transaction.Position, events[0].Transaction.Position+1))
	if known {
		cut = startOf(events, bad.position)
	}
	if cut == 0 || cut == len(events) {
		return err
	}
	if err := s.writeGoodPart(ctx, event.Batch{Events: events[:cut], Position: events[cut-1].Transaction.Position, Proof: batch.Proof}); err != nil {
		return err
	}
	if known {
		return err
	}
	batch.Events = events[cut:]
	return s.writeGoodPart(ctx, batch)
}

// offerToPark marks an error as a transaction's own, unless the stream cannot go on without that
// transaction: later rows would have other columns, or be written over the row that was in the way.
func (s *Synchronizer) offerToPark(err error) error {
	bad, known := errors.AsType[*badChange](err)
	if !known || bad.position == 0 || bad.table != nil && bad.table.KeyMayMerge && failed(err, target.Duplicate) {
		return err
	}
	return &listener.DataError{Position: bad.position, Err: err}
}

// startOf returns the index of the first event at or past a position.
func startOf(events []event.Event, position event.Position) int {
	return sort.Search(len(events), func(i int) bool { return events[i].Transaction.Position >= position })
}

// writeMethod writes a batch's changes and moves the checkpoint, and leaves the transaction open.
type writeMethod func(ctx context.Context, batch event.Batch, changes []plan.Change) error

// notBegun is the error of a writeMethod that leaves no transaction to roll back.
type notBegun struct{ error }

func (e notBegun) Unwrap() error { return e.error }

// stepByStep returns the method that waits for each statement, and so can mend what it finds.
func (s *Synchronizer) stepByStep(apply func(context.Context, []plan.Change) error) writeMethod {
	return func(ctx context.Context, batch event.Batch, changes []plan.Change) (err error) {
		session, st := s.sessions.main, &s.stream
		if st.open == 0 {
			if err := session.Begin(ctx); err != nil {
				return notBegun{classify(s.db, err)}
			}
		}
		// Moving the checkpoint first takes its lock before any other, and proves the claim.
		if err == nil && (st.open == 0 || !batch.Continues) {
			err = s.ledger.move(ctx, session, st.stored, batch)
		}
		if err == nil {
			err = apply(ctx, changes)
		}
		if err == nil && st.claim.Parks {
			err = s.rereadMoved(ctx, session, changes)
		}
		if err != nil {
			return err
		}
		return s.confirmBatch(ctx, session, st.applier.touched)
	}
}

// writeAll applies a batch and moves the checkpoint, in one transaction or not at all.
func (s *Synchronizer) writeAll(ctx context.Context, batch event.Batch, write writeMethod) error {
	session, st := s.sessions.main, &s.stream
	changes, err := st.applier.prepare(s.tables, s.currentRows(batch.Events))
	begins := st.open == 0
	if err != nil && begins {
		return err
	}
	if begins {
		st.applier.start(s, session)
	}
	if err == nil {
		err = write(ctx, batch, changes)
	}
	if st.open = 0; errors.As(err, new(notBegun)) {
		return err
	} else if err != nil {
		return s.abandon(ctx, session, err)
	}
	for _, name := range st.applier.spared {
		s.log.Warn("all rows come again, and the target's table keeps its own, so it also keeps any that the source has deleted since its last full traversal", "table", name.String())
	}
	if batch.Continues {
		if st.open = batch.Events[0].Transaction.Position; begins {
			st.written = map[event.TableName]bool{}
		}
		for name := range st.applier.touched {
			st.written[name] = true
		}
		return nil
	}
	if err := session.Commit(ctx); err != nil {
		return fmt.Errorf("committing to the target: %w", classify(s.db, err))
	}
	st.stored, st.lastUsed = max(batch.Position, st.stored), time.Now()
	for _, t := range st.applier.touched {
		t.Written = true
	}
	for table, rows := range st.applier.conflicts {
		s.conflicts.Add(uint64(rows))
		s.log.Warn("rows on the target were missing or already there; the source's version was taken", "table", table.Source.String(), "rows", rows)
	}
	return nil
}
