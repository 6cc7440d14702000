package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// object walks the members of a JSON object, and checks its syntax but for that within nested
// objects and arrays. Leaving that to encoding/json would take most of a node's time.
type object struct {
	rest      []byte
	started   bool
	malformed bool
}

func asObject(value []byte) (object, bool) {
	rest, isObject := bytes.CutPrefix(value, []byte{'{'})
	return object{rest: rest}, isObject
}

// next returns a member's name and value as they are written. It returns nil after the last, and
// when the object turns out to be malformed.
func (o *object) next() (name, value []byte) {
	if o.rest = skipSpace(o.rest); string(o.rest) == "}" {
		return nil, nil
	}
	if o.started {
		o.expect(',')
	}
	o.started, name = true, o.value()
	o.expect(':')
	if value = o.value(); o.malformed || name[0] != '"' {
		o.malformed = true
		return nil, nil
	}
	return name, value
}

func (o *object) expect(sign byte) {
	if o.rest = skipSpace(o.rest); len(o.rest) == 0 || o.rest[0] != sign {
		o.malformed = true
		return
	}
	o.rest = skipSpace(o.rest[1:])
}

func (o *object) value() (value []byte) {
	var size int
	var plain bool
	switch text := o.rest; {
	case len(text) == 0:
	case text[0] == '"':
		size, plain = stringSize(text)
	case text[0] == '{' || text[0] == '[':
		size, plain = nestedSize(text), true
	default:
		for size < len(text) && text[size] > ' ' && text[size] != ',' && text[size] != '}' {
			size++
		}
		plain = isSmallInteger(text[:size])
	}
	value, o.rest = o.rest[:size], o.rest[size:]
	o.malformed = o.malformed || !plain && !json.Valid(value)
	return value
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

// stringSize also reports whether the string is plain: closed, and without escapes or controls.
func stringSize(text []byte) (size int, plain bool) {
	plain = true
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c > '\\':
		case c == '"':
			return i + 1, plain
		case c == '\\':
			i, plain = i+1, false
		case c < ' ':
			plain = false
		}
	}
	return len(text), false
}

// nestedSize measures an object or array. One that is not closed takes all the text.
func nestedSize(text []byte) int {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			size, _ := stringSize(text[i:])
			i += size - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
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
