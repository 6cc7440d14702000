package dbsync

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// With many small tables, transactions cost more than rows do. So where DDL can be rolled back, much
// of it shares one. Whatever the target refuses there is done again step by step, which finds the cause.

const (
	// tablesPerTransaction bounds the locks, of which a server has only so many.
	tablesPerTransaction = 25
	// smallTable is the most rows for which building indexes side by side gains nothing.
	smallTable = 20_000
)

func (s *Synchronizer) rollsBackDDL() bool {
	engine := s.sessions.main.Server().Engine
	return engine == event.Postgres || engine == event.SQLite
}

// tryTogether records tables and runs statements in one transaction. It reports whether the target took them.
func (s *Synchronizer) tryTogether(ctx context.Context, records []record, statements []string) (bool, error) {
	err := s.fencedTransact(ctx, func(session target.Session) error {
		if len(statements) > 0 {
			if _, err := s.ledger.exec(ctx, session, strings.Join(statements, ";\n")); err != nil {
				return err
			}
		}
		return s.ledger.save(ctx, session, records...)
	})
	if isBadData(err) || failed(err, target.Refused) {
		return false, nil
	}
	return err == nil, err
}

// draft is a table that is yet to be made.
type draft struct {
	*table
	schema.Blueprint
}

// createAll makes the missing tables of a copy.
func (s *Synchronizer) createAll(ctx context.Context, designer schema.Designer, tables []*table) error {
	together := s.rollsBackDDL() && !s.sessions.ofStage
	provided := map[event.Object]bool{}
	var drafts []draft
	for _, t := range tables {
		// The first table that requires a schema or type is made alone, with that.
		blueprint, err := designer.Design(t.Definition)
		if together && err == nil && !slices.ContainsFunc(blueprint.Requires, func(object event.Object) bool { return !provided[object] }) {
			drafts = append(drafts, draft{t, blueprint})
			continue
		}
		// A column may have the row type of an earlier table.
		if err := s.createInLots(ctx, designer, drafts); err != nil {
			return err
		}
		drafts = nil
		if err := s.createForCopy(ctx, designer, t); err != nil {
			return err
		}
		for _, object := range blueprint.Requires {
			provided[object] = true
		}
	}
	return s.createInLots(ctx, designer, drafts)
}

func (s *Synchronizer) createInLots(ctx context.Context, designer schema.Designer, drafts []draft) error {
	lots := slices.Collect(slices.Chunk(drafts, tablesPerTransaction))
	creating, creatingCtx := errgroup.WithContext(ctx)
	creating.SetLimit(s.db.Writers())
	for i := range lots {
		creating.Go(func() error {
			done, err := s.createTogether(creatingCtx, lots[i])
			if done {
				lots[i] = nil
			}
			return err
		})
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	for _, refused := range slices.Concat(lots...) {
		if err := s.create(ctx, designer, refused.table); err != nil {
			return err
		}
	}
	return nil
}

func (s *Synchronizer) createTogether(ctx context.Context, drafts []draft) (done bool, err error) {
	records, statements := make([]record, len(drafts)), make([]string, len(drafts))
	for i, d := range drafts {
		records[i], statements[i] = d.record, d.Create
	}
	if done, err = s.tryTogether(ctx, records, statements); !done {
		return false, err
	}
	for _, d := range drafts {
		for _, note := range d.Notes {
			s.notCarriedOver(d.table, note)
		}
	}
	return true, nil
}

// finishSmall tries to give a new, small table its indexes as it is recorded as copied.
func (s *Synchronizer) finishSmall(ctx context.Context, t *table) (done bool, _ error) {
	small := t.Definition.EstimatedRows <= smallTable && (t.Progress == nil || len(t.Progress.Spans) == 1) // the estimate may be stale
	if !small || !s.rollsBackDDL() || !t.Created || t.Staged || t.resumed || len(t.plan.Description.Indexes) > 0 {
		return false, nil
	}
	blueprint, err := s.designer(nil).Design(t.Definition)
	if err != nil {
		return false, err
	}
	var statements []string
	for _, part := range blueprint.Indexes {
		statements = append(statements, part.Build, part.Attach)
	}
	statements = slices.DeleteFunc(statements, func(statement string) bool { return statement == "" })
	r := t.record
	r.Phase = copied
	if done, err = s.tryTogether(ctx, []record{r}, statements); done {
		t.Phase = copied
	}
	return done, err
}
