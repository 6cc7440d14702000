package dbsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// smallestFold is the fewest changes that are split and folded again after folding failed.
const smallestFold = 256

// applier writes changes within one open transaction. It tries the fastest way first, and narrows
// down whatever fails.
type applier struct {
	*Synchronizer
	preparer
	folder  plan.Folder
	session target.Session
	// conflicts counts, by table, the rows that were not as the changes expected.
	conflicts map[*plan.Table]int
	// expectRows is set while inserts are made on the assumption that their keys may be taken.
	expectRows bool
	// swapsFor counts the transactions for which rows are still expected to swap unique values.
	swapsFor int
}

// start readies the applier for a new transaction.
func (a *applier) start(s *Synchronizer, session target.Session) {
	a.Synchronizer, a.session, a.conflicts = s, session, map[*plan.Table]int{}
	a.swapsFor = max(a.swapsFor-1, 0)
}

// fold returns the fewest steps that are likely to work.
func (a *applier) fold(changes []plan.Change) []plan.Step {
	if a.swapsFor > 0 {
		return a.folder.FoldInTurn(changes)
	}
	return a.folder.Fold(changes)
}

// suspectSwaps is told how folded changes failed, and reports whether fold now has a better way.
func (a *applier) suspectSwaps(err error, changes []plan.Change) bool {
	const transactions = 16
	maySwap := func(c plan.Change) bool { return c.Table.Unique != nil && c.Op != event.OpInsert }
	if a.swapsFor > 0 || !failed(err, target.Duplicate) || !slices.ContainsFunc(changes, maySwap) {
		return false
	}
	a.swapsFor = transactions
	return true
}

// apply writes changes, and keeps the counters ahead of them.
func (a *applier) apply(ctx context.Context, changes []plan.Change) error {
	return a.applyCounting(ctx, changes, a.applyFastest)
}

// applyFastest takes the fast path where that is safe and works, and else the ordered one.
func (a *applier) applyFastest(ctx context.Context, changes []plan.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if !plan.Foldable(changes) {
		return a.applyOrdered(ctx, changes)
	}
	if err := a.attempt(ctx, a.fold(changes)); !isBadData(err) {
		return err
	} else if a.suspectSwaps(err, changes) {
		return a.applyFastest(ctx, changes)
	}
	if len(changes) < smallestFold {
		return a.applyOrdered(ctx, changes)
	}
	return inHalves(ctx, changes, a.applyFastest)
}

// applyOrdered keeps the source's order. Only a change that fails here, alone, is bad.
func (a *applier) applyOrdered(ctx context.Context, changes []plan.Change) error {
	err := a.attempt(ctx, plan.Ordered(changes))
	switch {
	case !isBadData(err):
		return err
	case len(changes) > 1:
		return inHalves(ctx, changes, a.applyOrdered)
	case errors.Is(err, errRowNeeded):
		if err = a.refetch(ctx, changes[0]); !isBadData(err) {
			return err
		}
	}
	return blame(changes[0].Table, changes[0].Event, err)
}

// replaceable reports whether replace can serve: the changes give whole rows, in no order that matters.
func replaceable(changes []plan.Change) bool {
	return plan.Foldable(changes) && slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Op == event.OpUpdate }) &&
		!slices.ContainsFunc(changes, func(c plan.Change) bool {
			return c.Event.Cascades || c.Op == event.OpUpdate && (c.Event.Before != nil || c.Table.KeepsRows || !c.New.Complete())
		})
}

// replace deletes the updated rows before it applies the changes. Rows that were polled or read again
// do not tell the steps by which they swapped unique values.
func (a *applier) replace(ctx context.Context, changes []plan.Change) error {
	var deletes []plan.Change
	for _, c := range changes {
		if c.Op == event.OpUpdate {
			deletes = append(deletes, plan.Change{Table: c.Table, Op: event.OpDelete, Old: c.New, Event: c.Event})
		}
	}
	defer func() { clear(a.conflicts) }() // they are its own doing
	if err := a.apply(ctx, deletes); err != nil {
		return err
	}
	return a.apply(ctx, changes)
}

func inHalves(ctx context.Context, changes []plan.Change, apply func(context.Context, []plan.Change) error) error {
	half := len(changes) / 2
	if err := apply(ctx, changes[:half]); err != nil {
		return err
	}
	return apply(ctx, changes[half:])
}

// attempt carries out all the steps, or none if their data is refused.
func (a *applier) attempt(ctx context.Context, steps []plan.Step) error {
	if err := a.exec(ctx, "SAVEPOINT sqlsync_attempt"); err != nil {
		return err
	}
	before := maps.Clone(a.conflicts)
	var err error
	for _, a.expectRows = range []bool{false, true} {
		var keyTaken bool
		if keyTaken, err = a.run(ctx, steps); err == nil {
			break
		} else if !isBadData(err) {
			return err
		}
		if err := a.exec(ctx, "ROLLBACK TO SAVEPOINT sqlsync_attempt"); err != nil {
			return err
		}
		if a.conflicts = maps.Clone(before); !keyTaken {
			break
		}
	}
	if err := a.exec(ctx, "RELEASE SAVEPOINT sqlsync_attempt"); err != nil {
		return err
	}
	return err
}

// run stops at the first failure, and says whether a row that is already there may be its cause.
func (a *applier) run(ctx context.Context, steps []plan.Step) (keyTaken bool, err error) {
	for i := range steps {
		step := &steps[i]
		if err := a.write(ctx, step); err != nil {
			keyTaken = failed(err, target.Duplicate) && (step.Kind == plan.Insert || step.Kind == plan.Move) && mayOverwrite(step.Table)
			if step.Table != nil && !isBadData(err) {
				err = fmt.Errorf("table %s: %w", step.Table.Source, err)
			}
			return keyTaken, err
		}
	}
	return false, nil
}

// mayOverwrite reports whether a row with the same key is sure to stand for the same source row.
func mayOverwrite(t *plan.Table) bool { return t.Key != nil && !t.KeyMayMerge }

func (a *applier) exec(ctx context.Context, statement string) error {
	_, err := a.session.ExecContext(ctx, statement)
	return classify(a.db, err)
}

// refetch mends an update that found no row, and that lacks values to make one, with the source's
// row of today. That may be ahead of the stream, whose later changes lead to it again.
func (a *applier) refetch(ctx context.Context, c plan.Change) error {
	key := c.Event.After
	if c.Event.Before != nil {
		key = event.Row(nil).AppendMerged(c.Event.Before, key)
	}
	row, err := a.source.FetchRow(ctx, c.Event.Table, key)
	if errors.Is(err, listener.ErrNoFetch) {
		return badData{fmt.Errorf("%w, and %w", errRowNeeded, err)}
	} else if err != nil {
		return fmt.Errorf("table %s, %s: reading from the source a row that the target lacks: %w", c.Event.Table, identify(c.Event), err)
	}
	if !c.Table.Partial {
		a.conflicts[c.Table]++
	}
	if row == nil {
		return nil
	}
	if row, err = a.convert(a.tables[c.Table.Source].fromStream, row); err != nil {
		return badData{err}
	}
	return a.attempt(ctx, []plan.Step{{Kind: plan.Insert, Table: c.Table, News: []event.Row{row}}})
}
