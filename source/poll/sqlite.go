package poll

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

type sqliteSession struct {
	sqlite.Quoter
	conn *sqlite.Conn
}

func openSQLite(url, dir string) (database, error) {
	path, err := sqlite.Path(url, dir)
	if err != nil {
		return database{}, err
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	// The address is as it was written, so that a folder can be moved with its data directory.
	return database{address: url, name: name, connect: func(ctx context.Context) (session, error) {
		conn, err := sqlite.OpenSkimmed(ctx, path, "query_only(1)")
		if err != nil {
			return nil, err
		}
		return &sqliteSession{conn: conn}, nil
	}}, nil
}

func (s *sqliteSession) identity(context.Context) (string, error) { return s.conn.Identity(), nil }

func (s *sqliteSession) list(ctx context.Context) (all []listed, err error) {
	ordinary, virtual, err := sqlite.ListTables(ctx, s.conn)
	if err != nil {
		return nil, err
	}
	for i, name := range append(ordinary, virtual...) {
		all = append(all, listed{name: name, derived: i >= len(ordinary)})
	}
	err = dialect.EachRow(ctx, s.conn, func(rows *sql.Rows) error {
		all = append(all, listed{derived: true})
		return rows.Scan(&all[len(all)-1].name.Name)
	}, "SELECT name FROM sqlite_master WHERE type = 'view'")
	return all, err
}

func (s *sqliteSession) describeTables(ctx context.Context, names []event.TableName) ([]*event.Table, error) {
	return sqlite.Describe(ctx, s.conn, names)
}

func (s *sqliteSession) describeResult(ctx context.Context, _ listed, from string) (*event.Table, error) {
	table := &event.Table{Engine: event.SQLite}
	results, err := resultTypes(ctx, s.conn, from)
	for _, result := range results {
		table.Columns = append(table.Columns, event.Column{Name: result.Name(), Type: sqlite.TypeOf(result.DatabaseTypeName())})
	}
	return table, err
}

func (*sqliteSession) fitKey(*event.Table) error { return nil }

func (*sqliteSession) operand(_ event.Type, v event.Value) (string, []event.Value) {
	return "?", []event.Value{v}
}

func (*sqliteSession) comparesRows() bool { return true }

func (s *sqliteSession) read(ctx context.Context, table *event.Table, from string, args []event.Value, each func(event.Row)) error {
	if err := s.conn.CheckFile(); err != nil {
		return err
	}
	return s.conn.Each(ctx, func(row event.Row) error {
		each(row)
		return nil
	}, sqlite.SelectAll(table.Columns)+from, args...)
}

func (s *sqliteSession) Close() error { return s.conn.Close() }
