package sqlite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// CREATE TRIGGER and DROP TRIGGER each scan sqlite_master, so those of a thousand tables would hold
// the write lock for half a minute. More than a few are therefore written to that table directly.

const triggersPerTable = 6

// installation is a table with the triggers that it is to get.
type installation struct {
	table    *sqlite.Definition
	triggers []trigger
}

// install makes triggers, and fails if that would break the application's writes.
func install(ctx context.Context, conn *sqlite.Conn, tables []installation) error {
	count := len(tables) * triggersPerTable
	direct := count > sqlite.FewTriggers
	for _, t := range tables {
		if err := t.create(ctx, conn, direct); err != nil {
			return err
		}
	}
	if !direct {
		return nil
	}
	return editSchema(ctx, conn, count, func() error {
		for _, t := range tables {
			for _, one := range t.triggers {
				_, err := conn.ExecContext(ctx, "INSERT INTO sqlite_master VALUES ('trigger', ?, ?, 0, ?)", one.name, t.table.Name, one.statement)
				if err != nil {
					return fmt.Errorf("add triggers to table %q: %w", t.table.Name, err)
				}
			}
		}
		return nil
	})
}

// create makes and checks a table's triggers. In a trial they are temporary, and dropped again.
func (t installation) create(ctx context.Context, conn *sqlite.Conn, trial bool) error {
	// This fails where the table needs a function or collation of the application's.
	compiledBefore := compileWrites(conn, t.table) == nil
	var undo string
	for _, one := range t.triggers {
		if trial {
			one.statement = strings.Replace(one.statement, "CREATE", "CREATE TEMP", 1)
			undo += "DROP TRIGGER temp." + quote.Name(one.name) + ";"
		}
		if _, err := conn.ExecContext(ctx, one.statement); err != nil {
			return fmt.Errorf("add triggers to table %q: %w", t.table.Name, err)
		}
	}
	if err := compileWrites(conn, t.table); compiledBefore && sqlite.Code(err) != 0 {
		return connection.Rejected(fmt.Errorf("triggers on table %q would make the application's writes fail, so leave the table out: %w", t.table.Name, err))
	}
	_, err := conn.ExecContext(ctx, undo)
	return err
}

func dropTriggers(ctx context.Context, conn *sqlite.Conn, triggers []object) error {
	if len(triggers) == 0 || len(triggers) <= sqlite.FewTriggers && !conn.LacksTriggers() {
		for _, o := range triggers {
			if err := o.drop(ctx, conn); err != nil {
				return err
			}
		}
		return nil
	}
	rows := make([]int64, len(triggers))
	for i, o := range triggers {
		rows[i] = o.order
	}
	list, _ := json.Marshal(rows) // it holds only numbers
	return editSchema(ctx, conn, len(triggers), func() error {
		_, err := conn.ExecContext(ctx, "DELETE FROM sqlite_master WHERE type = 'trigger' AND rowid IN (SELECT value FROM json_each(?))", string(list))
		return err
	})
}

// editSchema lets edit write to sqlite_master in place of some statements, within the caller's
// transaction. It raises the schema's version as they would have.
func editSchema(ctx context.Context, conn *sqlite.Conn, statements int, edit func() error) error {
	version, err := conn.SchemaVersion(ctx)
	if err != nil {
		return err
	}
	if _, err = conn.ExecContext(ctx, "PRAGMA writable_schema = ON"); err == nil {
		err = edit()
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, fmt.Sprint("PRAGMA schema_version = ", version+int64(statements)))
	}
	if err = errors.Join(err, conn.ForgetSchema(ctx)); err != nil {
		return err
	}
	return conn.SkimSchema(ctx)
}

// compileWrites finds mistakes in triggers, which SQLite looks for only when they are used.
func compileWrites(conn *sqlite.Conn, d *sqlite.Definition) error {
	table := quote.Name(d.Name)
	column := d.Columns[slices.IndexFunc(d.Columns, func(c event.Column) bool { return c.Generated == "" })]
	for _, query := range []string{
		"INSERT INTO " + table + " DEFAULT VALUES",
		"UPDATE " + table + " SET " + quote.Name(column.Name) + " = NULL",
		"DELETE FROM " + table,
	} {
		statement, err := conn.Prepare(query)
		if err != nil {
			return err
		}
		statement.Close()
	}
	return nil
}
