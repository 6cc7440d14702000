package sqlite

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

const autoincrement = " AUTOINCREMENT)"

// readAutoincrement adds the keyword to the primary key's text, if the CREATE statement has it.
func (d *Definition) readAutoincrement(statement string) {
	if len(d.Indexes) > 0 && tokenize(statement).contains(func(t token) bool { return t.is("AUTOINCREMENT") }) {
		d.Indexes[0].Native = WithAutoincrement(d.Indexes[0].Native)
	}
}

// WithAutoincrement makes the PRIMARY KEY constraint of a rowid give out no id twice.
func WithAutoincrement(constraint string) string {
	return strings.TrimSuffix(constraint, ")") + autoincrement
}

// Autoincrements reports whether a table has a counter in sqlite_sequence.
func Autoincrements(t *event.Table) bool {
	return len(t.Indexes) > 0 && t.Indexes[0].Primary && strings.HasSuffix(t.Indexes[0].Native, autoincrement)
}
