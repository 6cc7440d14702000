package dbsync

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// The target's counters move in the transaction that writes the rows, so they are right whenever
// the checkpoint is. They go by the changes as they came, since folding drops rows that came and went.

// tally is how far some changes take one counter.
type tally struct {
	*target.Counter
	table  *plan.Table
	column int
	// id is the latest that they give to a row, if at, the place of that change, is not negative.
	id int64
	at int
	// fleeting is set if a later change may have taken that id from its row.
	fleeting bool
}

func talliesOf(t *plan.Table) (tallies []*tally) {
	for i := range t.Description.Counters {
		counter := &t.Description.Counters[i]
		if column := slices.IndexFunc(t.Columns, func(c event.Column) bool { return c.Name == counter.Column }); column >= 0 {
			tallies = append(tallies, &tally{Counter: counter, table: t, column: column, at: -1})
		}
	}
	return tallies
}

// idIn reports false for a value that is no integer.
func (t *tally) idIn(row event.Row) (int64, bool) {
	if row == nil {
		return 0, false
	}
	id, err := strconv.ParseInt(string(row.At(t.column).Data), 10, 64)
	return id, err == nil
}

func (t *tally) reach(id int64, at int) bool {
	later := t.Covers(id) && (t.at < 0 || t.Later(id, t.id))
	if later {
		t.id, t.at, t.fleeting = id, at, false
	}
	return later
}

func (t *tally) count(c *plan.Change, at int) {
	id, has := t.idIn(c.New)
	if has && t.reach(id, at) || !t.MovesWithRows || t.at < 0 || c.Op == event.OpInsert || has && id == t.id {
		return
	}
	if old, known := t.idIn(c.Old); !known || old == t.id {
		t.fleeting = true
	}
}

// tallyChanges returns a tally for each counter that the changes reach.
func tallyChanges(changes []plan.Change) (reached []*tally) {
	byTable := map[*plan.Table][]*tally{}
	var table *plan.Table
	var tallies []*tally
	for i := range changes {
		c := &changes[i]
		if len(c.Table.Description.Counters) == 0 {
			continue
		}
		if c.Table != table {
			var known bool
			table = c.Table
			if tallies, known = byTable[table]; !known {
				tallies = talliesOf(table)
				byTable[table], reached = tallies, append(reached, tallies...)
			}
		}
		for _, t := range tallies {
			t.count(c, i)
		}
	}
	return slices.DeleteFunc(reached, func(t *tally) bool { return t.at < 0 })
}

// applyCounting applies changes, and moves the counters past their ids.
func (a *applier) applyCounting(ctx context.Context, changes []plan.Change, apply func(context.Context, []plan.Change) error) error {
	tallies := tallyChanges(changes)
	// A counter that only a row can move gets to see that row before it goes.
	cuts := []int{0, len(changes)}
	for _, t := range tallies {
		if t.fleeting {
			cuts = append(cuts, t.at+1)
		}
	}
	slices.Sort(cuts)
	for i := range cuts[1:] {
		if err := apply(ctx, changes[cuts[i]:cuts[i+1]]); err != nil {
			return err
		}
	}
	return a.advanceAll(ctx, a.session, tallies)
}

// advanceAll follows the writing of the tallies' rows.
func (s *Synchronizer) advanceAll(ctx context.Context, session target.Session, tallies []*tally) error {
	for _, t := range tallies {
		if !t.MovesWithRows {
			if err := s.advance(ctx, session, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Synchronizer) advance(ctx context.Context, session target.Session, t *tally) error {
	if t.Grant != "" {
		return fmt.Errorf("the target's user may not keep the sequence of column %q of table %s ahead of its rows: run %w", t.Column, t.table.Name, finding.SQL(t.Grant))
	}
	if err := session.Advance(ctx, t.table.Name, t.Counter, t.id); err != nil {
		return fmt.Errorf("moving the counter of table %s on the target: %w", t.table.Name, classify(s.db, err))
	}
	return nil
}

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

// countRows moves a table's counters past rows that were written beside the stream.
func (s *Synchronizer) countRows(ctx context.Context, session target.Session, t *target.Table, rows []event.Row) error {
	table, changes := &plan.Table{Table: t}, make([]plan.Change, len(rows))
	for i, row := range rows {
		changes[i] = plan.Change{Table: table, Op: event.OpInsert, New: row}
	}
	return s.advanceAll(ctx, session, tallyChanges(changes))
}
