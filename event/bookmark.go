package event

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

const (
	// MaxBookmarkSize is the longest text that ParseBookmark reads.
	MaxBookmarkSize = 4096

	positionDigits = 16
	escape         = '~'
)

// Bookmark is an event's id, and where a subscriber resumes. Its text is safe in a URL, a header
// and a shell, since a name's bytes other than letters, digits and "_" are written as "~" and hex:
//
//	00000000016b3748-2-public.orders      a transaction's third change to the table
//	00000000016b3748                      the end of that transaction
//	00000000016b3748-r9f0c…-public.orders a copied row, which is no place to resume from
type Bookmark struct {
	Position Position
	// Table is zero in the bookmark of a transaction's end.
	Table   TableName
	Ordinal uint32
	// Copied marks a row of a copy. It has a Digest for an Ordinal, since two copies at one position
	// may order their rows differently.
	Copied bool
	Digest [12]byte
}

// BookmarkError reports text that is not a bookmark.
type BookmarkError struct{ Text string }

func (e *BookmarkError) Error() string {
	return fmt.Sprintf("%.80q is not a bookmark: pass an event's id, such as 00000000016b3748-0-public.orders", e.Text)
}

// Bookmark names the event. That of a streamed event is the same on every node and at every delivery.
func (e *Event) Bookmark() Bookmark {
	b := Bookmark{Position: e.Transaction.Position, Table: e.Table.TableName, Ordinal: e.Ordinal}
	if e.Op == OpRead {
		digest := sha256.Sum256(e.After)
		b.Copied, b.Ordinal, b.Digest = true, 0, [12]byte(digest[:])
		if len(e.Table.Key) == 0 { // its rows may be equal
			le.PutUint32(b.Digest[:], le.Uint32(digest[:])^e.Ordinal)
		}
	}
	return b
}

// ID is the text of the event's Bookmark.
func (e *Event) ID() string { return e.Bookmark().String() }

// AppendID adds the event's ID.
func (e *Event) AppendID(to []byte) []byte { return e.Bookmark().Append(to) }

// IsEnd reports whether the bookmark stands for the end of a transaction, and names no event.
func (b Bookmark) IsEnd() bool { return b.Table == TableName{} }

// Covers reports whether other is known to lie at or before b. Bookmarks do not tell the order of
// one transaction's changes to different tables.
func (b Bookmark) Covers(other Bookmark) bool {
	if b.Position != other.Position {
		return b.Position > other.Position
	}
	return b.IsEnd() || b.Table == other.Table && b.Ordinal >= other.Ordinal
}

func (b Bookmark) String() string { return string(b.Append(make([]byte, 0, 64))) }

// Append adds the bookmark's text, which needs no escaping in JSON.
func (b Bookmark) Append(to []byte) []byte {
	var number [8]byte
	to = hex.AppendEncode(to, binary.BigEndian.AppendUint64(number[:0], uint64(b.Position)))
	if b.IsEnd() {
		return to
	}
	if b.Copied {
		to = hex.AppendEncode(append(to, "-r"...), b.Digest[:])
	} else {
		to = strconv.AppendUint(append(to, '-'), uint64(b.Ordinal), 10)
	}
	to = append(to, '-')
	if b.Table.Schema != "" {
		to = append(appendEscaped(to, b.Table.Schema), '.')
	}
	return appendEscaped(to, b.Table.Name)
}

func appendEscaped(to []byte, name string) []byte {
	start := 0
	for i := range len(name) {
		if c := name[i]; c|0x20-'a' >= 26 && c-'0' >= 10 && c != '_' {
			to = hex.AppendEncode(append(append(to, name[start:i]...), escape), []byte{c})
			start = i + 1
		}
	}
	return append(to, name[start:]...)
}

// ParseBookmark reads what String writes, and nothing else. The error is a *BookmarkError.
func ParseBookmark(text string) (Bookmark, error) {
	if len(text) < positionDigits || len(text) > MaxBookmarkSize {
		return Bookmark{}, &BookmarkError{text}
	}
	// Whatever is malformed fails the comparison at the end.
	position, _ := strconv.ParseUint(text[:positionDigits], 16, 64)
	b := Bookmark{Position: Position(position)}
	if place, table, found := strings.Cut(strings.TrimPrefix(text[positionDigits:], "-"), "-"); found {
		if place, b.Copied = strings.CutPrefix(place, "r"); b.Copied {
			digest, _ := hex.DecodeString(place)
			copy(b.Digest[:], digest)
		} else {
			ordinal, _ := strconv.ParseUint(place, 10, 32)
			b.Ordinal = uint32(ordinal)
		}
		dot := strings.IndexByte(table, '.')
		b.Table = TableName{Schema: unescape(table[:max(dot, 0)]), Name: unescape(table[dot+1:])}
	}
	if string(b.Append(make([]byte, 0, 128))) != text {
		return Bookmark{}, &BookmarkError{text}
	}
	return b, nil
}

func unescape(text string) string {
	if strings.IndexByte(text, escape) < 0 {
		return text
	}
	parts := strings.Split(text, string(escape))
	name := []byte(parts[0])
	for _, part := range parts[1:] {
		digits := min(len(part), 2)
		name, _ = hex.AppendDecode(name, []byte(part[:digits]))
		name = append(name, part[digits:]...)
	}
	return string(name)
}

// MarshalText implements encoding.TextMarshaler.
func (b Bookmark) MarshalText() ([]byte, error) { return b.Append(nil), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bookmark) UnmarshalText(text []byte) (err error) {
	*b, err = ParseBookmark(string(text))
	return err
}
