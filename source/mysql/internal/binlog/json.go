package binlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// appendJSON prints a document in MySQL's binary form exactly as the server prints it.
func appendJSON(out, stored []byte) ([]byte, error) {
	if len(stored) == 0 { // what a NOT NULL column holds when it was given nothing
		return append(out, "null"...), nil
	}
	return appendJSONValue(out, stored[0], stored[1:], jsonRoom{levels: mostJSONLevels, end: len(out) + mostJSONGrowth*len(stored)})
}

// No document of a server's comes near these: MySQL allows 100 levels, and an escape takes six bytes.
const mostJSONLevels, mostJSONGrowth = 1000, 16

// jsonRoom bounds the work on a damaged document, whose offsets may lead to one value many times.
type jsonRoom struct{ levels, end int }

func appendJSONValue(out []byte, kind byte, b []byte, room jsonRoom) ([]byte, error) {
	if room.levels--; room.levels < 0 || len(out) > room.end {
		return nil, errors.New("a JSON document is nested too deeply, or its values overlap")
	}
	switch kind {
	case replication.JSONB_SMALL_OBJECT, replication.JSONB_SMALL_ARRAY:
		return appendJSONContainer(out, b, 2, kind == replication.JSONB_SMALL_OBJECT, room)
	case replication.JSONB_LARGE_OBJECT, replication.JSONB_LARGE_ARRAY:
		return appendJSONContainer(out, b, 4, kind == replication.JSONB_LARGE_OBJECT, room)
	case replication.JSONB_LITERAL:
		return append(out, [...]string{"null", "true", "false"}[b[0]]...), nil
	case replication.JSONB_INT16, replication.JSONB_UINT16:
		return appendInteger(out, b[:2], kind == replication.JSONB_UINT16), nil
	case replication.JSONB_INT32, replication.JSONB_UINT32:
		return appendInteger(out, b[:4], kind == replication.JSONB_UINT32), nil
	case replication.JSONB_INT64, replication.JSONB_UINT64:
		return appendInteger(out, b[:8], kind == replication.JSONB_UINT64), nil
	case replication.JSONB_DOUBLE:
		return appendJSONDouble(out, math.Float64frombits(binary.LittleEndian.Uint64(b))), nil
	case replication.JSONB_STRING:
		return appendJSONString(out, sized(b)), nil
	case replication.JSONB_OPAQUE:
		return appendJSONOpaque(out, b[0], sized(b[1:])), nil
	}
	return nil, fmt.Errorf("a JSON value has the unknown type %d", kind)
}

func sized(b []byte) []byte {
	size, n := binary.Uvarint(b)
	return b[n:][:size]
}

// appendJSONContainer reads a count, a size, a table of keys if it is an object, and a table of
// values. Numbers in them are width bytes long.
func appendJSONContainer(out, b []byte, width int, object bool, room jsonRoom) (_ []byte, err error) {
	count, keys := int(littleEndian(b[:width])), b[2*width:]
	values, brackets := keys, "[]"
	if object {
		values, brackets = keys[count*(width+2):], "{}"
	}
	out = append(out, brackets[0])
	for i := range count {
		if i > 0 {
			out = append(out, ", "...)
		}
		if object {
			key := b[littleEndian(keys[:width]):][:binary.LittleEndian.Uint16(keys[width:])]
			out, keys = append(appendJSONString(out, key), ": "...), keys[width+2:]
		}
		kind, value := values[0], values[1:1+width]
		inline := kind >= replication.JSONB_LITERAL && kind <= replication.JSONB_UINT16 ||
			width == 4 && (kind == replication.JSONB_INT32 || kind == replication.JSONB_UINT32)
		if !inline {
			value = b[max(littleEndian(value), 1):]
		}
		if out, err = appendJSONValue(out, kind, value, room); err != nil {
			return nil, err
		}
		values = values[1+width:]
	}
	return append(out, brackets[1]), nil
}

var jsonEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendJSONString(out, text []byte) []byte {
	out = append(out, '"')
	for _, c := range text {
		switch {
		case jsonEscapes[c] != 0:
			out = append(out, '\\', jsonEscapes[c])
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// appendJSONDouble uses an exponent only far from one, and keeps a whole number recognisable as a double.
func appendJSONDouble(out []byte, f float64) []byte {
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	_, decimals, _ := bytes.Cut(mantissa, []byte("."))
	whole := len(decimals) <= exponent || f == 0
	if exponent < -15 || exponent >= 15 && whole {
		return strconv.AppendInt(append(append(out, mantissa...), 'e'), int64(exponent), 10)
	}
	if out = strconv.AppendFloat(out, f, 'f', -1, 64); whole {
		out = append(out, ".0"...)
	}
	return out
}

// appendJSONOpaque prints a value that has one of SQL's types.
func appendJSONOpaque(out []byte, sqlType byte, b []byte) []byte {
	switch sqlType {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return appendDecimal(out, b[2:], int(b[0]), int(b[1]))
	case mysql.MYSQL_TYPE_VAR_STRING:
		return appendJSONString(out, b)
	case mysql.MYSQL_TYPE_DATE:
		return append(appendPackedDate(append(out, '"'), binary.LittleEndian.Uint64(b)>>24), '"')
	case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		packed := int64(binary.LittleEndian.Uint64(b))
		if out = append(out, '"'); packed < 0 {
			out, packed = append(out, '-'), -packed
		}
		if sqlType == mysql.MYSQL_TYPE_TIME {
			out = appendPackedClock(out, uint64(packed)>>24)
		} else {
			out = appendPackedDatetime(out, uint64(packed)>>24)
		}
		return append(appendPadded(append(out, '.'), uint64(packed)&(1<<24-1), 6), '"')
	}
	const bytesPerLine = 57
	out = fmt.Appendf(out, `"base64:type%d:`, sqlType)
	for ; len(b) > bytesPerLine; b = b[bytesPerLine:] {
		out = append(base64.StdEncoding.AppendEncode(out, b[:bytesPerLine]), `\n`...)
	}
	return append(base64.StdEncoding.AppendEncode(out, b), '"')
}
