package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

const (
	// A statement for several rows takes at most groupRows, and groupValues values. Larger ones
	// are no faster, and this is far below SQLite's limit on variables.
	groupRows   = 64
	groupValues = 2000
	// cachedStatements bounds a table's statements, of which there is one per set of columns.
	cachedStatements = 64
)

// tableWriter builds, caches and runs the statements for one table.
type tableWriter struct {
	conn       *sqlite.Conn
	table      *target.Table
	definition *sqlite.Definition
	name       string // quoted, and apart from any temporary table
	// onConflict overrides the table's ON CONFLICT clauses, which would swallow errors. It also
	// overrides those within the table's triggers, so a table with triggers gets it only if need be.
	onConflict string
	all        []int
	statements map[string]*sqlite.Statement
	values     []event.Value
	// args holds the arguments of the next run, and places the column of each.
	args   []event.Value
	places []int
}

func newTableWriter(conn *sqlite.Conn, t *target.Table, definition *sqlite.Definition) *tableWriter {
	w := &tableWriter{conn: conn, table: t, definition: definition, name: "main." + quote.Table(t.Name), statements: map[string]*sqlite.Statement{}}
	if len(definition.Triggers) == 0 {
		// ABORT would journal each page for each statement. The caller rolls back further in any case.
		w.onConflict = " OR FAIL"
	} else if definition.ResolvesConflicts {
		w.onConflict = " OR ABORT"
	}
	for place := range t.Columns {
		w.all = append(w.all, place)
	}
	return w
}

// each formats the quoted name of each column.
func (w *tableWriter) each(format string, places []int) []string {
	texts := make([]string, len(places))
	for i, place := range places {
		texts[i] = fmt.Sprintf(format, quote.Name(w.table.Columns[place].Name))
	}
	return texts
}

func (w *tableWriter) list(format string, places []int) string {
	return strings.Join(w.each(format, places), ", ")
}

// where matches a row by columns. Their table is named because SQLite would take the quoted name
// of a missing column as text, and match nothing.
func (w *tableWriter) where(by []int) string {
	return " WHERE " + sqlite.All(w.each(w.qualified()+" = ?", by))
}

// qualified is the format of a column's name after that of its table.
func (w *tableWriter) qualified() string {
	return strings.ReplaceAll(quote.Table(w.table.Name), "%", "%%") + ".%s"
}

func repeat(text string, count int) string {
	return strings.Join(slices.Repeat([]string{text}, count), ", ")
}

func (w *tableWriter) prepare(query string) (*sqlite.Statement, error) {
	if statement := w.statements[query]; statement != nil {
		return statement, nil
	}
	if len(w.statements) >= cachedStatements {
		w.closeStatements()
	}
	statement, err := w.conn.Prepare(query)
	if err == nil {
		w.statements[query] = statement
	}
	return statement, err
}

func (w *tableWriter) closeStatements() {
	for _, statement := range w.statements {
		statement.Close()
	}
	clear(w.statements)
}

// bind adds columns of a row to the arguments of the next run.
func (w *tableWriter) bind(row event.Row, places []int) {
	w.values, w.places = row.Values(w.values), append(w.places, places...)
	for _, place := range places {
		w.args = append(w.args, w.values[place])
	}
}

func (w *tableWriter) unbind() { w.args, w.places = w.args[:0], w.places[:0] }

// explain names the column of an argument that SQLite cannot hold.
func (w *tableWriter) explain(err error) error {
	if bad, is := errors.AsType[*sqlite.ValueError](err); is {
		return fmt.Errorf("column %q: %w", w.table.Columns[w.places[bad.Place]].Name, err)
	}
	return err
}

// run executes a statement a number of times, each with the arguments that bind adds, and
// returns the number of rows that it changed.
func (w *tableWriter) run(ctx context.Context, query string, times int, bind func(i int)) (total int, err error) {
	if times == 0 {
		return 0, nil
	}
	statement, err := w.prepare(query)
	if err != nil {
		return 0, err
	}
	defer w.forgetRows()
	for i := range times {
		if err := ctx.Err(); err != nil {
			return total, err
		}
		w.unbind()
		bind(i)
		changed, err := statement.Exec(w.args...)
		if err != nil {
			return total, w.explain(err)
		}
		total += changed
	}
	return total, nil
}

// forgetRows keeps the writers of many tables from each holding on to a batch.
func (w *tableWriter) forgetRows() { w.args, w.places, w.values = nil, nil, nil }

// runGrouped executes query(n) for groups of n rows, and query(1) for the rows that are left.
func (w *tableWriter) runGrouped(ctx context.Context, query func(n int) string, places []int, rows []event.Row) (total int, err error) {
	for _, size := range []int{max(1, min(groupRows, groupValues/len(places))), 1} {
		groups := len(rows) / size
		if groups == 0 {
			continue
		}
		changed, err := w.run(ctx, query(size), groups, func(group int) {
			for _, row := range rows[group*size:][:size] {
				w.bind(row, places)
			}
		})
		if err != nil {
			return total, err
		}
		total, rows = total+changed, rows[groups*size:]
	}
	return total, nil
}

func (w *tableWriter) insert(ctx context.Context, into string, rows []event.Row) error {
	_, err := w.runGrouped(ctx, func(n int) string {
		return into + " VALUES " + repeat("("+repeat("?", len(w.all))+")", n)
	}, w.all, rows)
	return err
}

func (w *tableWriter) insertInto() string {
	return "INSERT" + w.onConflict + " INTO " + w.name + " (" + w.list("%s", w.all) + ")"
}

func (w *tableWriter) updateSet(set []int) string {
	return "UPDATE" + w.onConflict + " " + w.name + " SET " + w.list("%s = ?", set)
}
