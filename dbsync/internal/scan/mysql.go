package scan

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

type mysqlCatalog struct {
	*mysql.Conn
	dialect.Quoter
	server *mysql.Server
}

func openMySQL(ctx context.Context, c Config) (Catalog, error) {
	server, err := mysql.Parse(c.URL, c.Password)
	if err != nil {
		return nil, err
	}
	conn, err := server.Connect(ctx)
	return &mysqlCatalog{conn, mysql.Quoter, server}, err
}

func (m *mysqlCatalog) Identity(context.Context) (string, error) { return m.Conn.Identity, nil }

func (m *mysqlCatalog) Describe(ctx context.Context, names []event.TableName) ([]*event.Table, error) {
	return mysql.Describe(ctx, m.Conn, names)
}

func (m *mysqlCatalog) HasWriter(ctx context.Context, owner string) (bool, error) {
	return m.HasSessions(ctx, owner)
}

// split cuts by the first column of the key, in the table's own collation.
func (m *mysqlCatalog) split(ctx context.Context, table *event.Table, most int) (_ []string, err error) {
	if len(table.Key) == 0 || slices.ContainsFunc(table.Indexes, func(i event.Index) bool { return i.Primary && i.Columns == nil }) {
		return nil, nil
	}
	var bounds []string
	c := table.Columns[table.Key[0]]
	switch t := c.Type; {
	case t.Kind == event.KindInt && t.Size > 16:
		var low, high string
		err = m.QueryRowContext(ctx, fmt.Sprintf("SELECT COALESCE(MIN(%[1]s), 0), COALESCE(MAX(%[1]s), 0) FROM %s", m.Name(c.Name), m.Table(table.TableName))).Scan(&low, &high)
		first, _ := strconv.ParseInt(low, 10, 64) // what is too large gives the largest, which is as good a bound
		last, _ := strconv.ParseInt(high, 10, 64)
		bounds = evenly(first, last, partRows, most, "%d")
	case t.Kind == event.KindBytes, t.Kind == event.KindUUID, t.Kind == event.KindText && t.Charset == "utf8mb4":
		bounds, err = m.walk(ctx, table, c, min(table.EstimatedRows/partRows, int64(most)))
	}
	return between(m.Name(c.Name), bounds), err
}

// walk finds the bounds of ranges with about the same number of rows.
func (m *mysqlCatalog) walk(ctx context.Context, table *event.Table, c event.Column, parts int64) (bounds []string, err error) {
	scanner, where := mysql.NewScanner([]event.Column{c}), "TRUE"
	for found := 0; int64(found) < parts-1 && found == len(bounds) && err == nil; found++ {
		err = dialect.EachRow(ctx, m, func(rows *sql.Rows) error {
			row, err := scanner.AppendRow(nil, rows)
			if err == nil {
				bounds = append(bounds, m.literal(c, row.At(0)))
				where = m.Name(c.Name) + " >= " + bounds[found]
			}
			return err
		}, fmt.Sprintf("SELECT %[1]s FROM %[2]s WHERE %[3]s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d", m.Name(c.Name), m.Table(table.TableName), where, table.EstimatedRows/parts))
	}
	return bounds, err
}

func (*mysqlCatalog) literal(c event.Column, v event.Value) string {
	return string(mysql.AppendLiteral(nil, c.Type, v))
}

func (m *mysqlCatalog) connect(ctx context.Context) (reader, error) {
	conn, err := m.server.Connect(ctx)
	return mysqlReader{conn}, err
}

type mysqlReader struct{ *mysql.Conn }

// begin shares no view, which would take a lock. A row stays in its range unless its key changes.
func (r mysqlReader) begin(ctx context.Context, _ reader) error {
	_, err := r.ExecContext(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	return err
}

func (r mysqlReader) read(ctx context.Context, q Query, where string, emit Emit) error {
	query := "SELECT " + mysql.SelectList(q.Columns) + " FROM " + mysql.Quoter.Table(q.Table.TableName) + " WHERE " + where
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	var row event.Row
	scanner := mysql.NewScanner(q.Columns)
	return dialect.EachRow(ctx, r, func(rows *sql.Rows) (err error) {
		if row, err = scanner.AppendRow(row[:0], rows); err == nil {
			err = emit(row)
		}
		if err != nil {
			abandon() // or the rest would be fetched and thrown away
		}
		return err
	}, query)
}

func (r mysqlReader) end(ctx context.Context) error {
	_, err := r.ExecContext(ctx, "ROLLBACK")
	return err
}
