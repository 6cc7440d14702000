package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// The triggers run inside the application's statements, under its version of SQLite and its OR
// clause. So they use only old syntax, and nothing in them can break a constraint. Each column
// that could be dropped is named where a stand-in can take its place: see standin.go.

// stored is the alias of the captured table, whose own name could be NEW or OLD.
const stored = "sqlsync_row"

type trigger struct{ name, statement string }

type triggerWriter struct {
	*sqlite.Definition
	changes   string
	id        int64
	locator   []string
	values    []string // the locator, then the columns
	from      string
	droppable map[string]bool
}

// triggersFor returns the six triggers that capture a table under a layout's id.
func triggersFor(n names, id int64, d *sqlite.Definition) []trigger {
	w := triggerWriter{Definition: d, changes: n.changes, id: id, locator: d.Locator(), from: quote.Name(d.Name) + " AS " + stored}
	w.values = slices.Clone(w.locator)
	for _, column := range d.Columns {
		w.values = append(w.values, quote.Name(column.Name))
	}
	w.droppable = droppableColumns(d)
	traits, sameTraits := w.insertTraits()
	telling := w.values[:min(width, len(w.values))]
	sameOld := make([]string, len(telling))
	for i, name := range telling {
		sameOld[i] = fmt.Sprintf("v%d IS +OLD.%s", i, name)
	}
	find := func(intent op, same []string, row string, names []string) string {
		return withStandIns(fmt.Sprintf("(SELECT seq FROM %s WHERE op = %d AND tbl = %d AND link IS NULL AND %s ORDER BY seq DESC LIMIT 1)",
			w.changes, intent, w.id, sqlite.All(same)), w.standIns(names, goneLiteral), row)
	}

	var triggers []trigger
	add := func(timing, verb string, body ...[]string) {
		name := fmt.Sprintf("%s%d_%s", n.prefix, id, strings.ToLower(timing+"_"+verb))
		triggers = append(triggers, trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s BEGIN\n%s;\nEND",
			quote.Name(name), timing, verb, quote.Name(d.Name), strings.Join(slices.Concat(body...), ";\n"))})
	}
	add("BEFORE", "INSERT", w.log(opWillInsert, "NULL", "NEW", traits), w.logRivals(""))
	add("BEFORE", "UPDATE", w.loadNew(), w.log(opWillUpdate, "NULL", "OLD", w.values), w.logRivals(" AND NOT ("+w.isAt(of("OLD", w.locator))+")"))
	add("BEFORE", "DELETE", w.log(opWillDelete, "NULL", "OLD", w.values))
	add("AFTER", "INSERT", w.logOutcome(opWillInsert, find(opWillInsert, sameTraits, "NEW", traits)))
	add("AFTER", "UPDATE", w.logOutcome(opWillUpdate, find(opWillUpdate, sameOld, "OLD", telling)))
	add("AFTER", "DELETE", w.logOutcome(opWillDelete, find(opWillDelete, sameOld, "OLD", telling)))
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

// log writes an entry with values of the old or the new row.
func (w *triggerWriter) log(kind op, link, row string, names []string) []string {
	return w.insert(kind, link, names, func(head string, names []string) string {
		standIns := w.standIns(names, goneLiteral)
		if len(standIns) == 0 {
			return "VALUES (" + strings.Join(append([]string{head}, of(row, names)...), ", ") + ")"
		}
		return fmt.Sprintf("SELECT %s, (SELECT %s) FROM (SELECT %s) AS %s", head, strings.Join(of(row, names), "), (SELECT "), strings.Join(standIns, ", "), row)
	})
}

// logStored writes an entry of the one stored row that meets a condition on some columns, if any.
func (w *triggerWriter) logStored(kind op, condition string, uses []string) []string {
	var found, at []string
	for i, name := range w.locator {
		lookUp := fmt.Sprintf("(SELECT %s.%s FROM %s WHERE %s LIMIT 1)", stored, name, w.from, condition)
		at = append(at, fmt.Sprint(stored, "_", i))
		found = append(found, withStandIns(lookUp, w.standIns(uses, "NULL"), stored, "NEW")+" AS "+at[i])
	}
	return w.insert(kind, "NULL", w.values, func(head string, names []string) string {
		list := []string{head}
		for _, name := range names {
			if i := slices.Index(w.locator, name); i >= 0 {
				list = append(list, at[i])
			} else {
				list = append(list, fmt.Sprintf("(SELECT %s.%s FROM %s WHERE %s)", stored, name, w.from, w.isAt(at)))
			}
		}
		return fmt.Sprintf("SELECT %s FROM (SELECT %s) AS %s WHERE %s IS NOT NULL",
			strings.Join(list, ", "), strings.Join(slices.Concat(found, w.standIns(names, goneLiteral)), ", "), stored, at[0])
	})
}

// insert spreads an entry over as many rows of the change table as its values need.
func (w *triggerWriter) insert(kind op, link string, names []string, rows func(head string, names []string) string) (statements []string) {
	for start := 0; start == 0 || start < len(names); start += width {
		part := names[start:min(start+width, len(names))]
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (op, at, tbl, link%s) %s",
			w.changes, valueColumns(len(part)), rows(fmt.Sprintf("%d, %s, %d, %s", kind, now, w.id, link), part)))
		kind, link = opMore, "NULL"
	}
	return statements
}

// insertTraits returns what an insert's intent holds, and the conditions by which its outcome
// tells it from the intents of ignored inserts. Before the insert, a rowid that is still to be
// chosen reads -1, and a NULL may yet become a default.
func (w *triggerWriter) insertTraits() (traits, same []string) {
	if !w.WithoutRowID {
		traits, same = slices.Clone(w.locator), []string{"(v0 = -1 OR v0 = NEW." + w.locator[0] + ")"}
	}
	for place, column := range w.Columns {
		if w.inUniqueIndex(place) && column.Generated == "" && !column.Counter && len(traits) < width {
			name := quote.Name(column.Name)
			traits, same = append(traits, name), append(same, fmt.Sprintf("(v%d IS NULL OR v%[1]d = +NEW.%s)", len(traits), name))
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
			names := w.values[len(w.locator):][:min(33, len(w.Columns))]
			return []string{"SELECT " + withStandIns("(SELECT coalesce(NULL, "+strings.Join(of("NEW", names), ", ")+"))", w.standIns(names, "NULL"), "NEW")}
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
	if !w.WithoutRowID {
		statements = w.logStored(opRival, w.isAt(of("NEW", w.locator))+notItself, nil)
	}
	for _, unique := range w.Uniques {
		var uses []string
		for _, name := range w.ColumnNames(unique.Uses) {
			uses = append(uses, quote.Name(name))
		}
		statements = append(statements, w.logStored(opRival, w.clashes(unique)+notItself, uses)...)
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
func (w *triggerWriter) logOutcome(intent op, find string) []string {
	found := fmt.Sprintf("(SELECT link FROM %s WHERE seq = last_insert_rowid())", w.changes)
	if intent == opWillDelete {
		return append(w.log(opOutcome, find, "", nil), fmt.Sprintf("UPDATE %s SET link = last_insert_rowid() WHERE seq = %s", w.changes, found))
	}

	outcome := w.log(opOutcome, find, "NEW", w.values)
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
	fate := fmt.Sprintf("(SELECT CASE WHEN %s THEN %d ELSE %d END FROM %s WHERE %s)", sqlite.All(unchanged), fateIntact, fateChanged, w.from, isNew)
	join := fmt.Sprintf("UPDATE %s SET link = last_insert_rowid(), fate = CASE WHEN seq + %d < last_insert_rowid() THEN %s END WHERE seq = %s",
		w.changes, intentRows, withStandIns(fate, w.standIns(w.values, "NULL"), stored, "NEW"), found)
	judge := fmt.Sprintf("UPDATE %s SET link = last_insert_rowid() WHERE op = %d AND seq > %s"+
		" AND seq < (SELECT seq FROM %[1]s WHERE seq > %[3]s AND op <> %[2]d AND op <> %[4]d ORDER BY seq LIMIT 1)"+
		" AND NOT EXISTS (SELECT 1 FROM %[5]s WHERE %[6]s AND NOT (%[7]s))",
		w.changes, opRival, found, opMore, w.from, w.isAt(rival), isNew)
	return slices.Insert(outcome, 1, join, judge)
}
