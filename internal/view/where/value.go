package where

import (
	"bytes"
	"cmp"
	"math/big"

	"github.com/sqlsync-io/sqlsync/event"
)

// class orders values of different sorts, as PostgreSQL does among numbers and SQLite beyond them.
type class uint8

const (
	null class = iota
	minusInfinity
	number // also a truth, as 0 or 1, and a time of day, in seconds
	infinity
	notANumber
	moment
	text
	blob
)

// value is a number in small or else in exact, a moment's year in small and the rest of its text
// in data, or a text or blob in data.
type value struct {
	class class
	small int64
	exact *big.Rat
	data  []byte
}

func truth(is bool) value {
	if is {
		return value{class: number, small: 1}
	}
	return value{class: number}
}

func (v value) isTrue() bool {
	return v.class == number && (v.small != 0 || v.exact != nil && v.exact.Sign() != 0)
}

func (v value) isFalse() bool { return v.class != null && !v.isTrue() }

// compare orders values that are not NULL.
func compare(a, b value) int {
	switch {
	case a.class != b.class:
		return cmp.Compare(a.class, b.class)
	case a.exact != nil || b.exact != nil:
		return a.rat().Cmp(b.rat())
	case a.small != b.small:
		return cmp.Compare(a.small, b.small)
	}
	return bytes.Compare(a.data, b.data)
}

// sort is what is known of a term's values before any row is seen.
type sort string

const (
	anything   sort = "a value"
	aCondition sort = "a condition"
	aNumber    sort = "a number"
	aText      sort = "a text"
	aUUID      sort = "a UUID"
	aMoment    sort = "a date or timestamp"
	aClock     sort = "a time of day"
)

// reading returns the sort of a column, and how its Plain values are read.
func reading(t event.Type) (sort, func([]byte) value) {
	switch t.Kind {
	case event.KindBool:
		return aCondition, func(data []byte) value { return truth(string(data) == "t") }
	case event.KindInt, event.KindDecimal, event.KindFloat:
		return aNumber, readNumber
	case event.KindDate, event.KindTimestamp, event.KindInstant:
		return aMoment, readMoment
	case event.KindTime:
		return aClock, readClock
	case event.KindUUID:
		return aUUID, readText
	case event.KindAny:
		return anything, readText
	case event.KindText:
		if t.Fixed {
			return aText, func(data []byte) value { return readText(bytes.TrimRight(data, " ")) }
		}
	}
	return aText, readText
}

func readText(data []byte) value { return value{class: text, data: data} }

// readStored reads one of SQLite's storage classes, from a column of the given sort.
func readStored(v event.Value, of sort) value {
	switch {
	case v.Class == event.Integer || v.Class == event.Real:
		return readNumber(v.Data)
	case v.Class == event.Blob && of != aText:
		return value{class: blob, data: v.Data}
	}
	if read, ok := readAs(of, v.Data); ok {
		return read
	}
	return readText(v.Data)
}

// readAs reads a text that someone wrote for a value of the given sort.
func readAs(of sort, written []byte) (v value, ok bool) {
	switch of {
	case aMoment:
		return parseMoment(string(written))
	case aClock:
		v = readClock(written)
		return v, v.class != null
	case aUUID:
		return readText(bytes.ToLower(written)), true
	}
	return readText(written), true
}
