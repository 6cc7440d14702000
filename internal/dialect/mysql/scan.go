package mysql

import (
	"bytes"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

const utcSuffix = "+00"

// SelectList returns what to put after SELECT so that a Scanner can read the columns.
func SelectList(columns []event.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = Quoter.Name(c.Name)
		if c.Type.Kind == event.KindFloat {
			// The server prints a FLOAT with six digits, but the double that it equals in full.
			list[i] += " * 1e0"
		} else if MayBeUnmapped(&c.Type) {
			list[i] += ", " + unmappedBytes(c)
		}
	}
	return strings.Join(list, ", ")
}

// Scanner turns the results of a SelectList into rows of Plain values.
type Scanner struct {
	row     event.Row
	last    int // where the row's last value starts
	scratch []byte
	targets []any
}

// NewScanner returns a Scanner for the columns of a SelectList.
func NewScanner(columns []event.Column) *Scanner {
	s := &Scanner{}
	for _, c := range columns {
		s.targets = append(s.targets, &columnScanner{s, c.Type})
		if MayBeUnmapped(&c.Type) {
			s.targets = append(s.targets, unmappedScanner{s})
		}
	}
	return s
}

// AppendRow adds the values of the current result row to dst.
func (s *Scanner) AppendRow(dst event.Row, rows *sql.Rows) (event.Row, error) {
	s.row = dst
	err := rows.Scan(s.targets...)
	dst, s.row = s.row, nil
	return dst, err
}

// columnScanner relies on database/sql scanning columns in order.
type columnScanner struct {
	*Scanner
	event.Type
}

func (c *columnScanner) Scan(value any) error {
	var data []byte
	c.last = len(c.row)
	switch value := value.(type) {
	case nil:
		c.row = c.row.AppendHeader(event.Null, 0)
		return nil
	case int64:
		c.scratch = strconv.AppendInt(c.scratch[:0], value, 10)
		data = c.scratch
	case float64:
		c.scratch = strconv.AppendFloat(c.scratch[:0], value, 'g', -1, floatBits(c.Type))
		data = c.scratch
	case []byte:
		data = c.canonical(value)
	default:
		return fmt.Errorf("a column of type %s came as %T; the table has probably just been altered", c.Native, value)
	}
	c.row = c.row.Append(event.Value{Class: event.Plain, Data: data})
	return nil
}

func (c *columnScanner) canonical(data []byte) []byte {
	switch c.Kind {
	case event.KindInt, event.KindDecimal:
		for len(data) > 1 && data[0] == '0' && data[1] != '.' { // ZEROFILL
			data = data[1:]
		}
	case event.KindTime, event.KindTimestamp:
		return trimFraction(data)
	case event.KindInstant:
		c.scratch = append(append(c.scratch[:0], trimFraction(data)...), utcSuffix...)
		return c.scratch
	case event.KindBits:
		var bits uint64
		for _, b := range data {
			bits = bits<<8 | uint64(b)
		}
		c.scratch = c.scratch[:0]
		for place := c.Size - 1; place >= 0; place-- {
			c.scratch = append(c.scratch, '0'+byte(bits>>place&1))
		}
		return c.scratch
	}
	return data
}

func trimFraction(time []byte) []byte {
	if bytes.IndexByte(time, '.') < 0 {
		return time
	}
	return bytes.TrimSuffix(bytes.TrimRight(time, "0"), []byte("."))
}
