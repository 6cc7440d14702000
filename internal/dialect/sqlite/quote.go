package sqlite

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// Quoter implements dialect.Quoter.
type Quoter struct{}

// Name quotes an identifier.
func (Quoter) Name(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}

// Table quotes a table's name. SQLite has no schemas.
func (q Quoter) Table(name event.TableName) string { return q.Name(name.Name) }

// Literal quotes text. A NUL would end the statement, so it is spliced in.
func (Quoter) Literal(text string) string {
	literal := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, "\x00") {
		return "(" + strings.ReplaceAll(literal, "\x00", "'||char(0)||'") + ")"
	}
	return literal
}

// All joins one or more conditions with AND, as a balanced tree, since SQLite limits the depth of
// an expression to fewer levels than a table can have columns.
func All(conditions []string) string {
	if len(conditions) <= 16 {
		return strings.Join(conditions, " AND ")
	}
	half := len(conditions) / 2
	return "(" + All(conditions[:half]) + ") AND (" + All(conditions[half:]) + ")"
}

// SelectAll starts a query for columns of a table, which the caller must name t. That keeps the name
// of a missing column from being taken as text.
func SelectAll(columns []event.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = "t." + Quoter{}.Name(column.Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM "
}
