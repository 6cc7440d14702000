package dbsync

import (
	"context"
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

// countRows moves a table's counters past rows that were written beside the stream.
func (s *Synchronizer) countRows(ctx context.Context, session target.Session, t *target.Table, rows []event.Row) error {
	table, changes := &plan.Table{Table: t}, make([]plan.Change, len(rows))
	for i, row := range rows {
		changes[i] = plan.Change{Table: table, Op: event.OpInsert, New: row}
	}
	return s.advanceAll(ctx, session, tallyChanges(changes))
}
