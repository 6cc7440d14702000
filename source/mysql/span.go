package mysql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
)

const keysPerQuery = 500

var _ source.Spanner = (*snapshot)(nil)

// ordered reports whether an index gives the rows in the order of the key, and literals compare in it.
func ordered(table *event.Table) bool {
	key := table.ColumnNames(table.Key)
	serves := func(i event.Index) bool { return slices.Equal(i.Columns, key) && !strings.Contains(i.Native, " DESC") }
	return slices.ContainsFunc(table.Indexes, serves) && !slices.ContainsFunc(table.Key, func(place int) bool {
		switch t := table.Columns[place].Type; t.Kind {
		case event.KindInt, event.KindBool, event.KindTime, event.KindFloat, event.KindBits:
			return false
		case event.KindEnum:
			return slices.Contains(t.Labels, "")
		default:
			return !hasRanges(t)
		}
	})
}

func (s *snapshot) Spans(ctx context.Context, table *event.Table) (origin string, spans []string, err error) {
	if !ordered(table) {
		return "", nil, nil
	}
	err = s.withReader(ctx, func(reader *mysql.Conn) error {
		for part := range s.Parts(table) {
			span, exists, err := s.splits[table.TableName].span(ctx, reader, part)
			if err != nil || !exists {
				return err
			}
			spans = append(spans, span.String())
		}
		return nil
	})
	return source.KeyOrder, spans, err
}

func (s *snapshot) Continues(table *event.Table, origin string) bool {
	return origin == source.KeyOrder && ordered(table)
}

func (s *snapshot) ReadSpan(ctx context.Context, table *event.Table, text string, emit func([]event.Row, string) error) error {
	span, err := source.ParseKeySpan(table, text)
	if err != nil {
		return err
	}
	order := " ORDER BY " + dialect.NameList(mysql.Quoter, table.ColumnNames(table.Key))
	return s.withReader(ctx, func(reader *mysql.Conn) error {
		return readRows(ctx, reader, table, span.Tracking(table, emit), within(table, span)+order)
	})
}

// within returns the clause that selects a span's rows.
func within(table *event.Table, span source.KeySpan) string {
	where := " WHERE TRUE"
	if span.From != nil {
		where += " AND " + compare(table, 0, ">=", *span.From)
	}
	if span.Below != nil {
		where += " AND " + compare(table, 0, "<", *span.Below)
	}
	// The server does not always find the range in a comparison of rows.
	after := "FALSE"
	for i, value := range slices.Backward(span.After) {
		after = "(" + compare(table, i, ">", value) + " OR " + compare(table, i, "=", value) + " AND " + after + ")"
	}
	if span.After != nil {
		where += " AND " + after
	}
	return where
}

// compare returns a condition on one of the key's columns.
func compare(table *event.Table, keyPlace int, operator string, value event.Value) string {
	c := table.Columns[table.Key[keyPlace]]
	start := mysql.Quoter.Name(c.Name) + " " + operator + " "
	if c.Type.Kind == event.KindEnum && operator != "=" { // labels sort by their numbers, but compare as text
		return start + strconv.Itoa(slices.Index(c.Type.Labels, string(value.Data))+1)
	}
	return string(mysql.AppendLiteral([]byte(start), c.Type, value))
}

func (s *snapshot) ReadKeys(ctx context.Context, table *event.Table, keys []event.Row, emit func([]event.Row) error) error {
	var clauses []string
	equal := make([]string, len(table.Key))
	for keys := range slices.Chunk(keys, keysPerQuery) {
		rows := make([]string, len(keys))
		for i, key := range keys {
			for j := range equal {
				equal[j] = compare(table, j, "=", key.At(j))
			}
			rows[i] = strings.Join(equal, " AND ")
		}
		clauses = append(clauses, " WHERE "+strings.Join(rows, " OR "))
	}
	return s.withReader(ctx, func(reader *mysql.Conn) error { return readRows(ctx, reader, table, emit, clauses...) })
}

// Strays has none, since a row stays with its key.
func (*snapshot) Strays(context.Context, *event.Table, string, func([]event.Row) error) error {
	return nil
}
