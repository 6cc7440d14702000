package mysql

import (
	"bytes"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
)

// Most older character sets have codes that stand for no Unicode character. The server stores them,
// and converts them to a substitute without a word. A text that holds one is passed on as the byte
// Unmapped and then its stored bytes, so that it is never taken for UTF-8 or for another text.

// Unmapped starts a text that has no form in Unicode.
const Unmapped = 0xff

// substitute returns what the server makes of such a code, or nil if the type has none.
func substitute(t *event.Type) []byte {
	if t.Kind != event.KindText {
		return nil
	}
	switch t.Charset {
	case "", "utf8mb4", "utf8mb3", "utf8", "latin1", "ucs2", "utf16", "utf16le", "utf32":
		return nil
	case "tis620":
		return replacementCharacter
	}
	return questionMark
}

var questionMark, replacementCharacter = []byte("?"), []byte("\uFFFD")

// MayBeUnmapped reports whether a value of the type can start with Unmapped.
func MayBeUnmapped(t *event.Type) bool { return substitute(t) != nil }

// MarkUnmapped returns converted, unless that lost one of the stored codes. It reuses its room.
func MarkUnmapped(t *event.Type, converted, stored []byte) []byte {
	mark := substitute(t)
	if mark == nil {
		return converted
	}
	own := 0
	if bytes.Equal(mark, questionMark) { // whose byte is part of no other code
		own = bytes.Count(stored, mark)
	}
	if bytes.Count(converted, mark) == own {
		return converted
	}
	return append(append(converted[:0], Unmapped), stored...)
}

// unmappedBytes is SQL for a column's stored bytes if converting them loses a code, and else NULL.
func unmappedBytes(c event.Column) string {
	return fmt.Sprintf("IF(LOCATE(X'%x', CAST(CONVERT(REPLACE(%s, '?', '') USING utf8mb4) AS BINARY)), CAST(%[2]s AS BINARY), NULL)",
		substitute(&c.Type), Quoter.Name(c.Name))
}

// unmappedScanner reads unmappedBytes, which follows its column.
type unmappedScanner struct{ *Scanner }

func (u unmappedScanner) Scan(value any) error {
	if stored, lost := value.([]byte); lost {
		u.row = append(append(u.row[:u.last].AppendHeader(event.Plain, 1+len(stored)), Unmapped), stored...)
	}
	return nil
}
