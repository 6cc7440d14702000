package convert

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/sqlsync-io/sqlsync/event"
)

// The deepest nesting that each engine takes.
const mysqlDepth, mariaDBDepth = 100, 31

// document is the room that reading a JSON document needs.
type document struct {
	keys   []uint64 // hashes of the keys of all open objects
	starts []int    // where the keys of each open object or array start
	text   []byte   // the last string, unescaped
}

var documents = sync.Pool{New: func() any { return new(document) }}

// appendJSON appends a document that the target will keep whole. A target that parses it may
// still change its spacing and the order of its keys. nul is the rule for U+0000.
func (p *pair) appendJSON(dst, data []byte, nul string) ([]byte, *flaw) {
	if !utf8.Valid(data) || !json.Valid(data) {
		return nil, wrongType
	}
	jsonb := p.to.Type.Base == "jsonb"
	if p.to.engine == event.Postgres && !jsonb {
		return append(dst, data...), nil
	}
	d := documents.Get().(*document)
	defer documents.Put(d)
	d.keys, d.starts = d.keys[:0], d.starts[:0]
	for len(data) > 0 {
		size := 1
		var f *flaw
		switch b := data[0]; {
		case b == '"':
			if dst, data, f = d.appendString(dst, data, jsonb, nul); f != nil {
				return nil, f
			}
			continue
		case b == ':':
			d.keys = append(d.keys, xxhash.Sum64(d.text))
		case b == '{' || b == '[':
			d.starts = append(d.starts, len(d.keys))
			if p.to.engine == event.MySQL && len(d.starts) > mysqlDepth || p.to.engine == event.MariaDB && len(d.starts) > mariaDBDepth {
				f = nestedTooDeep
			}
		case b == '}' || b == ']':
			if d.close() && p.to.engine != event.MariaDB {
				f = repeatedKey
			}
		case b == '-' || b-'0' <= 9:
			size = len(data) - len(bytes.TrimLeft(data, "0123456789+-.eE"))
			if p.to.engine == event.MySQL && !mysqlKeepsNumber(data[:size]) {
				f = roundedJSON
			}
		}
		if f != nil {
			return nil, f
		}
		dst, data = append(dst, data[:size]...), data[size:]
	}
	return dst, nil
}

// close ends an object or array, and reports whether it repeats a key.
func (d *document) close() (repeats bool) {
	last := len(d.starts) - 1
	keys := d.keys[d.starts[last]:]
	d.keys, d.starts = d.keys[:d.starts[last]], d.starts[:last]
	slices.Sort(keys)
	return len(slices.Compact(keys)) < len(keys)
}

// appendString moves the string at the start of a valid document to dst, and unescapes it into d.text.
func (d *document) appendString(dst, data []byte, refusesNUL bool, nul string) (out, rest []byte, f *flaw) {
	dst, data, d.text = append(dst, '"'), data[1:], d.text[:0]
	for {
		plain := bytes.IndexAny(data, `"\`)
		dst, d.text, data = append(dst, data[:plain]...), append(d.text, data[:plain]...), data[plain:]
		if data[0] == '"' {
			return append(dst, '"'), data[1:], nil
		}
		r, size := unescape(data)
		switch {
		case r != 0 || !refusesNUL:
			dst, d.text = append(dst, data[:size]...), utf8.AppendRune(d.text, r)
		case nul == replace:
			dst, d.text = utf8.AppendRune(dst, utf8.RuneError), utf8.AppendRune(d.text, utf8.RuneError)
		case nul != strip:
			return nil, nil, nulInText
		}
		data = data[size:]
	}
}

// unescape reads a valid escape, or a pair of surrogates.
func unescape(data []byte) (r rune, size int) {
	if data[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, data[1])]), 2
	}
	unit := func(digits []byte) rune {
		var pair [2]byte
		_, _ = hex.Decode(pair[:], digits) // the document is valid
		return rune(pair[0])<<8 | rune(pair[1])
	}
	if r = unit(data[2:6]); utf16.IsSurrogate(r) && bytes.HasPrefix(data[6:], []byte(`\u`)) {
		if joined := utf16.DecodeRune(r, unit(data[8:12])); joined != utf8.RuneError {
			return joined, 12
		}
	}
	return r, 6
}

// mysqlKeepsNumber reports whether MySQL prints a JSON number as the same number. It keeps
// integers of 64 bits. Of the others it makes a double, by one multiplication or division that
// need not give the nearest, so only those are sure whose digits and power of ten are exact doubles.
func mysqlKeepsNumber(text []byte) bool {
	d, _ := parseDecimal(text)
	if d.count() == 0 || !bytes.ContainsAny(text, ".eE") && d.fitInteger(64, !d.negative) == nil {
		return true
	}
	power, digits := 0, 0.0
	mantissa := text
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		mantissa = text[:at]
	}
	for _, b := range mantissa {
		if b-'0' <= 9 && (digits > 0 || b != '0') {
			digits, power = digits*10+float64(b-'0'), power+1
		}
	}
	power = d.point - power
	if digits >= 1<<53 || power < -22 || power > 22 {
		return false
	}
	if power < 0 {
		return d.isPrintedBy(digits/math.Pow10(-power), 64)
	}
	return d.isPrintedBy(digits*math.Pow10(power), 64)
}
