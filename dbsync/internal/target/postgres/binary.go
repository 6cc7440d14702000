package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"
)

// Reading text costs a server about a third of an insert, so common types are sent in binary form.

// encoder appends the binary form of a value's text. It returns nil for a value that is rare
// enough to leave to the server, such as a date BC.
type encoder func(to, text []byte) []byte

// binaryType is a type with an encoder. One without an array's element id is sent in arrays as text.
type binaryType struct {
	encode encoder
	oid    uint32
}

const textOID = 25

// binaryTypes is keyed by event.Type.Base.
var binaryTypes = map[string]binaryType{
	"boolean":                     {encodeBool, 16},
	"bytea":                       {encodeVerbatim, 17},
	"bigint":                      {encodeInt(8), 20},
	"smallint":                    {encodeInt(2), 21},
	"integer":                     {encodeInt(4), 23},
	"text":                        {encodeVerbatim, textOID},
	"real":                        {encodeFloat32, 700},
	"double precision":            {encodeFloat64, 701},
	"date":                        {encodeDate, 1082},
	"timestamp without time zone": {encodeTimestamp(""), 1114},
	"timestamp with time zone":    {encodeTimestamp("+00"), 1184},
	"numeric":                     {encodeNumeric, 1700},
	"uuid":                        {encodeUUID, 2950},
	"character varying":           {encode: encodeVerbatim},
	"bpchar":                      {encode: encodeVerbatim},
	"json":                        {encode: encodeVerbatim},
	"jsonb":                       {encode: func(to, text []byte) []byte { return append(append(to, 1), text...) }},
}

func encodeVerbatim(to, text []byte) []byte { return append(to, text...) }

func encodeBool(to, text []byte) []byte {
	switch string(text) {
	case "t":
		return append(to, 1)
	case "f":
		return append(to, 0)
	}
	return nil
}

func encodeInt(size int) encoder {
	return func(to, text []byte) []byte {
		n, plain := number(text)
		if !plain || n>>(size*8-1) != 0 {
			var err error
			if n, err = strconv.ParseInt(string(text), 10, size*8); err != nil {
				return nil
			}
		}
		return binary.BigEndian.AppendUint64(to, uint64(n)<<(64-size*8))[:len(to)+size]
	}
}

// number reads up to 18 digits, and nothing else.
func number(digits []byte) (n int64, ok bool) {
	for _, digit := range digits {
		if digit -= '0'; digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, len(digits) > 0 && len(digits) <= 18
}

func encodeFloat32(to, text []byte) []byte {
	f, err := strconv.ParseFloat(string(text), 32)
	if err != nil || f == 0 && len(text) > 2 { // the server refuses an underflow
		return nil
	}
	return binary.BigEndian.AppendUint32(to, math.Float32bits(float32(f)))
}

func encodeFloat64(to, text []byte) []byte {
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(f) || f == 0 && len(text) > 3 {
		return nil
	}
	return binary.BigEndian.AppendUint64(to, math.Float64bits(f))
}

func encodeUUID(to, text []byte) []byte {
	if len(text) != 36 {
		return nil
	}
	for _, group := range [...][2]int{{0, 8}, {9, 13}, {14, 18}, {19, 23}, {24, 36}} {
		var err error
		if to, err = hex.AppendDecode(to, text[group[0]:group[1]]); err != nil {
			return nil
		}
	}
	return to
}

const (
	dateLength      = len("2006-01-02")
	timestampLength = len("2006-01-02 15:04:05")
	secondsPerDay   = 24 * 60 * 60
	epoch           = 946684800 // 2000-01-01, from which the server counts
)

// fields reads three numbers around two separators, as in a date or a time of day.
func fields(text []byte, separator byte) (a, b, c int64, ok bool) {
	n := len(text)
	a, okA := number(text[:n-6])
	b, okB := number(text[n-5 : n-3])
	c, okC := number(text[n-2:])
	return a, b, c, okA && okB && okC && text[n-6] == separator && text[n-3] == separator
}

func days(text []byte) (int64, bool) {
	year, month, day, ok := fields(text, '-')
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	ok = ok && year > 0 && month >= 1 && month <= 12 && day >= 1 && (day <= 28 || date.Day() == int(day))
	return (date.Unix() - epoch) / secondsPerDay, ok
}

func encodeDate(to, text []byte) []byte {
	if len(text) != dateLength {
		return nil
	}
	n, ok := days(text)
	if !ok {
		return nil
	}
	return binary.BigEndian.AppendUint32(to, uint32(n))
}

func encodeTimestamp(zone string) encoder {
	return func(to, text []byte) []byte {
		end := len(text) - len(zone)
		if end < timestampLength || string(text[end:]) != zone {
			return nil
		}
		day, okDay := days(text[:dateLength])
		hour, minute, second, okTime := fields(text[dateLength+1:timestampLength], ':')
		if !okDay || !okTime || hour > 23 || minute > 59 || second > 59 {
			return nil
		}
		var micros int64
		if fraction := text[timestampLength:end]; len(fraction) > 0 {
			var ok bool
			if micros, ok = number(fraction[1:]); !ok || fraction[0] != '.' || len(fraction) > 7 {
				return nil
			}
			for range 7 - len(fraction) {
				micros *= 10
			}
		}
		return binary.BigEndian.AppendUint64(to, uint64((day*secondsPerDay+hour*3600+minute*60+second)*1e6+micros))
	}
}

// encodeNumeric writes the number of groups, the weight of the first, the sign and the scale, then
// groups of four digits, aligned at the point. The server strips groups of zeros itself.
func encodeNumeric(to, text []byte) []byte {
	var sign uint16
	if len(text) > 0 && text[0] == '-' {
		sign, text = 0x4000, text[1:]
	}
	whole := 0
	for whole < len(text) && text[whole] != '.' {
		whole++
	}
	scale := max(len(text)-whole-1, 0)
	if whole == 0 || len(text) > 1000 {
		return nil
	}
	before, after := (whole+3)/4, (scale+3)/4
	for _, field := range [...]uint16{uint16(before + after), uint16(before - 1), sign, uint16(scale)} {
		to = binary.BigEndian.AppendUint16(to, field)
	}
	var group uint16
	filled := before*4 - whole
	for i, digit := range text {
		if i == whole {
			continue
		}
		if digit -= '0'; digit > 9 {
			return nil
		}
		if group, filled = group*10+uint16(digit), filled+1; filled == 4 {
			to, group, filled = binary.BigEndian.AppendUint16(to, group), 0, 0
		}
	}
	if filled > 0 {
		to = binary.BigEndian.AppendUint16(to, group*[...]uint16{1: 1000, 2: 100, 3: 10}[filled])
	}
	return to
}
