package verify

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// respeller appends a value in a spelling that its column would keep alike for both sides.
type respeller func(dst []byte, v event.Value) []byte

// respellerFor returns nil for a column that gives back the very bytes that it was given.
func respellerFor(from, to event.Column, source, target event.Engine) respeller {
	switch t := to.Type; {
	case source == target && from.Type.Native == t.Native:
		return nil
	case target == event.SQLite:
		return func(dst []byte, v event.Value) []byte {
			if v.Class == event.Real {
				return appendFloat(dst, v.Data, 64)
			}
			return append(dst, v.Data...)
		}
	case t.Kind == event.KindFloat:
		signless := source == event.MariaDB || target == event.MariaDB
		return func(dst []byte, v event.Value) []byte {
			if signless && string(v.Data) == "-0" { // MariaDB shows no negative zero
				v.Data = v.Data[1:]
			}
			return appendFloat(dst, v.Data, int(t.Size))
		}
	case t.Kind == event.KindJSON && (t.Base == "jsonb" || target == event.MySQL):
		return func(dst []byte, v event.Value) []byte { return appendDocument(dst, v.Data) }
	}
	return nil
}

func appendFloat(dst, text []byte, bits int) []byte {
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return append(dst, text...)
	}
	return strconv.AppendFloat(dst, f, 'b', -1, 64)
}

// appendDocument disregards spacing, escapes, the order of keys and the notation of numbers.
func appendDocument(dst, text []byte) []byte {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) == nil {
		if sorted, err := json.Marshal(withPlainNumbers(document)); err == nil {
			text = sorted
		}
	}
	return append(dst, text...)
}

func withPlainNumbers(node any) any {
	switch node := node.(type) {
	case json.Number:
		return plainNumber(string(node))
	case []any:
		for i := range node {
			node[i] = withPlainNumbers(node[i])
		}
	case map[string]any:
		for key := range node {
			node[key] = withPlainNumbers(node[key])
		}
	}
	return node
}

// plainNumber returns a number's significant digits and their power of ten.
func plainNumber(text string) json.Number {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	power := big.NewInt(int64(len(whole) - len(digits)))
	if written, valid := new(big.Int).SetString(exponent, 10); valid {
		power.Add(power, written)
	}
	if digits = strings.TrimLeft(digits, "0"); negative {
		digits = "-" + digits
	}
	return json.Number(digits + "e" + power.String())
}
