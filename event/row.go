package event

import "encoding/binary"

// Class says how to read a value's bytes.
type Class uint8

const (
	// Null is SQL's NULL.
	Null Class = iota
	// Absent stands for a value that the source did not send.
	Absent
	// Plain is a value in the form of its column's Kind.
	Plain
	// Integer, Real, Text and Blob are SQLite's storage classes, which it keeps per value
	// whatever the column declares. They have the forms of KindInt, KindFloat, KindText and
	// KindBytes. Values of a SQLite table are never Plain.
	Integer
	Real
	Text
	Blob

	classBits = 3
)

// Value is one column of one row. Data points into the row.
type Value struct {
	Class Class
	Data  []byte
}

// HasData reports whether the value is neither NULL nor absent.
func (v Value) HasData() bool { return v.Class >= Plain }

// Row holds one value for each column of its table, each as a uvarint of length and class,
// then its bytes. Rows with equal values are equal as bytes. Build one by appending to nil.
type Row []byte

// AppendHeader starts a value. The caller appends exactly size bytes.
func (r Row) AppendHeader(class Class, size int) Row {
	return binary.AppendUvarint(r, uint64(size)<<classBits|uint64(class))
}

// Append adds a value.
func (r Row) Append(v Value) Row { return append(r.AppendHeader(v.Class, len(v.Data)), v.Data...) }

// AppendString adds a value whose bytes are in a string.
func (r Row) AppendString(class Class, data string) Row {
	return append(r.AppendHeader(class, len(data)), data...)
}

// Next returns the first value and the rest of a row that is not empty.
func (r Row) Next() (Value, Row) {
	header, start := uint64(r[0]), 1
	if header >= 0x80 {
		header, start = binary.Uvarint(r)
	}
	end := start + int(header>>classBits)
	return Value{Class(header & (1<<classBits - 1)), r[start:end:end]}, r[end:]
}

// At returns the value of one column. To read several, use Values.
func (r Row) At(column int) (v Value) {
	for range column + 1 {
		v, r = r.Next()
	}
	return v
}

// Values returns all values, reusing the room in buffer.
func (r Row) Values(buffer []Value) []Value {
	buffer = buffer[:0]
	for len(r) > 0 {
		var v Value
		v, r = r.Next()
		buffer = append(buffer, v)
	}
	return buffer
}

// Complete reports whether no value is absent.
func (r Row) Complete() bool {
	for len(r) > 0 {
		var v Value
		if v, r = r.Next(); v.Class == Absent {
			return false
		}
	}
	return true
}

// AppendMerged adds the values of newer, taking those that are absent from older.
func (r Row) AppendMerged(older, newer Row) Row {
	for len(newer) > 0 {
		var was, is Value
		was, older = older.Next()
		if is, newer = newer.Next(); is.Class == Absent {
			is = was
		}
		r = r.Append(is)
	}
	return r
}
