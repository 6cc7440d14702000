package dbsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/verify"
	"github.com/sqlsync-io/sqlsync/event"
)

// fixer writes fixes to one table, within an open transaction.
type fixer struct {
	s       *Synchronizer
	session target.Session
	table   *target.Table
}

// apply writes the fixes that the target takes, and gives the others its refusal.
func (f *fixer) apply(ctx context.Context, fixes []*verify.Fix) error {
	// A fix may make way for one that was refused before it.
	for {
		if err := f.inHalves(ctx, fixes); err != nil {
			return err
		}
		tried := len(fixes)
		fixes = slices.DeleteFunc(slices.Clone(fixes), func(fix *verify.Fix) bool { return fix.Refusal == nil })
		if len(fixes) == 0 || len(fixes) == tried {
			return nil
		}
	}
}

func (f *fixer) inHalves(ctx context.Context, fixes []*verify.Fix) error {
	err := f.attempt(ctx, fixes)
	if failed(err, target.Duplicate) && f.mayReplace() {
		if again := f.attempt(ctx, asReplacements(fixes)); !isBadData(again) {
			err = again
		}
	}
	if err != nil && !isBadData(err) {
		return err
	}
	if half := len(fixes) / 2; err != nil && half > 0 {
		if err := f.inHalves(ctx, fixes[:half]); err != nil {
			return err
		}
		return f.inHalves(ctx, fixes[half:])
	}
	for _, fix := range fixes {
		fix.Refusal = err
	}
	return nil
}

// mayReplace reports whether deleting a row and inserting it again leaves no trace.
func (f *fixer) mayReplace() bool {
	d := f.table.Description
	return !d.Reacts && !slices.ContainsFunc(d.Columns, func(c event.Column) bool {
		return c.Generated == "" && !slices.ContainsFunc(f.table.Columns, func(written event.Column) bool { return written.Name == c.Name })
	})
}

// asReplacements turns updates into deletes and inserts, by which rows can swap unique values.
func asReplacements(fixes []*verify.Fix) []*verify.Fix {
	fixes = slices.Clone(fixes)
	for i, fix := range fixes {
		if fix.Whole {
			fixes[i] = &verify.Fix{Remove: []event.Row{fix.Row}, Add: []event.Row{fix.Row}}
		}
	}
	return fixes
}

// attempt carries out all the fixes, or none if their data is refused.
func (f *fixer) attempt(ctx context.Context, fixes []*verify.Fix) error {
	exec := func(statement string) error {
		_, err := f.session.ExecContext(ctx, statement+" sqlsync_repair")
		return classify(f.s.db, err)
	}
	if err := exec("SAVEPOINT"); err != nil {
		return err
	}
	err := classify(f.s.db, f.write(ctx, fixes))
	if isBadData(err) {
		if err := exec("ROLLBACK TO SAVEPOINT"); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	if lost := exec("RELEASE SAVEPOINT"); lost != nil {
		return lost
	}
	return err
}

// write deletes first and inserts last, which frees unique values before they are taken.
func (f *fixer) write(ctx context.Context, fixes []*verify.Fix) (err error) {
	t := f.table
	var byKey, exact, added, updated []event.Row
	updates := map[string][]*verify.Fix{}
	for _, fix := range fixes {
		if len(fix.Remove) > 0 && (t.Key == nil || verify.HasNullKey(fix.Remove[0], t.Key)) {
			exact = append(exact, fix.Remove...)
		} else {
			byKey = append(byKey, fix.Remove...)
		}
		if added = append(added, fix.Add...); fix.Set != nil {
			set := fmt.Sprint(fix.Set)
			updates[set], updated = append(updates[set], fix), append(updated, fix.Row)
		}
	}
	if len(exact) > 0 {
		_, err = f.session.DeleteExact(ctx, t, exact)
	}
	if len(byKey) > 0 && err == nil {
		_, err = f.session.Delete(ctx, t, t.Key, byKey)
	}
	for _, alike := range updates {
		rows := make([]event.Row, len(alike))
		for i, fix := range alike {
			rows[i] = fix.Row
		}
		if err == nil {
			_, err = f.session.Update(ctx, t, t.Key, alike[0].Set, rows, rows)
		}
	}
	if len(added) > 0 && err == nil {
		err = f.session.Insert(ctx, t, added)
	}
	if err != nil {
		return err
	}
	return f.s.countRows(ctx, f.session, t, append(added, updated...))
}
