package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// FetchRow implements source.Database.
func (c *Connector) FetchRow(ctx context.Context, table *event.Table, row event.Row) (found event.Row, err error) {
	if len(table.Key) == 0 {
		return nil, fmt.Errorf("table %s has no key to find a row by: give it a primary key", table)
	}
	conditions := make([]string, len(table.Key))
	for i, place := range table.Key {
		conditions[i] = compare(table, i, "=", row.At(place))
	}
	conn := c.fetcher.Take()
	if conn == nil {
		if conn, err = c.server.Connect(ctx); err != nil {
			return nil, err
		}
	}
	hangUp := func(conn *mysql.Conn) { _ = conn.Close() } // it only reads
	if found, err = firstRow(ctx, conn, table.Columns, selectFrom(table)+" WHERE "+strings.Join(conditions, " AND ")); err != nil {
		hangUp(conn)
		return nil, err
	}
	c.fetcher.Keep(conn, hangUp)
	return found, nil
}

func selectFrom(table *event.Table) string {
	return "SELECT " + mysql.SelectList(table.Columns) + " FROM " + mysql.Quoter.Table(table.TableName)
}

// firstRow returns the result of a query that gives one row, or nil if it gives none.
func firstRow(ctx context.Context, conn *mysql.Conn, columns []event.Column, query string) (row event.Row, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) (err error) {
		row, err = mysql.NewScanner(columns).AppendRow(nil, rows)
		return err
	}, query)
	return row, err
}
