package view

import (
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// foreignKeys returns those of a table's keys that still hold between the tables as they are shown.
func (v *View) foreignKeys(table *event.Table) (shown []event.ForeignKey) {
	child := v.rule(table.TableName)
	for _, k := range table.ForeignKeys {
		parent := v.rule(k.Parent)
		// A parent that is not attached may share its name with a table that was renamed.
		mistakable := !v.selected.Matches(k.Parent) && v.NewNames().Matches(k.Parent)
		if mistakable || v.breach(table, k) != "" || child.filter != nil && !unlogged(table, k) {
			continue
		}
		k.Columns, k.Parent, k.ParentColumns = child.columnNames(k.Columns), parent.name(k.Parent), parent.columnNames(k.ParentColumns)
		k.ActionsOnly = child.filter != nil
		shown = append(shown, k)
	}
	return shown
}

// breach says why shown rows might not find their parents by a key, or returns "".
func (v *View) breach(table *event.Table, k event.ForeignKey) string {
	child, parent := v.rule(table.TableName), v.rule(k.Parent)
	if parent.filter != nil {
		return fmt.Sprintf("table %s has a filter", k.Parent)
	}
	for i, name := range k.Columns {
		var column event.Column
		if place := table.ColumnIndex(name); place >= 0 {
			column = table.Columns[place]
		}
		if i >= len(k.ParentColumns) {
			return "its columns are not known"
		}
		referenced := k.ParentColumns[i]
		if !child.conceals(name) && !parent.conceals(referenced) {
			continue
		}
		// Values that are equal to the source must be equal as bytes, to have equal hashes.
		exact := !column.Loose && slices.Contains([]event.Kind{event.KindInt, event.KindText, event.KindBytes, event.KindUUID}, column.Type.Kind)
		if child.Mask[name] != Hash || parent.Mask[referenced] != Hash || !exact {
			return fmt.Sprintf("column %q, or %q of table %s, is left out or masked", name, referenced, k.Parent)
		}
	}
	return ""
}

// unlogged reports whether the key has actions that the source's log leaves out.
func unlogged(table *event.Table, k event.ForeignKey) bool {
	return (table.Engine == event.MySQL || table.Engine == event.MariaDB) && (k.OnDelete != "" || k.OnUpdate != "")
}

// CheckCascades refuses a whole definition whose unlogged foreign-key actions could not be
// repeated from what is shown.
func (v *View) CheckCascades(table *event.Table) error {
	if v == nil {
		return nil
	}
	s, err := v.shape(table)
	if err != nil {
		return err
	}
	for _, k := range table.ForeignKeys {
		if !unlogged(table, k) {
			continue
		}
		cause := v.breach(table, k)
		if s.test != nil && (k.OnUpdate != "" || k.OnDelete != event.Cascade) {
			for _, column := range table.ColumnNames(s.test.Columns) {
				if slices.Contains(k.Columns, column) {
					cause = fmt.Sprintf("the filter tests column %q, which it changes", column)
				}
			}
		}
		if cause != "" {
			return fmt.Errorf("table %s: InnoDB does not log what foreign key %q does to its rows, and that cannot be repeated, since %s: "+
				"remove that option, or detach the table", table, k.Name, cause)
		}
	}
	return nil
}
