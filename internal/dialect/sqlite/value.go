package sqlite

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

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

// ValueError is an argument that SQLite cannot hold.
type ValueError struct {
	// Place counts the arguments from zero.
	Place  int
	reason string
}

func (e *ValueError) Error() string { return ErrValue.Error() + ": " + e.reason }

func (*ValueError) Unwrap() error { return ErrValue }

func (s *Statement) bind(args []event.Value) error {
	e := &s.conn.engine
	if wanted := lib.Xsqlite3_bind_parameter_count(e.tls, s.handle); int(wanted) != len(args) {
		return fmt.Errorf("a statement with %d parameters got %d arguments", wanted, len(args))
	}
	size := 0
	for _, v := range args {
		if v.Class == event.Text || v.Class == event.Blob {
			size += len(v.Data) + 1 // an empty one needs an address too
		}
	}
	if size > 0 {
		if s.bound = lib.Xsqlite3_malloc64(e.tls, uint64(size)); s.bound == 0 {
			return e.explain(lib.SQLITE_NOMEM)
		}
	}
	free := s.bound
	for i, v := range args {
		var code int32
		switch place := int32(i + 1); v.Class {
		case event.Null:
			code = lib.Xsqlite3_bind_null(e.tls, s.handle, place)
		case event.Integer:
			n, err := strconv.ParseInt(string(v.Data), 10, 64)
			if err != nil {
				return &ValueError{i, "it is not a 64-bit integer"}
			}
			code = lib.Xsqlite3_bind_int64(e.tls, s.handle, place, n)
		case event.Real:
			f, err := strconv.ParseFloat(string(v.Data), 64)
			if err != nil || math.IsNaN(f) { // NaN would silently become NULL
				return &ValueError{i, "it is not a number"}
			}
			code = lib.Xsqlite3_bind_double(e.tls, s.handle, place, f)
		case event.Text, event.Blob:
			length := copy(libc.GoBytes(free, len(v.Data)), v.Data)
			if v.Class == event.Text {
				code = lib.Xsqlite3_bind_text64(e.tls, s.handle, place, free, uint64(length), 0, lib.SQLITE_UTF8)
			} else {
				code = lib.Xsqlite3_bind_blob64(e.tls, s.handle, place, free, uint64(length), 0)
			}
			free += uintptr(length)
		default:
			return &ValueError{i, "it has no storage class"}
		}
		if code != lib.SQLITE_OK {
			return e.explain(code)
		}
	}
	return nil
}

func (s *Statement) appendRow(row event.Row) (event.Row, error) {
	e := &s.conn.engine
	var digits [32]byte
	for column := range lib.Xsqlite3_data_count(e.tls, s.handle) {
		switch value := lib.Xsqlite3_column_value(e.tls, s.handle, column); lib.Xsqlite3_value_type(e.tls, value) {
		case lib.SQLITE_NULL:
			row = row.AppendHeader(event.Null, 0)
		case lib.SQLITE_INTEGER:
			row = row.Append(event.Value{Class: event.Integer, Data: strconv.AppendInt(digits[:0], lib.Xsqlite3_value_int64(e.tls, value), 10)})
		case lib.SQLITE_FLOAT:
			row = row.Append(event.Value{Class: event.Real, Data: appendReal(digits[:0], lib.Xsqlite3_value_double(e.tls, value))})
		case lib.SQLITE_TEXT:
			start := lib.Xsqlite3_value_text(e.tls, value)
			if start == 0 {
				return row, e.explain(lib.SQLITE_NOMEM)
			}
			row = row.Append(event.Value{Class: event.Text, Data: libc.GoBytes(start, int(lib.Xsqlite3_value_bytes(e.tls, value)))})
		default:
			start, size := lib.Xsqlite3_value_blob(e.tls, value), int(lib.Xsqlite3_value_bytes(e.tls, value))
			if start == 0 && size > 0 {
				return row, e.explain(lib.SQLITE_NOMEM)
			}
			row = row.Append(event.Value{Class: event.Blob, Data: libc.GoBytes(start, size)})
		}
	}
	return row, nil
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
