package sqlite

import (
	"database/sql"
	"fmt"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
)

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
