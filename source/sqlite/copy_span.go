package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

var _ source.Spanner = (*snapshot)(nil)

func keyColumns(table *event.Table) []string {
	columns := table.ColumnNames(table.Key)
	for i, name := range columns {
		columns[i] = "t." + quote.Name(name)
	}
	return columns
}

func whereKey(table *event.Table) string {
	conditions := keyColumns(table)
	for i := range conditions {
		conditions[i] += " = ?"
	}
	return " WHERE " + sqlite.All(conditions)
}

// Spans gives one span, unless the key's columns may not tell all rows apart: SQLite allows NULL in
// a primary key, and an index with a collation of its own.
func (s *snapshot) Spans(ctx context.Context, table *event.Table) (origin string, spans []string, err error) {
	key := table.ColumnNames(table.Key)
	if !slices.ContainsFunc(table.Indexes, func(i event.Index) bool {
		return i.Unique && slices.Equal(i.Columns, key) && !strings.Contains(strings.ToUpper(i.Native), "COLLATE")
	}) {
		return "", nil, nil
	}
	var nulls int64
	err = s.withConn(ctx, func(conn *sqlite.Conn) (err error) {
		for i, column := range keyColumns(table) {
			if c := table.Columns[table.Key[i]]; !c.NotNull && nulls == 0 && err == nil {
				nulls, err = number(ctx, conn, "SELECT EXISTS (SELECT 1 FROM "+quote.Table(table.TableName)+" AS t WHERE "+column+" IS NULL)")
			}
		}
		return err
	})
	if err != nil || nulls > 0 {
		return "", nil, err
	}
	return source.KeyOrder, []string{source.KeySpan{}.String()}, nil
}

func (*snapshot) Continues(_ *event.Table, origin string) bool { return origin == source.KeyOrder }

func (s *snapshot) ReadSpan(ctx context.Context, table *event.Table, text string, emit func([]event.Row, string) error) error {
	span, err := source.ParseKeySpan(table, text)
	if err != nil {
		return err
	}
	columns, where := strings.Join(keyColumns(table), ", "), ""
	if span.After != nil {
		where = " WHERE (" + columns + ") > (?" + strings.Repeat(", ?", len(span.After)-1) + ")"
	}
	return s.read(ctx, table, span.Tracking(table, emit), where+" ORDER BY "+columns, span.After)
}

func (s *snapshot) ReadKeys(ctx context.Context, table *event.Table, keys []event.Row, emit func([]event.Row) error) error {
	values := make([][]event.Value, len(keys))
	for i, key := range keys {
		values[i] = key.Values(nil)
	}
	return s.read(ctx, table, emit, whereKey(table), values...)
}

// Strays has none, since a row stays with its key.
func (*snapshot) Strays(context.Context, *event.Table, string, func([]event.Row) error) error {
	return nil
}
