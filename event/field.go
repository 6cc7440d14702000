package event

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"
)

// Why a Field has no value to give.
var (
	ErrNull     = errors.New("it is NULL")
	ErrAbsent   = errors.New("the source did not send it")
	ErrNoColumn = errors.New("there is no such column")

	errRange = errors.New("it is out of range")
)

// ValueError says why a column's value cannot be read, or written, as asked. It leaves out the value.
type ValueError struct {
	Table  TableName
	Column string
	// Attempt completes "cannot", as in "be read as int64".
	Attempt string
	Err     error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("column %s of %s cannot %s: %v", e.Column, e.Table, e.Attempt, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }

// Field is one column of a row. Its methods give the value exactly, or else a *ValueError: they
// never round or clamp, and never take NULL or an absent value for zero. What they return is a
// copy, which outlives the batch.
type Field struct {
	Column *Column
	Value  Value

	table   TableName
	unknown bool // the table has no such column
}

// Name is the column's name.
func (f Field) Name() string { return f.Column.Name }

// IsNull reports whether the value is SQL's NULL.
func (f Field) IsNull() bool { return f.Value.Class == Null }

// IsAbsent reports whether the row tells nothing about the column.
func (f Field) IsAbsent() bool { return f.Value.Class == Absent }

// Kind is the column's. In SQLite, where any column can hold anything, it is that of the value's
// storage class unless the value suits the column.
func (f Field) Kind() Kind {
	declared := f.Column.Type.Kind
	switch class := f.Value.Class; {
	case class == Blob:
		return KindBytes
	case class == Text && (declared == KindBool || declared == KindBytes || declared == KindAny || declared.isNumber()):
		return KindText
	case class != Integer && class != Real, declared == KindDecimal:
		return declared
	case class == Real:
		return KindFloat
	case declared == KindBool && (string(f.Value.Data) == "0" || string(f.Value.Data) == "1"):
		return KindBool
	}
	return KindInt
}

func (k Kind) isNumber() bool { return k == KindInt || k == KindDecimal || k == KindFloat }

func (k Kind) isDated() bool { return k == KindDate || k == KindTimestamp || k == KindInstant }

// missing says why there is no value, or is nil.
func (f Field) missing() error {
	switch {
	case f.unknown:
		return ErrNoColumn
	case f.IsAbsent():
		return ErrAbsent
	case f.IsNull():
		return ErrNull
	}
	return nil
}

func (f Field) cannotRead(as string, err error) error {
	return &ValueError{Table: f.table, Column: f.Name(), Attempt: "be read as " + as, Err: err}
}

func readField[T any](f Field, as string, parse func(Field) (T, error)) (value T, err error) {
	if err = f.missing(); err == nil {
		value, err = parse(f)
	}
	if err != nil {
		var zero T
		return zero, f.cannotRead(as, err)
	}
	return value, nil
}

// Text returns a value of any kind, in the form that its Kind describes.
func (f Field) Text() (string, error) {
	return readField(f, "text", func(f Field) (string, error) { return string(f.Value.Data), nil })
}

// Bytes is like Text.
func (f Field) Bytes() ([]byte, error) {
	return readField(f, "bytes", func(f Field) ([]byte, error) { return append([]byte{}, f.Value.Data...), nil })
}

// Int returns a number that is whole. Bits count as a binary number.
func (f Field) Int() (int64, error) { return readField(f, "int64", Field.signed) }

// Uint is like Int.
func (f Field) Uint() (uint64, error) { return readField(f, "uint64", Field.unsigned) }

// Float returns a number that prints the same as a float64, as 19.99 does.
func (f Field) Float() (float64, error) {
	return readField(f, "float64", func(f Field) (float64, error) { return exactFloat(f.numeral(), 64) })
}

// Decimal returns any finite number.
func (f Field) Decimal() (*big.Rat, error) {
	return readField(f, "a decimal", func(f Field) (*big.Rat, error) {
		if n, err := parseNumber(f.numeral()); err == nil {
			if exact, ok := new(big.Rat).SetString(n.fixed(0)); ok {
				return exact, nil
			}
		}
		return nil, errors.New("it is not a finite number")
	})
}

// Bool returns a boolean, or the number 0 or 1, which stands for one in MySQL and SQLite.
func (f Field) Bool() (bool, error) { return readField(f, "bool", Field.boolean) }

// Time returns a date, timestamp or instant in UTC. A timestamp has no zone, and keeps its clock.
// PostgreSQL's infinity and MySQL's zero dates are errors.
func (f Field) Time() (time.Time, error) { return readField(f, "time.Time", Field.time) }

// Duration returns a KindTime as the time since midnight.
func (f Field) Duration() (time.Duration, error) {
	return readField(f, "time.Duration", func(f Field) (time.Duration, error) { return parseClock(string(f.Value.Data)) })
}

// Any returns nil for NULL, or a bool, int64, float64, []byte or time.Time. All else is a string:
// decimals, other kinds, and what those types cannot hold. So it can be an argument of database/sql.
func (f Field) Any() (any, error) {
	if f.IsNull() {
		return nil, nil
	}
	return readField(f, "a value", func(f Field) (value any, err error) {
		switch kind := f.Kind(); {
		case kind == KindBool:
			value, err = f.boolean()
		case kind == KindInt:
			value, err = f.signed()
		case kind == KindFloat:
			value, err = strconv.ParseFloat(string(f.Value.Data), 64)
		case kind == KindBytes:
			value, err = f.Bytes()
		case kind.isDated():
			value, err = f.time()
		}
		if value == nil || err != nil {
			value = string(f.Value.Data)
		}
		return value, nil
	})
}

// String is for people to read. It cannot tell the text "NULL" from NULL.
func (f Field) String() string {
	switch {
	case f.IsNull():
		return "NULL"
	case f.IsAbsent():
		return "(absent)"
	case f.Kind() == KindBytes:
		return `\x` + hex.EncodeToString(f.Value.Data)
	}
	return string(f.Value.Data)
}

// Clone returns a Field that outlives the batch.
func (f Field) Clone() Field {
	f.Value.Data = bytes.Clone(f.Value.Data)
	return f
}

// numeral returns the value's text if that may be a decimal number, and otherwise "".
func (f Field) numeral() string {
	switch f.Kind() {
	case KindBytes:
		return ""
	case KindBits:
		if n, ok := new(big.Int).SetString(string(f.Value.Data), 2); ok {
			return n.String()
		}
	}
	return string(f.Value.Data)
}

func (f Field) signed() (int64, error) { return parseWhole(f.numeral(), strconv.ParseInt) }

func (f Field) unsigned() (uint64, error) { return parseWhole(f.numeral(), strconv.ParseUint) }

func parseWhole[T int64 | uint64](text string, parse func(string, int, int) (T, error)) (T, error) {
	if n, err := parse(text, 10, 64); err == nil {
		return n, nil
	}
	text, err := wholeNumber(text)
	if err != nil {
		return 0, err
	}
	n, err := parse(text, 10, 64)
	if err != nil {
		return 0, errRange
	}
	return n, nil
}

func (f Field) boolean() (bool, error) { return parseBool(f.numeral()) }

func parseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("it is neither true nor false")
	}
	return b, nil
}

func (f Field) time() (time.Time, error) {
	t, _, err := parseTime(string(f.Value.Data))
	return t.UTC(), err
}
