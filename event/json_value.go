package event

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AppendValueJSON adds a value that is not absent, as an event's JSON spells it. One that lacks its
// kind's form, as SQLite allows, is written as what it is.
func AppendValueJSON(dst []byte, kind Kind, v Value) []byte {
	switch v.Class {
	case Null:
		return append(dst, "null"...)
	case Integer, Real:
		if kind != KindDecimal && (kind != KindBool || len(v.Data) != 1 || v.Data[0] > '1') {
			return appendJSONNumber(dst, v.Data)
		}
	case Text:
		if kind == KindBool || kind == KindInt || kind == KindFloat {
			return appendJSONText(dst, v.Data)
		}
	case Blob:
		if kind != KindBytes {
			return appendJSONBinary(dst, v.Data)
		}
	}
	switch kind {
	case KindInt, KindFloat:
		return appendJSONNumber(dst, v.Data)
	case KindBool:
		switch string(v.Data) {
		case "t", "1":
			return append(dst, "true"...)
		case "f", "0":
			return append(dst, "false"...)
		}
	case KindBytes:
		return appendJSONBase64(dst, v.Data)
	case KindDate, KindTimestamp, KindInstant:
		return appendJSONDate(dst, v.Data)
	}
	return appendJSONText(dst, v.Data)
}

// appendJSONNumber keeps the digits as they are. What is no JSON number, like NaN, is a string.
func appendJSONNumber(dst, text []byte) []byte {
	rest, _ := bytes.CutPrefix(text, []byte("-"))
	whole := leadingDigits(rest)
	valid := whole == 1 || whole > 1 && rest[0] != '0'
	if rest = rest[whole:]; len(rest) > 0 && rest[0] == '.' {
		fraction := leadingDigits(rest[1:])
		valid, rest = valid && fraction > 0, rest[1+fraction:]
	}
	if len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		exponent := leadingDigits(rest)
		valid, rest = valid && exponent > 0, rest[exponent:]
	}
	if !valid || len(rest) > 0 {
		return appendJSONText(dst, text)
	}
	return append(dst, text...)
}

func leadingDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

// appendJSONDate writes a date or timestamp as ISO 8601 does, and other text, like infinity, as it is.
func appendJSONDate(dst, text []byte) []byte {
	const monthAndDay = len("-01-02")
	digits := leadingDigits(text)
	rest, beforeChrist := bytes.CutSuffix(text[digits:], []byte(" BC"))
	if digits < 4 || digits > 9 || len(rest) < monthAndDay || rest[0] != '-' || rest[3] != '-' || plainPrefix(rest) < len(rest) {
		return appendJSONText(dst, text)
	}
	dst = append(dst, '"')
	switch year := text[:digits]; {
	case beforeChrist:
		// ISO 8601 calls 1 BC the year zero.
		number, _ := strconv.Atoi(string(year))
		if number > 1 {
			dst = append(dst, '-')
		}
		dst = fmt.Appendf(dst, "%04d", max(number-1, 0))
	case digits > 4:
		dst = append(append(dst, '+'), year...)
	default:
		dst = append(dst, year...)
	}
	dst, rest = append(dst, rest[:monthAndDay]...), rest[monthAndDay:]
	if len(rest) > 3 && rest[0] == ' ' && rest[3] == ':' {
		dst, rest = append(dst, 'T'), rest[1:]
		if clock, utc := bytes.CutSuffix(rest, []byte("+00")); utc {
			return append(append(dst, clock...), 'Z', '"')
		}
	}
	return append(append(dst, rest...), '"')
}

func appendJSONBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// appendJSONBinary writes bytes in a place where a string would be taken for text.
func appendJSONBinary(dst, data []byte) []byte {
	return append(appendJSONBase64(append(dst, `{"base64":`...), data), '}')
}

func appendJSONName(dst []byte, name string) []byte {
	return appendJSONText(dst, []byte(strings.ToValidUTF8(name, string(utf8.RuneError))))
}

// appendJSONText writes a string, unless the text is not UTF-8, which no JSON string can hold.
func appendJSONText(dst, text []byte) []byte {
	plain := plainPrefix(text)
	if plain < len(text) && !utf8.Valid(text[plain:]) {
		return appendJSONBinary(dst, text)
	}
	dst = append(dst, '"')
	start := 0
	for i := plain; i < len(text); i++ {
		if escape := jsonEscapes[text[i]]; escape != "" {
			dst = append(append(dst, text[start:i]...), escape...)
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// plainPrefix returns the length of the start of text that is ASCII and needs no escape.
func plainPrefix(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	i := 0
	// Eight bytes at a time: one that is not ASCII, or that borrows in a subtraction, gets its high bit set.
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		if (word|(word-' '*ones)|((word^'"'*ones)-ones)|((word^'\\'*ones)-ones))&highBits != 0 {
			break
		}
	}
	for i < len(text) && jsonPlain[text[i]] {
		i++
	}
	return i
}

var jsonEscapes, jsonPlain = func() (escapes [256]string, plain [256]bool) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	escapes['"'], escapes['\\'], escapes['\n'], escapes['\r'], escapes['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	for c := range utf8.RuneSelf {
		plain[c] = escapes[c] == ""
	}
	return escapes, plain
}()
