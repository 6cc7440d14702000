package view

import "github.com/sqlsync-io/sqlsync/internal/dialect"

// mentioned lists the columns that a text in the source's SQL uses.
func (s *shape) mentioned(text string) []string { return dialect.Mentioned(s.source, text) }

// rewrite puts the shown names into a text in the source's SQL. It returns "" if the text uses
// values that are not shown.
func (s *shape) rewrite(text string) (shown string, fits bool) {
	return dialect.RenameIn(s.source, text, func(column string) (string, bool) { return s.columnName(column), !s.conceals(column) })
}
