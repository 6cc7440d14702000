package mysql

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Quoter quotes for a Conn. A table with no schema is in the URL's database.
var Quoter dialect.Quoter = quoter{}

type quoter struct{}

func (quoter) Name(identifier string) string {
	return "`" + strings.ReplaceAll(identifier, "`", "``") + "`"
}

func (q quoter) Table(name event.TableName) string {
	if name.Schema == "" {
		return q.Name(name.Name)
	}
	return q.Name(name.Schema) + "." + q.Name(name.Name)
}

func (quoter) Literal(text string) string { return string(appendQuoted(nil, []byte(text))) }

// AppendLiteral adds a value, in the form of its type's Kind, as SQL that both stores it and
// compares equal to it. A value that is not in that form is quoted, for the server to refuse.
func AppendLiteral(dst []byte, t event.Type, v event.Value) []byte {
	if !v.HasData() {
		return append(dst, "NULL"...)
	}
	switch t.Kind {
	case event.KindInt, event.KindDecimal:
		if isNumber(v.Data) {
			return append(dst, v.Data...)
		}
	case event.KindFloat:
		// The server reads every literal as a double, so a FLOAT is written as the double it equals.
		if f, err := strconv.ParseFloat(string(v.Data), floatBits(t)); err == nil && f-f == 0 {
			return strconv.AppendFloat(dst, f, 'e', -1, 64)
		}
	case event.KindBits:
		if n, err := strconv.ParseUint(string(v.Data), 2, 64); err == nil {
			return strconv.AppendUint(dst, n, 10)
		}
		return append(appendQuoted(append(dst, "CAST("...), append([]byte("bits "), v.Data...)), " AS UNSIGNED)"...)
	case event.KindBool:
		return strconv.AppendBool(dst, string(v.Data) == "t")
	case event.KindBytes:
		dst = append(dst, "_binary"...)
	case event.KindInstant:
		v.Data = bytes.TrimSuffix(v.Data, []byte(utcSuffix))
	}
	return appendQuoted(dst, v.Data)
}

func floatBits(t event.Type) int {
	if t.Size == 32 {
		return 32
	}
	return 64
}

// isNumber reports whether text is digits, with perhaps a minus before and a point among them.
func isNumber(text []byte) bool {
	digits, points := 0, 0
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			digits++
		case c == '.':
			points++
		case c != '-' || i > 0:
			return false
		}
	}
	return digits > 0 && points <= 1
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	// Each search goes over the text once, and IndexByte is many times faster than IndexAny.
	quote, backslash := indexFrom(text, 0, '\''), indexFrom(text, 0, '\\')
	for from := 0; ; {
		next := min(quote, backslash)
		if next == len(text) {
			return append(append(dst, text[from:]...), '\'')
		}
		dst, from = append(append(dst, text[from:next+1]...), text[next]), next+1
		if next == quote {
			quote = indexFrom(text, from, '\'')
		} else {
			backslash = indexFrom(text, from, '\\')
		}
	}
}

// indexFrom returns the length of the text if the byte is not in it.
func indexFrom(text []byte, from int, c byte) int {
	if i := bytes.IndexByte(text[from:], c); i >= 0 {
		return from + i
	}
	return len(text)
}
