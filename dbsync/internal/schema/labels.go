package schema

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

var (
	createEnum = regexp.MustCompile(`(?s)^CREATE TYPE (.+?) AS ENUM \((.*)\)$`)
	enumLabel  = regexp.MustCompile(`E?'(?:[^']|'')*'`)
)

// Labels returns the statements that give PostgreSQL's enum types the labels that they lack. Each
// must commit before its label is used.
func (d Designer) Labels(was, is *event.Table) (statements []Statement) {
	if d.Engine != event.Postgres || is.Engine != event.Postgres {
		return nil
	}
	var enums []string
	for _, c := range is.Columns {
		known := func(old event.Column) bool {
			return old.Type.Base == c.Type.Base && slices.Equal(old.Type.Labels, c.Type.Labels)
		}
		if c.Type.Kind == event.KindEnum && !slices.ContainsFunc(was.Columns, known) && !slices.Contains(enums, c.Type.Base) {
			labels := make([]string, len(c.Type.Labels))
			for i, label := range c.Type.Labels {
				labels[i] = d.Quoter.Literal(label)
			}
			statements, enums = append(statements, addLabels(d.Quoter, c.Type.Base, labels)...), append(enums, c.Type.Base)
		}
	}
	for _, object := range is.Requires { // arrays and composites tell their labels only here
		match := createEnum.FindStringSubmatch(object.Create)
		if match != nil && !slices.Contains(was.Requires, object) && !slices.Contains(enums, match[1]) {
			statements = append(statements, addLabels(d.Quoter, match[1], enumLabel.FindAllString(match[2], -1))...)
		}
	}
	return statements
}

// addLabels works from the last, so that each goes before one that is there.
func addLabels(q dialect.Quoter, enum string, literals []string) (statements []Statement) {
	place := ""
	for _, label := range slices.Backward(literals) {
		statements = append(statements, Statement{
			SQL: fmt.Sprintf("ALTER TYPE %s ADD VALUE IF NOT EXISTS %s%s", enum, label, place),
			If: fmt.Sprintf("SELECT 1 FROM pg_catalog.pg_type t WHERE oid = pg_catalog.to_regtype(%s) AND typtype = 'e' "+
				"AND NOT EXISTS (SELECT FROM pg_catalog.pg_enum WHERE enumtypid = t.oid AND enumlabel = %s)", q.Literal(enum), label),
		})
		place = " BEFORE " + label
	}
	return statements
}
