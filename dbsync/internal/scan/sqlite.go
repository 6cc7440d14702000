package scan

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

type sqliteCatalog struct {
	*sqlite.Conn
	sqlite.Quoter
	path string
}

const queryOnly = "query_only(ON)"

func openSQLite(ctx context.Context, c Config) (Catalog, error) {
	path, err := sqlite.Path(c.URL, c.Dir)
	if err != nil {
		return nil, err
	}
	conn, err := sqlite.OpenSkimmed(ctx, path, queryOnly)
	return &sqliteCatalog{Conn: conn, path: path}, err
}

func (s *sqliteCatalog) Identity(context.Context) (string, error) { return s.Conn.Identity(), nil }

func (s *sqliteCatalog) Describe(ctx context.Context, names []event.TableName) ([]*event.Table, error) {
	return sqlite.Describe(ctx, s, names)
}

func (s *sqliteCatalog) HasWriter(_ context.Context, owner string) (bool, error) {
	return sqlite.Announced(s.path, owner), nil
}

// split cuts by rowid.
func (s *sqliteCatalog) split(ctx context.Context, table *event.Table, most int) ([]string, error) {
	definition, err := sqlite.Define(ctx, s, table.Name)
	if err != nil || definition == nil || definition.WithoutRowID || definition.Locator() == nil {
		return nil, err
	}
	var low, high int64
	rowid := definition.Locator()[0]
	err = s.QueryRowContext(ctx, fmt.Sprintf("SELECT ifnull((SELECT min(%[1]s) FROM %[2]s), 0), ifnull((SELECT max(%[1]s) FROM %[2]s), 0)",
		rowid, s.Table(table.TableName))).Scan(&low, &high)
	return between(rowid, evenly(low, high, partRows, most, "%d")), err
}

func (s *sqliteCatalog) literal(_ event.Column, v event.Value) string {
	switch v.Class {
	case event.Blob:
		return fmt.Sprintf("x'%x'", v.Data)
	case event.Integer, event.Real:
		return strings.Replace(string(v.Data), "Infinity", "9e999", 1)
	}
	return s.Literal(string(v.Data))
}

func (s *sqliteCatalog) connect(ctx context.Context) (reader, error) {
	conn, err := sqlite.OpenSkimmed(ctx, s.path, queryOnly)
	return sqliteReader{conn}, err
}

type sqliteReader struct{ *sqlite.Conn }

// begin reads, because only that fixes a transaction's view.
func (r sqliteReader) begin(ctx context.Context, _ reader) error {
	_, err := r.ExecContext(ctx, "BEGIN; SELECT 1 FROM sqlite_master LIMIT 1")
	return err
}

func (r sqliteReader) read(ctx context.Context, q Query, where string, emit Emit) error {
	return r.Each(ctx, emit, sqlite.SelectAll(q.Columns)+sqlite.Quoter{}.Table(q.Table.TableName)+" AS t WHERE "+where)
}

func (r sqliteReader) end(ctx context.Context) error {
	_, err := r.ExecContext(ctx, "ROLLBACK")
	return err
}
