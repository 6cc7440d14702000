package dbsync

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// levelCounters moves counters past what no change has shown them: the rows of a copy, and the
// ids that the source had given out before it. A sequence may also be newer than its table's rows.
func (s *Synchronizer) levelCounters(ctx context.Context) error {
	var all, afterCopy []*tally
	for _, t := range s.tables {
		if t.Phase == loading || t.plan.Table == nil {
			continue
		}
		for _, tally := range talliesOf(&t.plan) {
			if t.Phase == copied {
				all, afterCopy = append(all, tally), append(afterCopy, tally)
			} else if tally.Sequence != "" && tally.leadsIndex() {
				all = append(all, tally)
			}
		}
	}
	if err := s.askIssued(ctx, afterCopy); err != nil {
		return fmt.Errorf("reading the source's counters: %w", err)
	}
	// Each transaction takes locks for its tables, of which a server has only so many.
	const perTransaction = 100
	for tallies := range slices.Chunk(all, perTransaction) {
		err := s.fencedTransact(ctx, func(session target.Session) (err error) {
			for _, t := range tallies {
				if err = s.askRows(ctx, session, t); err == nil && t.at >= 0 {
					err = s.advance(ctx, session, t)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) leadsIndex() bool {
	return slices.ContainsFunc(t.table.Description.Indexes, func(x event.Index) bool { return len(x.Columns) > 0 && x.Columns[0] == t.Column })
}

// askRows takes a sequence's tally to the latest id in its table. Other counters have seen the rows.
func (s *Synchronizer) askRows(ctx context.Context, session target.Session, t *tally) error {
	if kind := t.table.Columns[t.column].Type.Kind; t.Sequence == "" || kind != event.KindInt && kind != event.KindDecimal {
		return nil
	}
	latest := "max"
	if t.Step < 0 {
		latest = "min"
	}
	var id sql.NullInt64
	err := session.QueryRowContext(ctx, fmt.Sprintf("SELECT %s(%s)::bigint FROM %s WHERE %[2]s BETWEEN %[4]d AND %[5]d",
		latest, s.db.Name(t.Column), s.db.Table(t.table.Name), t.Min, t.Max)).Scan(&id)
	if id.Valid {
		t.reach(id.Int64, 0)
	}
	return classify(s.db, err)
}

// askIssued takes each tally to where the counter of the source's column of that name stands.
func (s *Synchronizer) askIssued(ctx context.Context, tallies []*tally) error {
	if len(tallies) == 0 {
		return nil
	}
	return s.visitSource(ctx, func(source sourceSession) error {
		names := make([]event.TableName, len(tallies))
		for i, t := range tallies {
			names[i] = t.table.Source
		}
		found, err := source.Describe(ctx, slices.Compact(slices.Clone(names)))
		for i, t := range tallies {
			if err != nil || found[names[i]] == nil {
				continue
			}
			counters := found[names[i]].Counters
			if at := slices.IndexFunc(counters, func(c target.Counter) bool { return c.Column == t.Column }); at >= 0 {
				var id int64
				var known bool
				if id, known, err = source.Issued(ctx, names[i], &counters[at]); known {
					t.reach(id, 0)
				}
			}
		}
		if err = classify(source.db, err); failed(err, target.Refused) {
			s.log.Warn("the source's counters cannot be read, so the target may give out the ids of rows that were deleted before the copy", "error", err)
			return nil
		}
		return err
	})
}
