package view

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view/where"
)

// shape is how one definition of a source table is shown. It never changes.
type shape struct {
	*rule
	source, shown *event.Table
	test          *where.Test
	// from holds the origin of each shown column. It is nil if rows stay as they are.
	from []origin
}

type origin struct {
	place int
	mask  Mask
	// padded is set if spaces at the end of a value mean nothing.
	padded bool
}

func (o Options) hides(column string) bool {
	return slices.Contains(o.Exclude, column) || len(o.Columns) > 0 && !slices.Contains(o.Columns, column)
}

// conceals reports whether the column's values are not shown as they are.
func (o Options) conceals(column string) bool { return o.hides(column) || o.Mask[column] != "" }

func (o Options) columnName(column string) string { return cmp.Or(o.RenameColumns[column], column) }

// newShape is called with the lock held.
func (v *View) newShape(source *event.Table) (s *shape, err error) {
	shown := *source
	s = &shape{rule: v.rule(source.TableName), source: source, shown: &shown}
	shown.TableName = s.name(source.TableName)
	if len(source.Columns) == 0 { // as in a schema change
		return s, nil
	}
	if s.filter != nil {
		if s.test, err = s.filter.Bind(source); err != nil {
			return nil, fmt.Errorf("where: %w", err)
		}
	}
	for _, n := range s.named() {
		if source.ColumnIndex(n.column) < 0 && !slices.Contains(v.unsent[source.TableName], n.column) {
			return nil, fmt.Errorf("%s: there is no column %q: if it was renamed or dropped, or is misspelled, change the option to match", n.option, n.column)
		}
	}
	if s.reshapes() {
		if err := s.chooseColumns(); err != nil {
			return nil, err
		}
		s.fitIndexes()
		s.fitChecks()
	}
	shown.ForeignKeys = v.foreignKeys(source)
	s.renameParts()
	return s, nil
}

func (s *shape) chooseColumns() error {
	s.shown.Columns, s.shown.Key = nil, nil
	originals := map[string]string{}
	for place, c := range s.source.Columns {
		shown, kept, err := s.fitColumn(c)
		if err != nil {
			return err
		}
		if !kept {
			continue
		}
		if other, taken := originals[shown.Name]; taken {
			return sameColumnName(other, c.Name, shown.Name)
		}
		originals[shown.Name] = c.Name
		s.shown.Columns = append(s.shown.Columns, shown)
		s.from = append(s.from, origin{place, s.Mask[c.Name], c.Type.Kind == event.KindText && c.Type.Fixed})
	}
	for _, column := range s.source.ColumnNames(s.source.Key) {
		place := s.shown.ColumnIndex(s.columnName(column))
		if s.hides(column) || s.Mask[column] == Redact || place < 0 {
			return fmt.Errorf("column %q is part of the key, by which rows are told apart: keep it, or hide it with mask: {%s: %s}", column, column, Hash)
		}
		s.shown.Key = append(s.shown.Key, place)
	}
	if len(s.from) == 0 {
		return errors.New("no column is left: keep one, or detach the table")
	}
	if len(s.from) == len(s.source.Columns) && len(s.Mask) == 0 {
		s.from = nil
	}
	return nil
}
