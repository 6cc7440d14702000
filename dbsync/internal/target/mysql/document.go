package mysql

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// MySQL's JSON type holds decimals, as JSON_OBJECT('price', price) makes them, but reads every
// number with a point from text as a double, and not always as the nearest one. SQL's own literals
// are read exactly.

// document adds a valid document as an expression of MySQL's JSON type. The parts of it that lead to
// such a number are built from SQL values.
func (b *statement) document(text []byte) {
	var array []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case !holdsMisreadNumber(text):
	case isDecimal(text):
		b.add("CAST(", string(text), " AS JSON)")
		return
	case isLongDouble(text):
		if b.add("CAST(", string(text)); !bytes.ContainsAny(text, "eE") {
			b.add("e0")
		}
		b.add(" AS JSON)")
		return
	case json.Unmarshal(text, &array) == nil:
		b.add("JSON_ARRAY(")
		for i, element := range array {
			b.separate(i, ",")
			b.document(element)
		}
		b.add(")")
		return
	case json.Unmarshal(text, &object) == nil:
		b.add("JSON_OBJECT(")
		members := 0
		for key, member := range object {
			b.separate(members, ",")
			b.text([]byte(key))
			b.add(",")
			b.document(member)
			members++
		}
		b.add(")")
		return
	}
	b.add("CAST(")
	b.text(text)
	b.add(" AS JSON)")
}

func (b *statement) text(data []byte) {
	b.sql = mysql.AppendLiteral(b.sql, event.Type{Kind: event.KindText}, event.Value{Class: event.Plain, Data: data})
}

// holdsMisreadNumber reports whether any number in a document isDecimal or isLongDouble.
func holdsMisreadNumber(text []byte) bool {
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == '-' || '0' <= c && c <= '9'):
			end := len(text) - len(bytes.TrimLeft(text[i:], numberBytes))
			if isDecimal(text[i:end]) || isLongDouble(text[i:end]) {
				return true
			}
			i = end - 1
		}
	}
	return false
}

const (
	numberBytes = "0123456789+-.eE"
	// plainDigits is how many digits a double always holds.
	plainDigits = 15
)

// isLongDouble reports whether text is a number with an exponent, or with a point and many digits.
func isLongDouble(text []byte) bool {
	return len(bytes.TrimLeft(text, numberBytes)) == 0 &&
		(bytes.ContainsAny(text, "eE") || bytes.ContainsRune(text, '.') && len(text) > plainDigits+1)
}

// isDecimal reports whether text is a number that a DECIMAL holds, and that would come back from a
// 64-bit integer or a double with other digits, or with an exponent.
func isDecimal(text []byte) bool {
	const mostDigits, mostDecimals = 65, 30
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	if len(fraction) == 0 && len(whole) <= plainDigits || len(bytes.Trim(whole, "0123456789"))+len(bytes.Trim(fraction, "0123456789")) > 0 ||
		len(whole)+len(fraction) > mostDigits || len(fraction) > mostDecimals {
		return false
	}
	if len(fraction) == 0 {
		_, notSigned := strconv.ParseInt(string(text), 10, 64)
		_, notUnsigned := strconv.ParseUint(string(text), 10, 64)
		return notSigned != nil && notUnsigned != nil
	}
	double, _ := strconv.ParseFloat(string(unsigned), 64)
	var room [mostDigits + 2]byte
	shortest := strconv.AppendFloat(room[:0], double, 'f', -1, 64)
	return len(whole) > plainDigits || 0 < double && double < 1e-15 || !bytes.Equal(shortest, bytes.TrimSuffix(unsigned, []byte(".0")))
}
