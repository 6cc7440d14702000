package dbsync

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// waryFor is how many batches are written step by step after a pipeline had to be undone, since a
// target that has drifted would have most of its batches written twice.
const waryFor = 8

// writeFastest is the writeMethod that sends a whole batch without waiting for an answer, where it
// can. If the target is not as the changes expect, it rolls back and goes step by step.
func (s *Synchronizer) writeFastest(ctx context.Context, batch event.Batch, changes []plan.Change) error {
	st, session := &s.stream, s.sessions.main
	if st.wary > 0 {
		st.wary--
	} else if pipeliner, can := session.(target.Pipeliner); can && st.open == 0 && !batch.Continues {
		if tallies := tallyChanges(changes); pipelinable(changes, tallies) {
			err := s.writeAtOnce(ctx, pipeliner, batch, changes, tallies)
			if !isBadData(err) {
				return err
			}
			if err = s.abandon(ctx, session, err); failed(err, target.Lost) {
				return err
			} else if st.applier.suspectSwaps(err, changes) {
				return s.writeFastest(ctx, batch, changes)
			}
			st.wary = waryFor
		}
	}
	return s.stepByStep(st.applier.apply)(ctx, batch, changes)
}

// pipelinable reports whether the changes can be written without reading from the target.
func pipelinable(changes []plan.Change, tallies []*tally) bool {
	return !slices.ContainsFunc(tallies, func(t *tally) bool { return t.fleeting }) && plan.Plain(changes)
}

func (s *Synchronizer) writeAtOnce(ctx context.Context, pipeliner target.Pipeliner, batch event.Batch, changes []plan.Change, tallies []*tally) error {
	session, a := s.sessions.main, &s.stream.applier
	pipeline := pipeliner.BeginPipeline(ctx, s.ledger.moveSQL(s.stream.stored, batch))
	whole := a.sendAll(pipeline, changes)
	names := slices.Collect(maps.Keys(a.touched))
	stamps, err := pipeline.Finish(s.places(names))
	if errors.Is(err, target.ErrUnexpected) || err == nil && !whole {
		return badData{target.ErrUnexpected}
	} else if err != nil {
		return classify(s.db, err)
	}
	if err = sameStamps(session, a.touched, names, stamps); err == nil {
		err = s.advanceAll(ctx, session, tallies)
	}
	if err == nil && s.stream.claim.Parks {
		err = s.rereadMoved(ctx, session, changes)
	}
	if err != nil {
		return err
	}
	return s.noteWritten(ctx, session, a.touched)
}

// sendAll adds changes to a pipeline, and reports whether it could. Of many, it folds and sends a
// head first, on which the target works while the rest are folded.
func (a *applier) sendAll(pipeline target.Pipeline, changes []plan.Change) bool {
	const headShare, leastHead = 8, 256 // for each table
	sendSteps := func(steps []plan.Step) bool {
		return !slices.ContainsFunc(steps, func(step plan.Step) bool { return !send(pipeline, &step) })
	}
	if !plan.Foldable(changes) {
		return sendSteps(plan.Ordered(changes))
	}
	head := len(changes) / headShare
	if head < leastHead*len(a.touched) {
		head = 0
	}
	return sendSteps(a.fold(changes[:head])) && sendSteps(a.fold(changes[head:]))
}

// send adds a step to a pipeline, and reports whether it could.
func send(pipeline target.Pipeline, step *plan.Step) bool {
	switch t := step.Table; {
	case step.Kind == plan.Insert:
		pipeline.Insert(t.Table, step.News)
	case step.Kind == plan.Update && len(step.Set) > 0:
		pipeline.Update(t.Table, t.Key, step.Set, step.News, step.News)
	case step.Kind == plan.Move && t.Key != nil:
		pipeline.Update(t.Table, t.Key, step.Set, step.Olds, step.News)
	case step.Kind == plan.Move:
		pipeline.UpdateExact(t.Table, step.Olds[0], step.News[0])
	case step.Kind == plan.Delete && t.Key != nil:
		pipeline.Delete(t.Table, t.Key, step.Olds, len(step.Olds)-step.Transient)
	case step.Kind == plan.Delete:
		pipeline.DeleteExact(t.Table, step.Olds, len(step.Olds)-step.Transient)
	default:
		return false
	}
	return true
}
