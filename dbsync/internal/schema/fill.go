package schema

import (
	"encoding/hex"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// fill returns a source's value as a literal that the target's column takes exactly, or "" for NULL.
func (t *draft) fill(c *column, v event.Value) (literal string, fits bool) {
	if !v.HasData() {
		return "", v.Class == event.Null
	}
	if v, fits = t.convertValue(c, v); !fits {
		return "", false
	}
	text, kind := string(v.Data), c.to.Kind
	isNumber := kind == event.KindInt || kind == event.KindDecimal || kind == event.KindFloat
	switch {
	case v.Class == event.Integer, isNumber && v.Class == event.Plain && plainNumber.MatchString(text) && text != "-0":
		return text, true
	case v.Class == event.Real:
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text, plainNumber.MatchString(text)
	case t.Engine == event.Postgres && kind == event.KindBytes:
		text = `\x` + hex.EncodeToString(v.Data)
	case v.Class == event.Blob, v.Class == event.Plain && kind == event.KindBytes:
		return "x'" + hex.EncodeToString(v.Data) + "'", true
	case !isMySQL(t.Engine):
	case kind == event.KindBits:
		return "b" + t.Quoter.Literal(text), true
	case kind == event.KindInstant:
		text = strings.TrimSuffix(text, "+00")
	case kind == event.KindOther, kind == event.KindEnum && text == "":
		return "", false
	case !c.isLarge() && strings.ContainsFunc(text, func(r rune) bool { return r > 0xffff }): // its catalog cannot show them
		return "", false
	}
	return t.Quoter.Literal(text), !strings.Contains(text, "\x00")
}
