package view

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// alter returns a schema change as it is shown, or fails if following it could show what options hide.
func (l *Lens) alter(e *event.Event) (event.Row, error) {
	v, table, a := l.view, e.Table.TableName, e.Alteration()
	was, name := v.rule(table), a.NewName(table)
	is := v.rule(name)
	if a.Dropped && v.ConcealsByName(table) && v.hasStar() {
		return nil, fmt.Errorf("table %s has options that hide data, and %s, so it may come back under a name that a star matches: "+
			"if it was renamed, give its entry the new name, or else remove that entry; then run sqlsync reload", table, a.Cause)
	}
	if !v.selected.Matches(name) {
		a = event.Alteration{Cause: a.Cause, Dropped: true}
	} else if was != is && !reflect.DeepEqual(was.Options, is.Options) {
		if was.hidesData() {
			return nil, fmt.Errorf("table %s has options that hide data, and was renamed to %s, which has others: "+
				"give its entry the new name; then run sqlsync reload", table, name)
		}
		a = event.Alteration{Cause: a.Cause, Dropped: true} // under the new options it is another table
	}
	if a.Dropped {
		return a.Event(table).After, nil
	}
	if err := was.checkRenames(a); err != nil {
		return nil, fmt.Errorf("table %s %s: %w", table, a.Cause, err)
	}
	var s *shape
	if a.Definition != nil {
		var err error
		if s, err = v.shape(a.Definition); err != nil {
			return nil, err
		}
	}
	return l.showAlteration(was, s, a).Event(table).After, nil
}

// checkRenames fails if a concealed column gets a name that is treated otherwise.
func (r *rule) checkRenames(a event.Alteration) error {
	for name, old := range a.Renamed {
		if old = r.spell(old, a.Definition); r.conceals(old) && (r.hides(old) != r.hides(name) || r.Mask[old] != r.Mask[name]) {
			return renamedError(old, name)
		}
	}
	return nil
}

func (v *View) hasStar() bool {
	return slices.ContainsFunc(v.selected, func(p event.Pattern) bool {
		_, exact := p.Literal()
		return !exact
	})
}

// showAlteration takes the shape of the new definition, if there is one.
func (l *Lens) showAlteration(r *rule, s *shape, a event.Alteration) event.Alteration {
	shown := event.Alteration{Cause: a.Cause, After: a.After, Recopy: a.Recopy, Whole: a.Whole,
		Added: map[string]event.Value{}, Renamed: map[string]string{}}
	for name, old := range a.Renamed {
		switch old = r.spell(old, a.Definition); {
		case r.hides(old) && r.hides(name):
		case r.hides(name) || r.Mask[old] != r.Mask[name]:
			shown.Recopy = true
		default:
			shown.Renamed[r.columnName(name)] = r.columnName(old)
		}
	}
	for _, old := range a.Removed {
		if old = r.spell(old, a.Definition); !r.hides(old) {
			shown.Removed = append(shown.Removed, r.columnName(old))
		}
	}
	if s == nil {
		return shown
	}
	shown.Definition = s.shown
	for name, v := range a.Added {
		if place := s.shown.ColumnIndex(r.columnName(name)); place >= 0 && !r.hides(name) {
			if s.from != nil {
				v = l.masker.append(nil, v, s.from[place]).At(0)
			}
			shown.Added[r.columnName(name)] = v
		}
	}
	if s.test != nil { // other rows pass the filter once a name that it tests means another column
		for _, name := range a.Definition.ColumnNames(s.test.Columns) {
			if old, existed := a.Origin(name); !existed || old != name {
				shown.Recopy = true
			}
		}
	}
	return shown
}

// spell returns a column's old name as the options have it. A statement may have it in another case.
func (r *rule) spell(column string, table *event.Table) string {
	if table == nil || table.Engine != event.Postgres {
		for _, n := range r.named() {
			if strings.EqualFold(n.column, column) {
				return n.column
			}
		}
	}
	return column
}
