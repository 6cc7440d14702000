package publish

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// appendValue adds a JSON value other than null. It takes the forms in which events show values,
// but for a json column the document itself.
func appendValue(row event.Row, t *event.Table, column int, value []byte) (event.Row, error) {
	kind := t.Columns[column].Type
	if kind.Kind == event.KindInt && isSmallInteger(value) || isPlainDecimal(kind, value) {
		return row.Append(event.Value{Class: event.Plain, Data: value}), nil
	}
	if kind.Kind == event.KindJSON {
		return row.AppendGo(t, column, json.RawMessage(value))
	}
	switch value[0] {
	case 't', 'f':
		return row.AppendGo(t, column, value[0] == 't')
	case '{', '[':
		return row, misfit(t, column, errors.New("only a json column takes an object or an array"))
	case '"':
	default:
		return row.AppendGo(t, column, json.Number(value))
	}
	text, err := unquote(value)
	switch {
	case err != nil:
	case kind.Kind == event.KindBool:
		err = errors.New("it must be true or false")
	case kind.Kind == event.KindBytes:
		if text, err = base64.StdEncoding.AppendDecode(nil, text); err == nil {
			return row.Append(event.Value{Class: event.Plain, Data: text}), nil
		}
	case bytes.IndexByte(text, 0) >= 0:
		err = errors.New("it holds the character NUL, which not every database stores")
	case kind.Kind == event.KindText && (kind.Size == 0 || int64(len(text)) <= kind.Size), isPlainDecimal(kind, text):
		return row.Append(event.Value{Class: event.Plain, Data: text}), nil
	case kind.Kind == event.KindInstant && isPlainInstant(text):
		const zone, date = "+00", len("2006-01-02")
		row = append(row.AppendHeader(event.Plain, len(text)-1+len(zone)), text[:date]...)
		return append(append(append(row, ' '), text[date+1:len(text)-1]...), zone...), nil
	default:
		return row.AppendGo(t, column, string(text))
	}
	return row, misfit(t, column, err)
}

func misfit(t *event.Table, column int, cause error) error {
	return fmt.Errorf("column %q cannot take the value: %w", t.Columns[column].Name, cause)
}

// isSmallInteger recognises the JSON numbers that are already in the form of a 64-bit integer.
func isSmallInteger(value []byte) bool {
	const safeDigits = 18
	return isDigits(value) && (len(value) == 1 || len(value) > 1 && len(value) <= safeDigits && value[0] != '0')
}

// isPlainDecimal recognises the numbers that fit a decimal type, and have as many places as it.
func isPlainDecimal(t event.Type, text []byte) bool {
	point := len(text) - 1 - t.Scale
	return t.Kind == event.KindDecimal && t.Scale > 0 && point > 0 && int64(len(text)-1) <= t.Size &&
		text[point] == '.' && isSmallInteger(text[:point]) && isDigits(text[point+1:])
}

func isDigits(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c-'0' > 9 })
}

// isPlainInstant recognises the times in UTC whose digits are already those of an instant.
func isPlainInstant(text []byte) bool {
	const seconds, micros = len("2006-01-02T15:04:05"), len(".999999")
	text, utc := bytes.CutSuffix(text, []byte{'Z'})
	if !utc || len(text) < seconds || len(text) > seconds+micros || text[0] == '0' || text[seconds-3] != ':' {
		return false
	}
	if len(text) > seconds && (text[seconds] != '.' || text[len(text)-1] == '0') {
		return false
	}
	return new(time.Time).UnmarshalText(text[:len(text)+1]) == nil
}
