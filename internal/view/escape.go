package view

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Options go by names, and show whatever has those names by then. These checks find the tables and
// columns that would show hidden data under another one.

// workTable matches the names under which migration tools build a table's successor, or keep its old rows.
var workTable = regexp.MustCompile(`^(?:_+(.+)_(?:gho|new|del|old)|new__(.+))$`)

// Conceals reports whether any option hides rows or values.
func (v *View) Conceals() bool {
	return v != nil && slices.ContainsFunc(v.rules, func(r *rule) bool { return r.hidesData() })
}

// MayReveal reports whether an alteration may take hidden data to other names, or bring it to the table.
func (v *View) MayReveal(table event.TableName, a event.Alteration) bool {
	r := v.rule(table)
	listed := func(column string) bool { return slices.Contains(r.Columns, column) }
	movesListed := slices.ContainsFunc(slices.AppendSeq(r.vacated(a), maps.Keys(a.Renamed)), listed)
	return a.Replaced && v.Conceals() && v.selected.Matches(table) || v.MayLeave(table, a) ||
		movesListed || v.CheckRenames(table, []event.Alteration{a}) != nil
}

// MayLeave reports whether an alteration may part a table from the entry that hides its data by name.
func (v *View) MayLeave(table event.TableName, a event.Alteration) bool {
	return v.ConcealsByName(table) && (a.Dropped || a.Recopy || !v.rule(table).hidesLike(v.rule(a.NewName(table))))
}

// CheckRenames fails if a table's alterations give a hidden column a name under which it is shown.
// One that is hidden only by not being listed must also take the name from another column: else it is
// the list that has followed the rename.
func (v *View) CheckRenames(table event.TableName, alterations []event.Alteration) error {
	r := v.rule(table)
	var vacated []string
	for _, a := range alterations {
		vacated = append(vacated, r.vacated(a)...)
		for _, name := range slices.Sorted(maps.Keys(a.Renamed)) {
			old := r.spell(a.Renamed[name], a.Definition)
			hidden := slices.Contains(r.Exclude, old) || r.Mask[old] != "" || r.hides(old) && slices.Contains(vacated, name)
			if hidden && !r.conceals(name) {
				return fmt.Errorf("table %s: %w", table, renamedError(old, name))
			}
		}
	}
	return nil
}

// vacated returns the names that columns lose in an alteration.
func (r *rule) vacated(a event.Alteration) (names []string) {
	for _, old := range slices.AppendSeq(slices.Clone(a.Removed), maps.Values(a.Renamed)) {
		names = append(names, r.spell(old, a.Definition))
	}
	return names
}

func renamedError(old, name string) error {
	return fmt.Errorf("column %q is left out or masked, and is now called %q: change the option to match, and run sqlsync reload", old, name)
}

// Resembles reports whether a table has all the columns that the options of another name, and is not hidden like it.
func (v *View) Resembles(table *event.Table, other event.TableName) bool {
	r := v.rule(other)
	if r.filter != nil {
		if _, err := r.filter.Bind(table); err != nil {
			return false
		}
	}
	lacks := func(n naming) bool { return table.ColumnIndex(n.column) < 0 }
	return !r.hidesLike(v.rule(table.TableName)) && !slices.ContainsFunc(r.named(), lacks)
}

// CheckWorkTable fails if a star would show a migration tool's copy of a table whose options hide data.
func (v *View) CheckWorkTable(table event.TableName) error {
	match := workTable.FindStringSubmatch(table.Name)
	if match == nil || v.selected.Names(table) {
		return nil
	}
	original := event.TableName{Schema: table.Schema, Name: match[1] + match[2]}
	if r := v.rule(original); r.hidesData() && !r.hidesLike(v.rule(table)) {
		return fmt.Errorf("table %s looks like a migration's copy of %s, whose options hide data: "+
			"list the tables in place of the star, or give it an entry of its own; then run sqlsync reload", table, original)
	}
	return nil
}

func (r *rule) hidesLike(other *rule) bool {
	return r.Where == other.Where && slices.Equal(r.Columns, other.Columns) && slices.Equal(r.Exclude, other.Exclude) && maps.Equal(r.Mask, other.Mask)
}
