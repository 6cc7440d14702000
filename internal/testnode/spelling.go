package testnode

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is a family of types whose values have several spellings.
type kind int

const (
	plain   kind = iota // text, bytes and all else, which have one
	dynamic             // any column of SQLite's
	boolean
	number
	single // a 32-bit float
	bits
	moment
	padded
	document
)

// kinds goes by the names in PostgreSQL's and MySQL's catalogs.
var kinds = map[string]kind{
	"bool": boolean, "float4": single, "float": single, "bit": bits, "bpchar": padded, "json": document, "jsonb": document,
	"int2": number, "int4": number, "int8": number, "numeric": number, "float8": number, "tinyint": number, "smallint": number,
	"mediumint": number, "int": number, "bigint": number, "decimal": number, "double": number, "year": number,
	"date": moment, "time": moment, "timestamp": moment, "timestamptz": moment, "datetime": moment, "interval": moment,
}

func verbatim(c cell) string {
	if c.class != "" {
		return c.class + ":" + c.text.String
	}
	return c.text.String
}

// commonSpelling returns a function that spells alike the equal values of a source's column and a
// target's. The source's type decides, unless it leaves open what the values are.
func commonSpelling(source, target kind) func(cell) string {
	k := source
	if source == dynamic || source == plain && target == document {
		k = target
	}
	respell := map[kind]func(string) string{
		boolean: spellNumber, number: spellNumber, single: spellNumber, moment: spellMoment, document: spellJSON,
		bits:   func(s string) string { return strings.TrimLeft(s, "0") },
		padded: func(s string) string { return strings.TrimRight(s, " ") },
	}[k]
	if source == single && target == single {
		respell = func(s string) string { return spellNumber(shortestSingle(s)) }
	} else if source == single {
		respell = spellSingle
	}
	return func(c cell) string {
		if respell == nil {
			return c.text.String
		}
		return respell(c.text.String)
	}
}

var (
	numberWords = map[string]string{"t": "1", "true": "1", "f": "0", "false": "0", "+Inf": "Infinity", "-Inf": "-Infinity"}
	decimal     = regexp.MustCompile(`^[-+]?\d*\.?\d+([eE][-+]?\d{1,4})?$`)
)

func spellNumber(s string) string {
	if word, known := numberWords[s]; known {
		return word
	}
	if !decimal.MatchString(s) {
		return s
	}
	exact, _ := new(big.Rat).SetString(s)
	digits, _ := exact.FloatPrec()
	return exact.FloatString(digits)
}

// shortestSingle evens out servers that print the same 32-bit float with different digits.
func shortestSingle(s string) string {
	if f, err := strconv.ParseFloat(s, 32); err == nil {
		return strconv.FormatFloat(f, 'g', -1, 32)
	}
	return s
}

// spellSingle also takes a 32-bit float that has been widened to 64 bits.
func spellSingle(s string) string {
	if f, err := strconv.ParseFloat(s, 64); err == nil && float64(float32(f)) == f {
		s = strconv.FormatFloat(f, 'g', -1, 32)
	}
	return spellNumber(s)
}

var clock = regexp.MustCompile(`^(?:(\d+-\d\d-\d\d)[T ])?(-?\d+:\d\d:\d\d)(?:\.(\d*?)0*)?(?:Z|\+00|\+00:00)?( BC)?$`)

func spellMoment(s string) string {
	part := clock.FindStringSubmatch(s)
	if part == nil {
		return s
	}
	date, time, era := part[1], strings.TrimSuffix(part[2]+"."+part[3], "."), part[4]
	if date != "" && time == "00:00:00" {
		time = ""
	}
	return strings.TrimSpace(date+" "+time) + era
}

// spellJSON sorts keys and drops spacing.
func spellJSON(s string) string {
	var (
		object map[string]json.RawMessage
		array  []json.RawMessage
		text   string
		parts  []string
	)
	switch s = strings.TrimSpace(s); {
	case s == "null" || s == "true" || s == "false":
		return s
	case json.Unmarshal([]byte(s), &object) == nil:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			parts = append(parts, fmt.Sprintf("%q:%s", key, spellJSON(string(object[key]))))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case json.Unmarshal([]byte(s), &array) == nil:
		for _, element := range array {
			parts = append(parts, spellJSON(string(element)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json.Unmarshal([]byte(s), &text) == nil:
		return strconv.Quote(text)
	default:
		return spellNumber(s)
	}
}
