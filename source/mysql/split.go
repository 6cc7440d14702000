package mysql

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
)

// A table of more than partRows rows is read in parts, up to maxParts.
const (
	partRows = 50_000
	maxParts = 4 * source.Readers
)

// split divides a table into ranges of the first column of its key.
type split struct {
	parts  int
	column event.Column
	table  string
	whole  *event.Table
	step   int64 // rows in a part

	mu sync.Mutex
	// bounds holds where each part after the first starts. Unless the column is an
	// integer they take a walk along the key, which is put off until they are needed.
	bounds []event.Value
	walked bool
}

func newSplit(ctx context.Context, conn *mysql.Conn, table *event.Table) (*split, error) {
	s := &split{parts: 1, whole: table, table: mysql.Quoter.Table(table.TableName), walked: true}
	if !splittable(table) {
		return s, nil
	}
	s.column = table.Columns[table.Key[0]]
	if table.EstimatedRows <= partRows { // the estimate lags behind a bulk load
		if row, err := s.keyAfter(ctx, conn, "", partRows); err != nil || row == nil {
			return s, err
		}
	}
	s.parts = int(min(max(table.EstimatedRows/partRows, source.Readers), maxParts))
	s.step = max(table.EstimatedRows/int64(s.parts), partRows/2)
	if s.walked = s.column.Type.Kind == event.KindInt; !s.walked {
		return s, nil
	}
	query := fmt.Sprintf("SELECT COALESCE(MIN(%[1]s), 0), COALESCE(MAX(%[1]s), 0) FROM %s", mysql.Quoter.Name(s.column.Name), s.table)
	var least, most string
	if err := conn.QueryRowContext(ctx, query).Scan(&least, &most); err != nil {
		return nil, err
	}
	var bound, width big.Int
	if _, err := fmt.Sscanf(least+" "+most, "%d %d", &bound, &width); err != nil {
		return nil, err
	}
	width.Div(width.Sub(&width, &bound), big.NewInt(int64(s.parts)))
	for range s.parts - 1 {
		s.bounds = append(s.bounds, event.Value{Class: event.Plain, Data: bound.Add(&bound, &width).Append(nil, 10)})
	}
	return s, nil
}

// splittable reports whether ranges of the key can use its index, and keep their order as literals.
func splittable(table *event.Table) bool {
	if len(table.Key) == 0 || slices.ContainsFunc(table.Indexes, func(i event.Index) bool { return i.Primary && i.Columns == nil }) {
		return false
	}
	return hasRanges(table.Columns[table.Key[0]].Type)
}

func hasRanges(t event.Type) bool {
	switch t.Kind {
	case event.KindInt:
		return t.Size > 16 // this leaves out YEAR, which reads small numbers as years
	case event.KindText:
		return slices.Contains([]string{"utf8mb4", "utf8mb3", "utf8", "utf16", "utf32", "ucs2", "latin1", "ascii"}, t.Charset)
	case event.KindBytes, event.KindUUID, event.KindDecimal, event.KindDate, event.KindTimestamp, event.KindInstant:
		return true
	}
	return false
}

// keyAfter returns the key that follows so many rows, or nil.
func (s *split) keyAfter(ctx context.Context, conn *mysql.Conn, where string, rows int64) (event.Row, error) {
	return firstRow(ctx, conn, []event.Column{s.column}, fmt.Sprintf("SELECT %[1]s FROM %[2]s%[3]s ORDER BY %[1]s LIMIT 1 OFFSET %[4]d",
		mysql.Quoter.Name(s.column.Name), s.table, where, rows))
}

// span returns a part's range, unless the table has turned out to need fewer parts.
func (s *split) span(ctx context.Context, conn *mysql.Conn, part int) (_ source.KeySpan, exists bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.walked && len(s.bounds) <= part && len(s.bounds) < s.parts-1 {
		row, err := s.keyAfter(ctx, conn, within(s.whole, s.known(len(s.bounds))), s.step)
		if err != nil {
			return source.KeySpan{}, false, err
		}
		if s.walked = row == nil; !s.walked {
			s.bounds = append(s.bounds, row.At(0))
		}
	}
	if part > len(s.bounds) {
		return source.KeySpan{}, false, nil
	}
	return s.known(part), true, nil
}

// known gives a part's range by the bounds that are known. The last of them has no end.
func (s *split) known(part int) (span source.KeySpan) {
	if part > 0 {
		span.From = &s.bounds[part-1]
	}
	if part < len(s.bounds) {
		span.Below = &s.bounds[part]
	}
	return span
}
