package dbsync

import (
	"context"
	"errors"
	"sort"
	"time"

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

// startOf returns the index of the first event at or past a position.
func startOf(events []event.Event, position event.Position) int {
	return sort.Search(len(events), func(i int) bool { return events[i].Transaction.Position >= position })
}
