package sqlite

import (
	"context"
	"database/sql"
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
	// onConflict overrides the table's ON CONFLICT clauses, which would swallow errors. It is
	// empty where there are none, since it also overrides those within the table's triggers.
	onConflict string
	all        []int
	statements map[string]*sql.Stmt
	values     []event.Value
	args       []any
}

func newTableWriter(conn *sqlite.Conn, t *target.Table, definition *sqlite.Definition) *tableWriter {
	w := &tableWriter{conn: conn, table: t, definition: definition, name: "main." + quote.Table(t.Name), statements: map[string]*sql.Stmt{}}
	if definition.ResolvesConflicts {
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

func (w *tableWriter) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement := w.statements[query]; statement != nil {
		return statement, nil
	}
	if len(w.statements) >= cachedStatements {
		if err := w.closeStatements(); err != nil {
			return nil, err
		}
	}
	statement, err := w.conn.PrepareContext(ctx, query)
	if err == nil {
		w.statements[query] = statement
	}
	return statement, err
}

func (w *tableWriter) closeStatements() (err error) {
	for _, statement := range w.statements {
		err = errors.Join(err, statement.Close())
	}
	clear(w.statements)
	return err
}

// bind adds columns of a row to the next statement's arguments.
func (w *tableWriter) bind(row event.Row, places []int) error {
	w.values = row.Values(w.values)
	for _, place := range places {
		arg, err := sqlite.Bind(w.values[place])
		if err != nil {
			return fmt.Errorf("column %q: %w", w.table.Columns[place].Name, err)
		}
		w.args = append(w.args, arg)
	}
	return nil
}

// run executes a statement a number of times, each with the arguments that bind adds, and
// returns the number of rows that it changed.
func (w *tableWriter) run(ctx context.Context, query string, times int, bind func(i int) error) (int, error) {
	if times == 0 {
		return 0, nil
	}
	statement, err := w.prepare(ctx, query)
	if err != nil {
		return 0, err
	}
	// The driver starts a goroutine for each call that can be cancelled.
	brief, total := context.WithoutCancel(ctx), 0
	for i := range times {
		w.args = w.args[:0]
		if err := errors.Join(ctx.Err(), bind(i)); err != nil {
			return total, err
		}
		result, err := statement.ExecContext(brief, w.args...)
		if err != nil {
			return total, err
		}
		changed, err := result.RowsAffected()
		if err != nil {
			return total, err
		}
		total += int(changed)
	}
	return total, nil
}

// runGrouped executes query(n) for groups of n rows, and query(1) for the rows that are left.
func (w *tableWriter) runGrouped(ctx context.Context, query func(n int) string, places []int, rows []event.Row) (total int, err error) {
	for _, size := range []int{max(1, min(groupRows, groupValues/len(places))), 1} {
		groups := len(rows) / size
		if groups == 0 {
			continue
		}
		changed, err := w.run(ctx, query(size), groups, func(group int) error {
			for _, row := range rows[group*size:][:size] {
				if err := w.bind(row, places); err != nil {
					return err
				}
			}
			return nil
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
