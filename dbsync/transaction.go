package dbsync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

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
		if st.open == 0 || !batch.Continues {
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

// transact runs work in a transaction of its own.
func (s *Synchronizer) transact(ctx context.Context, session target.Session, work func() error) error {
	if err := session.Begin(ctx); err != nil {
		return classify(s.db, err)
	}
	if err := work(); err != nil {
		return s.abandon(ctx, session, err)
	}
	return classify(s.db, session.Commit(ctx))
}

// fencedTransact runs work in a transaction that only the checkpoint's holder can commit.
func (s *Synchronizer) fencedTransact(ctx context.Context, work func(target.Session) error) error {
	return s.sessions.with(ctx, func(session target.Session) error {
		return s.transact(ctx, session, func() error {
			if err := s.ledger.share(ctx, session); err != nil {
				return err
			}
			return work(session)
		})
	})
}

// abandon rolls back after a failure. If that fails too, the session counts as lost.
func (s *Synchronizer) abandon(ctx context.Context, session target.Session, cause error) error {
	if failed(cause, target.Lost) {
		return cause
	}
	if err := session.Rollback(ctx); err != nil {
		return &serverError{errors.New(cause.Error()), target.Lost}
	}
	return cause
}
