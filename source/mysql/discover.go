package mysql

import (
	"cmp"
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// vet fails if the tables must be refused.
func (s *stream) vet(tables ...description) error {
	var r refusal
	for _, d := range tables {
		s.connector.checkTables([]*event.Table{d.Table}, s.settings, &r)
	}
	return r.result()
}

// admit starts capturing new tables, unless they must be refused.
func (s *stream) admit(tables []description, since event.Position) error {
	if err := s.vet(tables...); err != nil || len(tables) == 0 {
		return err
	}
	return s.captured.add(tables, since)
}

// admitStrangers starts capturing the selected tables that the log has not told of, such as those
// that the user could not see before. Any goroutine may call it.
func (s *stream) admitStrangers(ctx context.Context, conn *mysql.Conn, scheme cursor.Scheme, since event.Position) error {
	names, err := s.connector.selection.candidates(ctx, conn)
	if err != nil {
		return err
	}
	names = s.captured.strangers(slices.DeleteFunc(names, func(name event.TableName) bool { return !s.connector.selection.matches(name) }))
	if len(names) == 0 {
		return nil
	}
	tables, err := dated(ctx, conn, scheme, func() ([]*event.Table, error) { return mysql.Describe(ctx, conn, names) })
	if err != nil {
		return err
	}
	return s.admit(tables, since)
}

// dated notes between which positions of the log the catalog is read.
func dated(ctx context.Context, conn *mysql.Conn, scheme cursor.Scheme, read func() ([]*event.Table, error)) ([]description, error) {
	from, err := logEnd(ctx, conn, scheme)
	if err != nil {
		return nil, err
	}
	tables, err := read()
	if err != nil {
		return nil, err
	}
	end, err := logEnd(ctx, conn, scheme)
	if err != nil {
		return nil, err
	}
	return descriptions(tables, from.Position(), end.Position()), nil
}

func descriptions(tables []*event.Table, from, asOf event.Position) []description {
	all := make([]description, len(tables))
	for i, table := range tables {
		all[i] = description{table, from, asOf}
	}
	return all
}

// discover makes sure that a selected table which turns up in the log is captured. It returns
// false for a sequence, and for a table that the user may not see.
func (s *stream) discover(ctx context.Context, name event.TableName) (description, bool, error) {
	if d, known := s.captured.get(name); known || s.maps.foreign[name] {
		return d, known, nil
	}
	d, err := s.describe(ctx, name)
	if err != nil {
		return d, false, err
	}
	if d.Table == nil {
		s.maps.markForeign(name)
		return d, false, nil
	}
	if d.Columns == nil {
		s.unreported.open(name, s.delivery.before, d.asOf)
	}
	return d, true, s.admit([]description{d}, s.delivery.before)
}

// describe reads today's definition. Its Table is nil if the name is not that of a readable table.
func (s *stream) describe(ctx context.Context, name event.TableName) (description, error) {
	return connected(ctx, s.connector, func(conn *mysql.Conn) (description, error) {
		found, err := dated(ctx, conn, s.cursor.Scheme, func() ([]*event.Table, error) {
			table, err := s.readTable(ctx, conn, name)
			return []*event.Table{table}, err
		})
		if err != nil {
			return description{}, err
		}
		return found[0], nil
	})
}

func (s *stream) readTable(ctx context.Context, conn *mysql.Conn, name event.TableName) (*event.Table, error) {
	// The transaction keeps the table as it is, and waits for a statement that is logged but not done.
	if _, err := conn.ExecContext(ctx, "START TRANSACTION"); err != nil {
		return nil, err
	}
	var tables []*event.Table
	var foreign bool
	_, err := touch(ctx, conn, name)
	if isDenied(err) {
		return nil, nil
	} else if err == nil {
		tables, err = mysql.Describe(ctx, conn, []event.TableName{name})
	}
	if err == nil && len(tables) == 0 {
		err = conn.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.TABLES
			WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND TABLE_TYPE = 'SEQUENCE'`, cmp.Or(name.Schema, s.database), name.Name).Scan(&foreign)
	}
	if number := errorNumber(err); foreign || err != nil && number != errUnknownTable && number != errUnknownDatabase {
		return nil, err
	}
	if len(tables) == 0 {
		return s.nameOnly(name), nil
	}
	return tables[0], nil
}

func (s *stream) nameOnly(name event.TableName) *event.Table {
	return &event.Table{TableName: name, Engine: s.engine}
}

// refresh reads a table's definition again if the transaction in hand may have outdated it, and
// returns the change that waits for that definition to be true.
func (s *stream) refresh(ctx context.Context, name event.TableName) (*change, error) {
	d, known := s.captured.get(name)
	if !known || d.from < s.delivery.txn.Position {
		var err error
		if d, err = s.describe(ctx, name); err != nil {
			return nil, err
		}
		d.Table = cmp.Or(d.Table, s.nameOnly(name))
		s.captured.update(d)
	}
	s.maps.forget(name)
	return s.unreported.open(name, s.delivery.before, d.asOf), nil
}
