package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
)

// ErrValue marks a value that SQLite cannot hold.
var ErrValue = errors.New("SQLite cannot store this value")

// Bind returns the argument that stores a value in its storage class. It may share v's bytes.
func Bind(v event.Value) (any, error) {
	switch v.Class {
	case event.Null:
		return nil, nil
	case event.Text:
		return string(v.Data), nil
	case event.Blob:
		if len(v.Data) == 0 {
			return []byte{}, nil // a nil slice would be NULL
		}
		return v.Data, nil
	case event.Integer:
		n, err := strconv.ParseInt(string(v.Data), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%w: it is not a 64-bit integer", ErrValue)
		}
		return n, nil
	case event.Real:
		f, err := strconv.ParseFloat(string(v.Data), 64)
		if err != nil || math.IsNaN(f) { // NaN would silently become NULL
			return nil, fmt.Errorf("%w: it is not a number", ErrValue)
		}
		return f, nil
	}
	return nil, fmt.Errorf("%w: it has no storage class", ErrValue)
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
