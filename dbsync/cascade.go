package dbsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// InnoDB carries out foreign-key actions without logging them, so the DBSynchronizer repeats them
// from the source's definitions.

// unloggedKeys returns a table's foreign keys whose actions its engine may leave out of the log.
func unloggedKeys(t *event.Table) []event.ForeignKey {
	if t.Engine != event.MySQL && t.Engine != event.MariaDB {
		return nil
	}
	acts := func(a event.Action) bool { return a == event.Cascade || a == event.SetNull }
	return slices.DeleteFunc(slices.Clone(t.ForeignKeys), func(k event.ForeignKey) bool { return !acts(k.OnDelete) && !acts(k.OnUpdate) })
}

// outdateOrphans has a child copied again with, or after, a parent that needs a copy. The parent's
// changes up to its new snapshot are skipped, and the child would miss their actions.
func (s *Synchronizer) outdateOrphans() {
	for outdated := true; outdated; {
		outdated = false
		for _, child := range s.tables {
			behind := func(k event.ForeignKey) bool {
				parent := s.tables[k.Parent]
				if parent != nil && parent.Dropped {
					return false
				}
				if parent == nil || parent.Phase == loading {
					return s.stream.claim.Attached.Matches(k.Parent)
				}
				return parent.Snapshot > max(child.Snapshot, s.stream.stored)
			}
			if child.Phase != loading && !child.NoRows && slices.ContainsFunc(unloggedKeys(child.Definition), behind) {
				child.Phase, child.outdated, outdated = loading, true, true
			}
		}
	}
}

// link tells each parent of its children.
func (s *Synchronizer) link() error {
	for _, name := range s.tableNames() {
		child := s.tables[name]
		for _, key := range unloggedKeys(child.Definition) {
			parent := s.tables[key.Parent]
			if child.Phase == loading || parent == nil || child.Pending != nil || parent.Pending != nil {
				continue
			}
			link := plan.Link{Child: &child.plan, OnDelete: key.OnDelete, OnUpdate: key.OnUpdate, Snapshot: child.Snapshot,
				ParentColumns: parent.places(key.ParentColumns), ChildColumns: child.places(key.Columns)}
			if slices.Contains(link.ParentColumns, -1) || slices.Contains(link.ChildColumns, -1) {
				return fmt.Errorf("the actions of foreign key %q of table %s use a column that is generated on the target: make it an ordinary column there", key.Name, name)
			}
			parent.plan.Links = append(parent.plan.Links, link)
		}
	}
	return nil
}

// places finds columns in the rows that are written, ignoring case as MySQL does.
func (t *table) places(names []string) []int {
	return placesIn(&event.Table{Columns: t.plan.Columns}, names)
}

func placesIn(t *event.Table, names []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = slices.IndexFunc(t.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	return places
}

// columnNames is the reverse of places.
func (t *table) columnNames(places []int) []string {
	return (&event.Table{Columns: t.plan.Columns}).ColumnNames(places)
}

// locators returns the columns of a definition from the stream that find a row and its children.
func (t *table) locators(streamed *event.Table) []int {
	columns := slices.Clone(streamed.Key)
	for _, link := range t.plan.Links {
		columns = append(columns, placesIn(streamed, t.columnNames(link.ParentColumns))...)
	}
	return columns
}

// cascade carries out the actions for parents that were deleted, or for one that became updated.
func (a *applier) cascade(ctx context.Context, parent *plan.Table, links []plan.Link, olds []event.Row, updated event.Row, at event.Position) error {
	for _, link := range links {
		action := link.OnDelete
		if updated != nil {
			action = link.OnUpdate
		}
		if at <= link.Snapshot || action != event.Cascade && action != event.SetNull ||
			updated != nil && !plan.Differs(olds[0], updated, link.ParentColumns) {
			continue
		}
		references, err := referencesTo(parent, link, olds)
		if err != nil {
			return err
		}
		var change event.Row // nil deletes the children
		if action == event.SetNull {
			change = childRow(link, func(int) event.Value { return event.Value{Class: event.Null} })
		} else if updated != nil {
			change = childRow(link, event.Row(nil).AppendMerged(olds[0], updated).At)
		}
		if err := a.changeChildren(ctx, link, references, change, at); err != nil {
			return err
		}
	}
	return nil
}

// changeChildren deletes or updates the rows that hold the references, and then their children.
func (a *applier) changeChildren(ctx context.Context, link plan.Link, references []event.Row, change event.Row, at event.Position) (err error) {
	if len(references) == 0 {
		return nil
	}
	child, by := link.Child, link.ChildColumns
	referenced := passedOn(link, change == nil)
	if change == nil {
		return a.deleteChildren(ctx, link, references, referenced, at)
	}
	var children []event.Row
	if referenced != nil {
		if children, err = a.session.Select(ctx, child.Table, by, referenced, references, target.NoLimit); err != nil {
			return classify(a.db, err)
		}
	}
	for _, reference := range references {
		if _, err := a.session.Update(ctx, child.Table, by, by, []event.Row{reference}, []event.Row{change}); err != nil {
			return classify(a.db, err)
		}
	}
	for i := range children {
		if err := a.cascade(ctx, child, child.Links, children[i:i+1], change, at); err != nil {
			return err
		}
	}
	return nil
}

// passedOn returns the columns by which a change to a link's children reaches their own, if it does.
func passedOn(link plan.Link, deletes bool) (columns []int) {
	changed := func(column int) bool { return slices.Contains(link.ChildColumns, column) }
	reaches := false
	for _, onward := range link.Child.Links {
		columns = append(columns, onward.ParentColumns...)
		reaches = reaches || deletes || slices.ContainsFunc(onward.ParentColumns, changed)
	}
	if !reaches {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(columns)))
}

// cascadePage is the most children that are kept in memory to find their own.
const cascadePage = 20_000

// deleteChildren goes page by page, since one parent may have any number of children.
func (a *applier) deleteChildren(ctx context.Context, link plan.Link, references []event.Row, referenced []int, at event.Position) (err error) {
	child, limit := link.Child, target.NoLimit
	if referenced != nil && mayOverwrite(child) {
		referenced, limit = slices.Compact(slices.Sorted(slices.Values(slices.Concat(referenced, child.Key)))), cascadePage
	}
	for more := true; more; {
		var children []event.Row
		if referenced != nil {
			if children, err = a.session.Select(ctx, child.Table, link.ChildColumns, referenced, references, limit); err != nil {
				return classify(a.db, err)
			}
		}
		by, rows := link.ChildColumns, references
		if more = len(children) == limit; more {
			by, rows = child.Key, children
		}
		deleted, err := a.session.Delete(ctx, child.Table, by, rows)
		if err != nil || len(children) == 0 {
			return classify(a.db, err)
		}
		if deleted == 0 { // keys that are NULL on the target would never end
			limit = target.NoLimit
		}
		if err := a.cascade(ctx, child, child.Links, children, nil, at); err != nil {
			return err
		}
	}
	return nil
}

// referencesTo returns, once each, the child rows' values that point at the parents.
func referencesTo(parent *plan.Table, link plan.Link, parents []event.Row) ([]event.Row, error) {
	var references []event.Row
	seen := map[string]bool{}
	for _, row := range parents {
		has := func(class event.Class) bool {
			return slices.ContainsFunc(link.ParentColumns, func(c int) bool { return row.At(c).Class == class })
		}
		if has(event.Absent) {
			return nil, badData{fmt.Errorf("the source did not log the old values that table %s refers to: set binlog_row_image=FULL, and drop %s on the target to have it copied again",
				link.Child.Source, parent.Name)}
		}
		if reference := childRow(link, row.At); !has(event.Null) && !seen[string(reference)] {
			seen[string(reference)] = true
			references = append(references, reference)
		}
	}
	return references, nil
}

// childRow makes a row of the child that holds only the foreign key, from the parent's columns.
func childRow(link plan.Link, parentValue func(column int) event.Value) (row event.Row) {
	for column := range link.Child.Columns {
		value := event.Value{Class: event.Absent}
		if i := slices.Index(link.ChildColumns, column); i >= 0 {
			value = parentValue(link.ParentColumns[i])
		}
		row = row.Append(value)
	}
	return row
}
