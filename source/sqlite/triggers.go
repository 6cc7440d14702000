package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// The triggers run inside the application's statements, under its version of SQLite and its OR
// clause. So they use only old syntax, and nothing in them can break a constraint.

// stored is the alias of the captured table, whose own name could be NEW or OLD.
const stored = "sqlsync_row"

type trigger struct{ name, statement string }

type triggerWriter struct {
	*sqlite.Definition
	changes string
	id      int64
	locator []string
	values  []string // the locator, then the columns
	from    string
}

// triggersFor returns the six triggers that capture a table under a layout's id.
func triggersFor(n names, id int64, d *sqlite.Definition) []trigger {
	w := triggerWriter{Definition: d, changes: n.changes, id: id, locator: d.Locator(), from: quote.Name(d.Name) + " AS " + stored}
	w.values = slices.Clone(w.locator)
	for _, column := range d.Columns {
		w.values = append(w.values, quote.Name(column.Name))
	}
	oldRow, newRow := of("OLD", w.values), of("NEW", w.values)
	traits, sameTraits := w.insertTraits()
	sameOld := make([]string, min(width, len(oldRow)))
	for i := range sameOld {
		sameOld[i] = fmt.Sprintf("v%d IS +%s", i, oldRow[i])
	}

	var triggers []trigger
	add := func(timing, verb string, body ...[]string) {
		name := fmt.Sprintf("%s%d_%s", n.prefix, id, strings.ToLower(timing+"_"+verb))
		triggers = append(triggers, trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s BEGIN\n%s;\nEND",
			quote.Name(name), timing, verb, quote.Name(d.Name), strings.Join(slices.Concat(body...), ";\n"))})
	}
	add("BEFORE", "INSERT", w.log(opWillInsert, "NULL", traits, ""), w.logRivals(""))
	add("BEFORE", "UPDATE", w.loadNew(), w.log(opWillUpdate, "NULL", oldRow, ""), w.logRivals(" AND NOT ("+w.isAt(of("OLD", w.locator))+")"))
	add("BEFORE", "DELETE", w.log(opWillDelete, "NULL", oldRow, ""))
	add("AFTER", "INSERT", w.logOutcome(opWillInsert, sameTraits, newRow))
	add("AFTER", "UPDATE", w.logOutcome(opWillUpdate, sameOld, newRow))
	add("AFTER", "DELETE", w.logOutcome(opWillDelete, sameOld, nil))
	return triggers
}

// of qualifies quoted names.
func of(row string, names []string) []string {
	qualified := make([]string, len(names))
	for i, name := range names {
		qualified[i] = row + "." + name
	}
	return qualified
}

// log writes an entry: with a condition, of the one stored row that meets it, if any.
func (w *triggerWriter) log(kind op, link string, values []string, condition string) (statements []string) {
	for start := 0; start == 0 || start < len(values); start += width {
		part := values[start:min(start+width, len(values))]
		list := strings.Join(append([]string{fmt.Sprintf("%d, %s, %d, %s", kind, now, w.id, link)}, part...), ", ")
		rows := "VALUES (" + list + ")"
		if condition != "" {
			rows = "SELECT " + list + " FROM " + w.from + " WHERE " + condition + " LIMIT 1"
		}
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (op, at, tbl, link%s) %s", w.changes, valueColumns(len(part)), rows))
		kind, link = opMore, "NULL"
	}
	return statements
}

// insertTraits returns what an insert's intent holds, and the conditions by which its outcome
// tells it from the intents of ignored inserts. Before the insert, a rowid that is still to be
// chosen reads -1, and a NULL may yet become a default.
func (w *triggerWriter) insertTraits() (traits, same []string) {
	if !w.WithoutRowID {
		traits, same = of("NEW", w.locator), []string{"(v0 = -1 OR v0 = NEW." + w.locator[0] + ")"}
	}
	for place, column := range w.Columns {
		if w.inUniqueIndex(place) && column.Generated == "" && !column.Counter && len(traits) < width {
			value := "NEW." + quote.Name(column.Name)
			traits, same = append(traits, value), append(same, fmt.Sprintf("(v%d IS NULL OR v%[1]d = +%s)", len(traits), value))
		}
	}
	return traits, same
}

func (w *triggerWriter) inUniqueIndex(place int) bool {
	return slices.ContainsFunc(w.Uniques, func(u sqlite.Unique) bool { return slices.Contains(u.Uses, place) })
}

// loadNew makes generated columns right in a BEFORE UPDATE trigger. SQLite computes them from just
// those unchanged columns that a trigger mentions, or from all if it mentions one past the 32nd.
func (w *triggerWriter) loadNew() []string {
	for place, column := range w.Columns {
		if column.Generated != "" && w.inUniqueIndex(place) {
			return []string{"SELECT " + strings.Join(of("NEW", w.values[len(w.locator):][:min(33, len(w.Columns))]), ", ")}
		}
	}
	return nil
}

// isAt is the condition that the stored row has the given locator.
func (w *triggerWriter) isAt(locator []string) string {
	conditions := of(stored, w.locator)
	for i := range conditions {
		if w.WithoutRowID {
			conditions[i] += " COLLATE " + quote.Name(w.Uniques[0].Terms[i].Collation)
		}
		conditions[i] += " = +" + locator[i]
	}
	return sqlite.All(conditions)
}

// logRivals writes, for the rowid and each unique index, the row that is in the new row's way.
// It may name a row that is not: the outcome tells which were displaced.
func (w *triggerWriter) logRivals(notItself string) (statements []string) {
	var conditions []string
	if !w.WithoutRowID {
		conditions = append(conditions, w.isAt(of("NEW", w.locator)))
	}
	for _, unique := range w.Uniques {
		conditions = append(conditions, w.clashes(unique))
	}
	for _, condition := range conditions {
		statements = append(statements, w.log(opRival, "NULL", of(stored, w.values), condition+notItself)...)
	}
	return statements
}

// clashes is a condition that the index itself can answer.
func (w *triggerWriter) clashes(unique sqlite.Unique) string {
	var conditions, newColumns []string
	var where string
	if unique.Where != "" {
		// An expression may fail on the rows that the index leaves out.
		conditions, where = append(conditions, "("+unique.Where+")"), " WHERE "+unique.Where
	}
	for _, place := range unique.Uses {
		newColumns = append(newColumns, w.newValue(place)+" AS "+quote.Name(w.Columns[place].Name))
	}
	if len(newColumns) == 0 {
		newColumns = []string{"NULL"}
	}
	for _, term := range unique.Terms {
		has := "(" + term.Expression + ")"
		wants := fmt.Sprintf("(SELECT %s FROM (SELECT %s)%s)", term.Expression, strings.Join(newColumns, ", "), where)
		if term.Column >= 0 {
			has, wants = stored+"."+quote.Name(w.Columns[term.Column].Name), "+"+w.newValue(term.Column)
		}
		conditions = append(conditions, has+" COLLATE "+quote.Name(term.Collation)+" = "+wants)
	}
	return sqlite.All(conditions)
}

// newValue allows for REPLACE, which puts the default in place of a forbidden NULL.
func (w *triggerWriter) newValue(place int) string {
	column := w.Columns[place]
	value := "NEW." + quote.Name(column.Name)
	if column.NotNull && column.Default != "" {
		return "ifnull(" + value + ", " + column.Default + ")"
	}
	return value
}

// logOutcome writes the outcome, joins it to the newest open intent that fits, and marks the
// rivals that are gone. Within a trigger, last_insert_rowid() is the trigger's own.
func (w *triggerWriter) logOutcome(intent op, same, newRow []string) []string {
	find := fmt.Sprintf("(SELECT seq FROM %s WHERE op = %d AND tbl = %d AND link IS NULL AND %s ORDER BY seq DESC LIMIT 1)",
		w.changes, intent, w.id, sqlite.All(same))
	outcome := w.log(opOutcome, find, newRow, "")
	found := fmt.Sprintf("(SELECT link FROM %s WHERE seq = last_insert_rowid())", w.changes)
	if newRow == nil {
		return append(outcome, fmt.Sprintf("UPDATE %s SET link = last_insert_rowid() WHERE seq = %s", w.changes, found))
	}

	isNew := w.isAt(of("NEW", w.locator))
	var unchanged, rival []string
	for _, name := range w.values[len(w.locator):] {
		unchanged = append(unchanged, fmt.Sprintf("%s.%s COLLATE BINARY IS +NEW.%[2]s", stored, name))
	}
	for i := range w.locator {
		rival = append(rival, fmt.Sprintf("%s.v%d", w.changes, i))
	}
	intentRows := 1
	if intent == opWillUpdate {
		intentRows = len(outcome)
	}
	join := fmt.Sprintf("UPDATE %s SET link = last_insert_rowid(), fate = CASE WHEN seq + %d < last_insert_rowid()"+
		" THEN (SELECT CASE WHEN %s THEN %d ELSE %d END FROM %s WHERE %s) END WHERE seq = %s",
		w.changes, intentRows, sqlite.All(unchanged), fateIntact, fateChanged, w.from, isNew, found)
	judge := fmt.Sprintf("UPDATE %s SET link = last_insert_rowid() WHERE op = %d AND seq > %s"+
		" AND seq < (SELECT seq FROM %[1]s WHERE seq > %[3]s AND op <> %[2]d AND op <> %[4]d ORDER BY seq LIMIT 1)"+
		" AND NOT EXISTS (SELECT 1 FROM %[5]s WHERE %[6]s AND NOT (%[7]s))",
		w.changes, opRival, found, opMore, w.from, w.isAt(rival), isNew)
	return slices.Insert(outcome, 1, join, judge)
}
