package event

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"time"
)

type unsent struct{}

// Unsent is the Go value that stands for an absent column, as nil does for NULL.
var Unsent unsent

// NewRow builds a row from one Go value for each of the table's columns, as AppendGo does.
// Times have microseconds, so cut a finer one first: time.Now().Truncate(time.Microsecond).
func NewRow(table *Table, values ...any) (row Row, err error) {
	if len(values) != len(table.Columns) {
		return nil, fmt.Errorf("table %s has %d columns, but there are %d values", table, len(table.Columns), len(values))
	}
	for i, value := range values {
		if row, err = row.AppendGo(table, i, value); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// NewRowFromMap is like NewRow. A column that the map lacks is absent.
func NewRowFromMap(table *Table, values map[string]any) (Row, error) {
	ordered, used := make([]any, len(table.Columns)), 0
	for i, c := range table.Columns {
		ordered[i] = Unsent
		if value, given := values[c.Name]; given {
			ordered[i] = value
			used++
		}
	}
	if used < len(values) {
		unknown := slices.DeleteFunc(slices.Collect(maps.Keys(values)), func(name string) bool { return table.ColumnIndex(name) >= 0 })
		return nil, &ValueError{Table: table.TableName, Column: slices.Min(unknown), Attempt: "be set", Err: ErrNoColumn}
	}
	return NewRow(table, ordered...)
}

// AppendGo adds a Go value as the table's column at that place. It takes nil, Unsent, booleans,
// numbers, json.Number, []byte, time.Time, time.Duration, pointers to them, a Field, a driver.Valuer
// or encoding.TextMarshaler, and a string that spells a value of the column's kind. A JSON column
// takes a document's text, or what json.Marshal does. What would be rounded, or does not fit the
// column, is a *ValueError. A SQLite table keeps each value's own type.
func (r Row) AppendGo(table *Table, column int, value any) (Row, error) {
	c := &table.Columns[column]
	class, text, err := encodeGo(table, column, value)
	if err != nil {
		return r, &ValueError{Table: table.TableName, Column: c.Name, Attempt: fmt.Sprintf("take this %T as %s", value, c.Type.Kind), Err: err}
	}
	return r.AppendString(class, text), nil
}

func encodeGo(table *Table, column int, value any) (Class, string, error) {
	c := &table.Columns[column]
	given, err := literalOf(value)
	switch {
	case err != nil:
		return Null, "", err
	case given.class == Null && (c.NotNull || slices.Contains(table.Key, column)):
		return Null, "", errors.New("the column cannot be NULL")
	case given.class != Plain:
		return given.class, "", nil
	case table.Engine == SQLite || c.Type.Kind == KindAny:
		return given.stored(c.Type.Kind)
	}
	text, err := given.as(c.Type)
	return Plain, text, err
}

// TypeOf returns the column type that suits a Go value. For nil it is text.
func TypeOf(value any) Type {
	given, _ := literalOf(value) // AppendGo reports that
	switch given.kind {
	case "":
		return Type{Kind: KindText}
	case KindInt, KindFloat:
		return Type{Kind: given.kind, Size: 64, Unsigned: given.unsigned}
	case KindInstant, KindTime:
		return Type{Kind: given.kind, Scale: 6}
	}
	return Type{Kind: given.kind}
}

// literal is a Go value, with the kind that it has by itself.
type literal struct {
	class    Class // Null, Absent or Plain
	kind     Kind
	text     string    // unless kind is KindInstant
	time     time.Time // if it is
	unsigned bool
}

func plainLiteral(kind Kind, text string) literal {
	return literal{class: Plain, kind: kind, text: text}
}

func literalOf(value any) (literal, error) {
	reflected := reflect.ValueOf(value)
	if value == nil || reflected.Kind() == reflect.Pointer && reflected.IsNil() {
		return literal{class: Null}, nil
	}
	switch v := value.(type) {
	case string:
		return plainLiteral(KindText, v), nil
	case unsent:
		return literal{class: Absent}, nil
	case Field:
		if v.IsAbsent() {
			return literal{class: Absent}, nil
		}
		natural, _ := v.Any() // it is not absent
		return literalOf(natural)
	case json.Number:
		return plainLiteral(KindDecimal, string(v)), nil
	case json.RawMessage:
		return plainLiteral(KindJSON, string(v)), nil
	case *big.Int:
		return plainLiteral(KindDecimal, v.String()), nil
	case *big.Rat:
		scale, exact := v.FloatPrec()
		if !exact {
			return literal{}, errors.New("its decimal digits have no end")
		}
		return plainLiteral(KindDecimal, v.FloatString(scale)), nil
	case time.Time:
		return literal{class: Plain, kind: KindInstant, time: v}, nil
	case *time.Time:
		return literalOf(*v)
	case time.Duration:
		text, err := clockText(v)
		return plainLiteral(KindTime, text), err
	case driver.Valuer:
		simple, err := v.Value()
		if err != nil {
			return literal{}, err
		}
		return literalOf(simple)
	case encoding.TextMarshaler:
		text, err := v.MarshalText()
		return plainLiteral(KindText, string(text)), err
	}
	return literalByKind(reflected)
}

func literalByKind(v reflect.Value) (literal, error) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return literalOf(v.Elem().Interface())
	case kind == reflect.String:
		return plainLiteral(KindText, v.String()), nil
	case kind == reflect.Bool:
		return plainLiteral(KindBool, strconv.FormatBool(v.Bool())), nil
	case v.CanInt():
		return plainLiteral(KindInt, strconv.FormatInt(v.Int(), 10)), nil
	case v.CanUint():
		return literal{class: Plain, kind: KindInt, text: strconv.FormatUint(v.Uint(), 10), unsigned: v.Type().Bits() == 64}, nil
	case v.CanFloat():
		return plainLiteral(KindFloat, floatText(v.Float(), v.Type().Bits())), nil
	case (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return literal{class: Null}, nil
	case isByteSlice(v.Type()):
		return plainLiteral(KindBytes, string(v.Bytes())), nil
	}
	document, err := json.Marshal(v.Interface())
	return plainLiteral(KindJSON, string(document)), err
}
