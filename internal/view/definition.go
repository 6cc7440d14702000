package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// leaveOut notes a part of the source's definition that the shown one lacks.
func (s *shape) leaveOut(kind, name string) {
	s.shown.Extras = append(slices.Clip(s.shown.Extras), strings.TrimSpace(kind+" "+name))
}

func (s *shape) fitColumn(c event.Column) (shown event.Column, kept bool, err error) {
	name, masked := c.Name, s.Mask[c.Name] != ""
	generated, fits := s.rewrite(c.Generated)
	switch {
	case s.hides(name):
		return c, false, nil
	case c.Unsent && (masked || !fits): // the stream has no values for it
		s.leaveOut("generated column", name)
		return c, false, nil
	case masked:
		return event.Column{Name: s.columnName(name), Type: maskedType(s.source.Engine), NotNull: c.NotNull}, true, nil
	case !fits && !slices.Contains(s.Columns, name) && slices.ContainsFunc(s.mentioned(c.Generated), s.conceals):
		return c, false, fmt.Errorf("column %q is generated from one that is left out or masked, and would give it away: exclude or mask it too, or name it in columns", name)
	}
	c.Name, c.Generated, c.Virtual = s.columnName(name), generated, c.Virtual && fits
	if s.source.Engine == event.MySQL || s.source.Engine == event.MariaDB { // only their defaults can name columns
		c.Default, _ = s.rewrite(c.Default)
	}
	c.Options, _ = s.rewrite(c.Options)
	return c, true, nil
}

// lacks reports whether a column is not shown at all.
func (s *shape) lacks(column string) bool {
	return s.hides(column) || s.shown.ColumnIndex(s.columnName(column)) < 0
}

func (s *shape) fitIndexes() {
	s.shown.Indexes = nil
	for _, x := range s.source.Indexes {
		if shown, fits := s.fitIndex(x); fits {
			s.shown.Indexes = append(s.shown.Indexes, shown)
		} else {
			s.leaveOut("index", x.Name)
		}
	}
}

func (s *shape) fitIndex(x event.Index) (shown event.Index, fits bool) {
	if x.Columns == nil && x.Primary { // on prefixes, which makes the whole values unique too
		x.Columns, x.Native = s.source.ColumnNames(s.source.Key), ""
	}
	useless := func(column string) bool { return s.lacks(column) || s.Mask[column] == Redact }
	if slices.ContainsFunc(x.Columns, useless) {
		return x, false
	}
	shown = x
	shown.Columns = s.columnNames(x.Columns)
	if shown.Native, fits = s.rewrite(x.Native); fits {
		return shown, !slices.ContainsFunc(s.mentioned(x.Native), s.lacks)
	}
	// An ordinary index serves hashes too, but its own text may suit only the old type. That text
	// alone tells whether its check can be deferred.
	if strings.Contains(x.Native, " DEFERRABLE") {
		shown.Primary, shown.Unique, shown.Constraint = false, false, false
	}
	return shown, len(x.Columns) > 0
}

func (o Options) columnNames(columns []string) (shown []string) {
	for _, column := range columns {
		shown = append(shown, o.columnName(column))
	}
	return shown
}

func (s *shape) fitChecks() {
	s.shown.Checks = nil
	for _, check := range s.source.Checks {
		if expression, fits := s.rewrite(check.Expression); fits && !slices.ContainsFunc(s.mentioned(check.Expression), s.lacks) {
			s.shown.Checks = append(s.shown.Checks, event.Check{Name: check.Name, Expression: expression})
		} else {
			s.leaveOut("check", check.Name)
		}
	}
}

// renameParts gives a renamed table's indexes and constraints names of their own, since on some
// engines they would meet those of a table with the old name.
func (s *shape) renameParts() {
	t := s.shown
	if t.Name == s.source.Name {
		return
	}
	rename := func(name *string) {
		if *name != "" && *name != "PRIMARY" {
			*name = t.Name + "_" + strings.TrimPrefix(*name, s.source.Name+"_")
		}
	}
	t.Indexes, t.Checks = slices.Clone(t.Indexes), slices.Clone(t.Checks)
	for i := range t.Indexes {
		rename(&t.Indexes[i].Name)
	}
	for i := range t.Checks {
		rename(&t.Checks[i].Name)
	}
	for i := range t.ForeignKeys {
		rename(&t.ForeignKeys[i].Name)
	}
}
