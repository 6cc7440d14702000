package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/event"
)

// repairRounds is how often rows are repaired that are then found to differ still.
const repairRounds = 3

// ErrOvertaken is a Mender's answer if a stream has started since it was found not to run.
var ErrOvertaken = errors.New("a stream has started meanwhile")

// Mender writes repairs.
type Mender interface {
	// Mend keeps the stream from writing, calls decide, and carries out its fixes in one transaction.
	// running tells whether the stream is taken to run.
	Mend(ctx context.Context, running bool, decide func() ([]*Fix, error)) error
}

// Fix mends one row. Its rows have the Mapping's columns.
type Fix struct {
	// Remove holds the target's rows that must go, and Add the source's that must come.
	Remove, Add []event.Row
	// Row gives the columns in Set to the target's row with its key.
	Row event.Row
	Set []int
	// Whole is set if all of Row may be written.
	Whole bool
	// Refusal is set by the Mender if the target did not take the fix.
	Refusal error
}

// resolve settles a batch, repairs it if that is asked for, and reports it.
func (t *comparison) resolve(ctx context.Context, leads []*lead) error {
	suspects := make([]*suspect, len(leads))
	for i, l := range leads {
		suspects[i] = &suspect{lead: l}
	}
	v, err := t.settle(ctx, suspects)
	if err != nil {
		return err
	}
	different := slices.DeleteFunc(v.different, func(x *suspect) bool {
		own := t.KeepsOwn && x.now[onSource].copies == 0
		if own {
			t.report.Kept++
		}
		return own
	})
	if err := t.fetchListed(ctx, slices.Concat(different, v.unsettled)); err != nil {
		return err
	}
	listed := map[*suspect]int{}
	for _, x := range different {
		listed[x] = t.record(x, true)
	}
	for _, x := range v.unsettled {
		t.record(x, false)
	}
	if t.Mender == nil {
		return nil
	}
	weights := make([]int64, len(different))
	for i, x := range different {
		weights[i] = x.weight()
	}
	left, err := t.repair(ctx, different)
	for i, x := range different {
		var problem string
		if cause, stays := left[x]; stays {
			problem = cause.Error()
		} else {
			t.report.Repaired += weights[i]
		}
		if place := listed[x]; place >= 0 {
			t.report.Rows[place].Repaired, t.report.Rows[place].Problem = problem == "", problem
		}
	}
	return err
}

// fetchListed makes up for rows that were too much to keep, as far as the report has room for them.
func (t *comparison) fetchListed(ctx context.Context, suspects []*suspect) error {
	listed := suspects[:max(0, min(len(suspects), t.Limit-len(t.report.Rows)))]
	for _, s := range []side{onSource, onTarget} {
		bare := slices.DeleteFunc(slices.Clone(listed), func(x *suspect) bool { return x.now[s].copies == 0 || x.now[s].row != nil })
		if err := t.look(ctx, s, bare); err != nil {
			return err
		}
	}
	return nil
}

var (
	errStillDiffers = errors.New("it was not seen to agree after the repair: verify again")
	errNoIdentity   = errors.New("its key is NULL on the source: give the row a key there")
)

// repair returns why rows still differ. A row counts as repaired only once it is seen to agree.
func (t *comparison) repair(ctx context.Context, different []*suspect) (left map[*suspect]error, err error) {
	left = map[*suspect]error{}
	for round := 0; round < repairRounds && len(different) > 0 && err == nil; round++ {
		// The rows of one transaction are bounded, and those beyond the bound wait for the next.
		for waiting := different; len(waiting) > 0 && err == nil; {
			waiting, err = t.mend(ctx, waiting)
		}
		if err != nil && !errors.Is(err, ErrOvertaken) {
			break
		}
		var tried []*suspect
		for _, x := range different {
			if x.problem == nil {
				tried = append(tried, x)
			} else {
				left[x] = x.problem
			}
		}
		var v verdict
		if v, err = t.settle(ctx, tried); err == nil {
			different = v.different
		}
		for _, x := range v.unsettled {
			left[x] = errStillDiffers
		}
	}
	for _, x := range different {
		left[x] = errStillDiffers
	}
	return left, err
}

// mend looks at both sides while the stream stands still. Where the source is as it was before the
// marks that the stream has passed, it is also as it was at the stream's position: so a fix is
// neither behind the stream nor ahead of it.
func (t *comparison) mend(ctx context.Context, suspects []*suspect) (waiting []*suspect, err error) {
	fixes := map[*suspect]*Fix{}
	running := !slices.ContainsFunc(suspects, func(x *suspect) bool { return !x.running })
	err = t.Mender.Mend(ctx, running, func() (all []*Fix, err error) {
		if err := onBothSides(ctx, func(ctx context.Context, s side) error { return t.readStates(ctx, s, suspects) }); err != nil {
			return nil, err
		}
		for _, x := range suspects {
			fix, complete := t.fixFor(x)
			if !complete {
				waiting = append(waiting, x)
			} else if fix != nil {
				fixes[x], all = fix, append(all, fix)
			}
		}
		return all, nil
	})
	if err != nil {
		return nil, fmt.Errorf("repairing: %w", err)
	}
	for x, fix := range fixes {
		x.written, x.problem = fix.Refusal == nil, fix.Refusal
	}
	if len(waiting) == len(suspects) { // each side kept other rows
		if _, err := t.mend(ctx, waiting[:1]); err != nil {
			return nil, err
		}
		return waiting[1:], nil
	}
	return waiting, nil
}

// fixFor returns nil if there is nothing to write. It is not complete if it lacks a row that was not kept.
func (t *comparison) fixFor(x *suspect) (fix *Fix, complete bool) {
	source, target := &x.now[onSource], &x.now[onTarget]
	x.review(onSource)
	x.review(onTarget)
	rested := !x.running || source.sum == x.was[onSource].sum
	switch {
	case !x.open, source.sum == target.sum, x.wrong == nil && !rested, t.KeepsOwn && source.copies == 0:
		return nil, true
	case source.misfit != nil:
		x.problem = source.misfit
		return nil, true
	case source.copies > 0 && source.row == nil, source.copies != 1 && target.copies > 0 && target.row == nil:
		return nil, false
	case t.Key == nil && source.copies > target.copies:
		return &Fix{Add: slices.Repeat([]event.Row{source.row}, min(source.copies-target.copies, mostCopies))}, true
	case t.Key == nil && target.row == nil:
		return nil, false
	case t.Key == nil:
		return &Fix{Remove: slices.Repeat([]event.Row{target.row}, min(target.copies-source.copies, mostCopies))}, true
	case source.copies == 0:
		return &Fix{Remove: []event.Row{target.row}}, true
	case source.copies > 1 || HasNullKey(source.row, t.Key):
		x.problem = errNoIdentity
		return nil, true
	case target.copies == 0:
		return &Fix{Add: []event.Row{source.row}}, true
	case target.copies > 1:
		return &Fix{Remove: []event.Row{source.row}, Add: []event.Row{source.row}}, true
	case rested:
		return &Fix{Row: source.row, Set: differing(source, target), Whole: true}, true
	}
	return &Fix{Row: source.row, Set: x.wrong}, true
}

// mostCopies is how many copies of one row a round of repairs adds or removes.
const mostCopies = 1_000_000

// HasNullKey reports whether a row cannot be found by its key.
func HasNullKey(row event.Row, key []int) bool {
	return slices.ContainsFunc(plan.AppendColumns(nil, row, key).Values(nil), func(v event.Value) bool { return !v.HasData() })
}
