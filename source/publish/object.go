package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// object walks the members of a JSON object that has passed json.Valid. Decoding into a map
// instead would take most of a node's time.
type object []byte

func asObject(value []byte) (object, bool) {
	value = skipSpace(value)
	if len(value) == 0 || value[0] != '{' {
		return nil, false
	}
	return value[1:], true
}

// next returns a member's name and value as they are written, or nil after the last.
func (o *object) next() (name, value []byte) {
	rest := skipSpace(*o)
	if rest[0] == ',' {
		rest = skipSpace(rest[1:])
	}
	if rest[0] == '}' {
		return nil, nil
	}
	name = rest[:stringSize(rest)]
	rest = skipSpace(skipSpace(rest[len(name):])[1:])
	value = rest[:valueSize(rest)]
	*o = rest[len(value):]
	return name, value
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func stringSize(text []byte) int {
	i := 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// valueSize measures a value that lies within an object.
func valueSize(text []byte) (size int) {
	if text[0] == '"' {
		return stringSize(text)
	}
	for depth := 0; ; size++ {
		switch c := text[size]; {
		case c == '"':
			size += stringSize(text[size:]) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c <= ' '):
			return size
		case c == '}' || c == ']':
			depth--
		}
	}
}

var errNoString = errors.New("it must be a string")

// unquote returns the text of a string.
func unquote(value []byte) ([]byte, error) {
	if len(value) == 0 || value[0] != '"' {
		return nil, errNoString
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], nil
	}
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return nil, err
	}
	// Unmarshal silently puts the replacement character for half a surrogate pair.
	const replacement = "\ufffd"
	if n := strings.Count(text, replacement); n > 0 && n > bytes.Count(value, []byte(replacement))+bytes.Count(bytes.ToLower(value), []byte(`\ufffd`)) {
		return nil, errors.New("it has half a surrogate pair, which is no character")
	}
	return []byte(text), nil
}
