package convert

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/event"
)

func appendRepeated(dst []byte, b byte, count int) []byte {
	for range count {
		dst = append(dst, b)
	}
	return dst
}

// appendSpelled appends a value of any form as text.
func (p *pair) appendSpelled(dst []byte, form event.Kind, data []byte) []byte {
	switch {
	case form == event.KindBool && string(data) == "t":
		return append(dst, "true"...)
	case form == event.KindBool:
		return append(dst, "false"...)
	case form == event.KindFloat && p.from.engine == event.SQLite && len(bytes.Trim(data, "-0123456789")) == 0:
		return append(append(dst, data...), ".0"...) // as SQLite tells it from an integer
	}
	return append(dst, data...)
}

// appendText appends a value of any form to a text column. nul is the rule for U+0000.
func (p *pair) appendText(dst []byte, form event.Kind, data []byte, nul string) ([]byte, *flaw) {
	to := &p.to.Type
	switch {
	case (form == event.KindBytes || p.from.engine == event.SQLite) && !utf8.Valid(data):
		return nil, notText
	case form == event.KindBytes && p.key && p.from.engine == event.SQLite:
		return nil, notText // it would merge with the text of the same bytes
	case to.Fixed && p.from.Type.Fixed && p.from.engine != event.SQLite && form == event.KindText:
		data = bytes.TrimRight(data, " ")
	}
	start := len(dst)
	for p.to.engine == event.Postgres {
		at := bytes.IndexByte(data, 0)
		if at < 0 {
			break
		}
		if nul == hold {
			return nil, nulInText
		}
		if dst, data = append(dst, data[:at]...), data[at+1:]; nul == replace {
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
	}
	dst = p.appendSpelled(dst, form, data)
	text := dst[start:]
	if f := p.fitText(text); f != nil {
		return nil, f
	}
	if to.Fixed && p.to.engine == event.Postgres {
		dst = appendRepeated(dst, ' ', int(to.Size)-runeCount(text))
	}
	return dst, nil
}

// runeCount counts the characters of valid UTF-8 without allocating.
func runeCount(text []byte) (count int) {
	for _, b := range text {
		if utf8.RuneStart(b) {
			count++
		}
	}
	return count
}

func (p *pair) fitText(text []byte) *flaw {
	to := &p.to.Type
	stored, ok := storedSize(to.Charset, text)
	switch {
	case !ok:
		return notInCharset
	case p.maxBytes > 0 && int64(stored) > p.maxBytes,
		to.Size > 0 && int64(len(text)) > to.Size && int64(runeCount(text)) > to.Size:
		return tooLong
	case to.Fixed && to.Size > 0 && len(text) > 0 && text[len(text)-1] == ' ':
		return spacesLost
	}
	return nil
}

// latin1High is what MySQL's latin1 has at the bytes 0x80 to 0x9F.
const latin1High = "€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ"

// storedSize returns the size of a text in one of MySQL's character sets, and whether the set has
// all its characters. For the rarer sets it gives the least size, and leaves the rest to the
// server, which in strict mode refuses a character that it lacks.
func storedSize(charset string, text []byte) (size int, ok bool) {
	if charset == "" || charset == "utf8mb4" {
		return len(text), true
	}
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		text, ok = text[width:], true
		switch charset {
		case "utf8mb3", "utf8":
			ok = width < 4
		case "ascii":
			ok = width == 1
		case "latin1":
			ok, width = r < 0x80 || r >= 0xA0 && r <= 0xFF || strings.ContainsRune(latin1High, r), 1
		case "ucs2":
			ok, width = width < 4, 2
		case "utf16", "utf16le":
			width = 2 + width/4*2
		case "utf32":
			width = 4
		default:
			width = 1
		}
		if size += width; !ok {
			return 0, false
		}
	}
	return size, true
}

func (p *pair) appendBytes(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	to, start := &p.to.Type, len(dst)
	if form == event.KindUUID && to.Size != uuidLength {
		dst, _ = appendUUIDBytes(dst, data)
	} else {
		dst = append(dst, data...)
	}
	switch size := int64(len(dst) - start); {
	case to.Size > 0 && size > to.Size:
		return nil, tooLong
	case to.Fixed && size < to.Size:
		return nil, padded
	}
	return dst, nil
}

const uuidLength = 36

// uuidGroups are the numbers of bytes between a UUID's hyphens.
var uuidGroups = [...]int{4, 2, 2, 2, 6}

// appendUUIDBytes appends the 16 bytes of a UUID that is written with all its hyphens or none.
func appendUUIDBytes(dst, text []byte) ([]byte, bool) {
	hyphens := len(text) == uuidLength
	if !hyphens && len(text) != 32 {
		return dst, false
	}
	for i, size := range uuidGroups {
		found := true
		if hyphens && i > 0 {
			text, found = cutByte(text, '-')
		}
		var err error
		if dst, err = hex.AppendDecode(dst, text[:2*size]); err != nil || !found {
			return dst, false
		}
		text = text[2*size:]
	}
	return dst, true
}

func appendUUID(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	var room [16]byte
	ok := len(data) == len(room)
	if form != event.KindBytes {
		data, ok = appendUUIDBytes(room[:0], data)
	}
	if !ok {
		return nil, wrongType
	}
	for _, size := range uuidGroups {
		dst, data = append(hex.AppendEncode(dst, data[:size]), '-'), data[size:]
	}
	return dst[:len(dst)-1], nil
}

// label returns the place of a label of MySQL, or -1. The server would also take one in another
// case, with trailing spaces, or as its number.
func (p *pair) label(text []byte) int {
	return slices.IndexFunc(p.labels, func(label []byte) bool { return bytes.Equal(label, text) })
}

func (p *pair) appendLabel(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	if p.to.engine == event.Postgres {
		// The server refuses what is not exactly a label, and knows of those added since we looked.
		return p.appendText(dst, form, data, hold)
	}
	invalidValue := len(data) == 0 && form == event.KindEnum && p.from.isMySQL()
	if p.label(data) < 0 && !invalidValue {
		return nil, unknownLabel
	}
	return append(dst, data...), nil
}

func (p *pair) appendSet(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	var members uint64
	for rest, more := data, len(data) > 0; more; {
		var member []byte
		member, rest, more = bytes.Cut(rest, []byte(","))
		place := p.label(member)
		if place < 0 {
			return nil, unknownLabel
		}
		members |= 1 << place
	}
	start := len(dst)
	for place, label := range p.labels {
		if members&(1<<place) != 0 {
			dst = append(append(dst, label...), ',')
		}
	}
	dst = dst[:max(start, len(dst)-1)]
	if form != event.KindSet && !bytes.Equal(dst[start:], data) {
		return nil, wrongType // a text would lose its order and its repeats
	}
	return dst, nil
}
