package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// ErrValue marks a value that SQLite cannot hold.
var ErrValue = errors.New("SQLite cannot store this value")

// Integer returns a number as a value.
func Integer(n int64) event.Value {
	return event.Value{Class: event.Integer, Data: strconv.AppendInt(nil, n, 10)}
}

// NextInteger returns the first value of a row, which is an integer or else counts as zero, and the rest.
func NextInteger(row event.Row) (int64, event.Row) {
	v, rest := row.Next()
	if v.Class != event.Integer {
		return 0, rest
	}
	n, _ := strconv.ParseInt(string(v.Data), 10, 64) // SQLite's integers all fit
	return n, rest
}

// SelectAll starts a query for columns of a table, which the caller must name t. That keeps the name
// of a missing column from being taken as text.
func SelectAll(columns []event.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = "t." + Quoter{}.Name(column.Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM "
}

// Scanner reads the values of result rows, which must have no declared type, or the driver would
// parse dates. Selecting "+name" hides a column's type.
type Scanner struct {
	targets []any
	cell    cell
}

// NewScanner returns a Scanner for results that start with the leading columns, which are
// scanned as usual, and go on with the given number of values.
func NewScanner(values int, leading ...any) *Scanner {
	s := &Scanner{targets: leading}
	for range values {
		s.targets = append(s.targets, &s.cell)
	}
	return s
}

// Append adds the values of the current result row to row.
func (s *Scanner) Append(row event.Row, rows *sql.Rows) (event.Row, error) {
	s.cell.row = row
	err := rows.Scan(s.targets...)
	return s.cell.row, err
}

// cell appends each value that is scanned into it.
type cell struct{ row event.Row }

func (c *cell) Scan(value any) error {
	var digits [32]byte
	switch v := value.(type) {
	case nil:
		c.row = c.row.AppendHeader(event.Null, 0)
	case int64:
		c.row = c.row.Append(event.Value{Class: event.Integer, Data: strconv.AppendInt(digits[:0], v, 10)})
	case float64:
		c.row = c.row.Append(event.Value{Class: event.Real, Data: appendReal(digits[:0], v)})
	case string:
		c.row = c.row.AppendString(event.Text, v)
	case []byte:
		c.row = c.row.Append(event.Value{Class: event.Blob, Data: v})
	default:
		return fmt.Errorf("the driver converted a value to %T", value)
	}
	return nil
}

func appendReal(text []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(text, "Infinity"...)
	case math.IsInf(f, -1):
		return append(text, "-Infinity"...)
	case size >= 1e-4 && size < 1e15:
		return strconv.AppendFloat(text, f, 'f', -1, 64)
	}
	return strconv.AppendFloat(text, f, 'g', -1, 64)
}
