package dbsync

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

var errRowNeeded = errors.New("the row is missing on the target, and the update does not hold all of it")

// write carries out one step. Where the target has drifted, the source wins.
func (a *applier) write(ctx context.Context, step *plan.Step) error {
	if step.Kind == plan.Cascade {
		var updated event.Row
		if step.News != nil {
			updated = step.News[0]
		}
		return a.cascade(ctx, step.Table, step.Links, step.Olds, updated, step.Position)
	}
	var conflicts int
	var err error
	switch t := step.Table; step.Kind {
	case plan.Truncate:
		err = a.session.Truncate(ctx, targetTables(step.Tables))
	case plan.Insert:
		if a.expectRows && mayOverwrite(t) {
			conflicts, err = a.upsert(ctx, t, plan.Sent(nil, step.News[0], t.Key), step.News)
		} else {
			err = a.session.Insert(ctx, t.Table, step.News)
		}
	case plan.Update:
		conflicts, err = a.upsert(ctx, t, step.Set, step.News)
		conflicts = len(step.News) - conflicts
	case plan.Move:
		conflicts, err = a.move(ctx, step)
	case plan.Delete:
		conflicts, err = a.delete(ctx, step)
	}
	if errors.Is(err, errRowNeeded) {
		return badData{err}
	}
	// The target's own foreign-key actions may have been there first, which is no drift.
	if conflicts > 0 && !step.Table.Partial && (step.Kind == plan.Insert || !step.Table.Description.Reacts) {
		a.conflicts[step.Table] += conflicts
	}
	return classify(a.db, err)
}

func targetTables(tables []*plan.Table) []*target.Table {
	targets := make([]*target.Table, len(tables))
	for i, t := range tables {
		targets[i] = t.Table
	}
	return targets
}

// upsert updates rows by key, inserts those that were not there, and returns how many were.
func (a *applier) upsert(ctx context.Context, t *plan.Table, set []int, rows []event.Row) (found int, err error) {
	if len(set) > 0 {
		found, err = a.session.Update(ctx, t.Table, t.Key, set, rows, rows)
	} else {
		var there []event.Row
		there, err = a.session.Select(ctx, t.Table, t.Key, t.Key, rows, target.NoLimit)
		found = len(there)
	}
	if err != nil || found >= len(rows) {
		return found, err
	}
	if slices.ContainsFunc(rows, func(row event.Row) bool { return !row.Complete() }) {
		return found, errRowNeeded
	}
	return found, a.session.InsertMissing(ctx, t.Table, rows)
}

func (a *applier) move(ctx context.Context, step *plan.Step) (conflicts int, err error) {
	t := step.Table
	if t.Key == nil {
		return a.moveExact(ctx, t, step.Olds[0], step.News[0])
	}
	if a.expectRows && mayOverwrite(t) && !t.KeyLoose {
		if conflicts, err = a.session.Delete(ctx, t.Table, t.Key, step.News); err != nil {
			return 0, err
		}
	}
	found, err := a.session.Update(ctx, t.Table, t.Key, step.Set, step.Olds, step.News)
	if err != nil || found > 0 {
		return conflicts, err
	}
	_, err = a.upsert(ctx, t, plan.Sent(nil, step.News[0], t.Key), step.News)
	return 1, err
}

func (a *applier) moveExact(ctx context.Context, t *plan.Table, old, row event.Row) (conflicts int, err error) {
	found, err := a.session.UpdateExact(ctx, t.Table, old, row)
	if err == nil && !found && t.Description.Reacts {
		// A foreign-key action of the target's may have made this very change.
		found, err = a.session.UpdateExact(ctx, t.Table, row, row)
	}
	if err != nil || found {
		return 0, err
	}
	return 1, a.session.Insert(ctx, t.Table, []event.Row{row})
}

func (a *applier) delete(ctx context.Context, step *plan.Step) (conflicts int, err error) {
	var found int
	if t := step.Table; t.Key == nil {
		found, err = a.session.DeleteExact(ctx, t.Table, step.Olds)
	} else {
		found, err = a.session.Delete(ctx, t.Table, t.Key, step.Olds)
	}
	expected := len(step.Olds) - step.Transient
	return max(expected-found, found-expected), err
}
