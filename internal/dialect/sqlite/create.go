package sqlite

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// reference is what only the CREATE statement tells of a foreign key.
type reference struct {
	name                 string
	deferrable, deferred bool
}

// readCreate adds what the pragmas do not tell. It returns the foreign keys as they are declared.
func (d *Definition) readCreate(statement string) (references []reference) {
	all := tokenize(statement)
	body := all.index("(")
	options := all[body+1:]
	d.Options = strings.ToUpper(options.String())
	d.WithoutRowID, d.Strict = options.index("WITHOUT") >= 0, options.index("STRICT") >= 0
	for place, clause := range all.at(body).inner.split() {
		column := new(event.Column) // table constraints follow the columns
		if place < len(d.Columns) {
			column, clause = &d.Columns[place], clause[1:]
		}
		for i, t := range clause {
			next := clause.at(i + 1)
			switch {
			case t.is("CHECK"):
				d.Checks = append(d.Checks, event.Check{Name: constraintName(clause, i), Expression: next.inner.String()})
			case t.is("COLLATE"):
				column.Collation, column.Loose = next.text, !SameName(next.name(), "BINARY")
			case t.is("AS") && next.is("("):
				column.Generated = next.inner.String()
			case t.is("ON") && next.is("CONFLICT"):
				d.ResolvesConflicts = true
			case t.is("REFERENCES"):
				start := i
				if clause.at(i - 3).is("FOREIGN") {
					start = i - 3
				}
				references = append(references, reference{name: constraintName(clause, start)})
			case t.is("DEFERRABLE") && !clause.at(i-1).is("NOT") && len(references) > 0:
				last := &references[len(references)-1]
				last.deferrable, last.deferred = true, clause.at(i+2).is("DEFERRED")
			}
		}
	}
	return references
}

func constraintName(clause tokens, start int) string {
	if clause.at(start - 2).is("CONSTRAINT") {
		return clause[start-1].name()
	}
	return ""
}

// defaultExpression returns a default in a form that is valid both after DEFAULT and in a query.
func defaultExpression(declared string) string {
	all := tokenize(declared)
	isNumber := func(t token) bool { return t.text != "" && strings.Contains("0123456789.", t.text[:1]) }
	switch first := all.at(0); {
	case len(all) == 0, len(all) == 1 && first.is("NULL"):
		return ""
	case len(all) == 2 && first.is("-", "+") && isNumber(all[1]):
		return all.String()
	case len(all) > 1:
		return "(" + all.String() + ")"
	case isNumber(first), strings.HasSuffix(first.text, "'"),
		first.is("(", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"):
		return all.String()
	default: // SQLite takes an identifier here as text
		return Quoter{}.Literal(first.name())
	}
}

// readTrigger classifies a CREATE TRIGGER statement, as the catalog keeps it.
func readTrigger(name, statement string) Trigger {
	all := tokenize(statement)
	const timing = 3 // CREATE TRIGGER name
	return Trigger{
		Name:  name,
		After: all.at(timing).is("AFTER"),
		Stops: all.index("FAIL") >= 0 ||
			all.contains(func(t token) bool { return t.inner.at(0).is("IGNORE", "FAIL") }),
	}
}

// ColumnsOf lists, in order, the columns that a statement names as those of a row such as OLD.
func ColumnsOf(row, statement string) (names []string) {
	var visit func(tokens)
	visit = func(all tokens) {
		for i, t := range all {
			if t.is(row) && all.at(i+1).is(".") {
				names = append(names, all.at(i+2).name())
			}
			visit(t.inner)
		}
	}
	visit(tokenize(statement))
	return names
}
