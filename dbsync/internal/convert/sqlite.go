package convert

import (
	"bytes"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// affinity is what a column of SQLite makes of the values that it is given.
type affinity int

const (
	noAffinity      affinity = iota // it keeps all as they are
	textAffinity                    // numbers become text
	numericAffinity                 // texts that look like numbers become numbers, and whole reals integers
	realAffinity                    // likewise, but all numbers become reals
)

func isStrict(t *event.Table) bool {
	return t.Engine == event.SQLite && strings.Contains(strings.ToUpper(t.Options), "STRICT")
}

var affinities = map[string]affinity{
	"BLOB": noAffinity, "TEXT": textAffinity, "INTEGER": numericAffinity, "NUMERIC": numericAffinity, "REAL": realAffinity,
}

func (s *side) affinity() affinity { return affinities[sqlite.Affinity(s.Type.Native, s.strict)] }

// keepsClasses reports whether a column of SQLite keeps all values of another as they are.
func (p *pair) keepsClasses() bool {
	return p.affinity == noAffinity || p.affinity == p.from.affinity()
}

// appendStored appends a value as a column of SQLite will store it, so that its affinity finds
// nothing to change.
func (p *pair) appendStored(dst []byte, form event.Kind, data []byte) ([]byte, event.Class, *flaw) {
	numeric := p.affinity == numericAffinity || p.affinity == realAffinity
	if form == event.KindBool {
		form, data = event.KindInt, boolDigit(data)
	}
	switch {
	case form == event.KindBytes:
		return append(dst, data...), event.Blob, nil
	case form == event.KindInstant && bytes.Contains(data, []byte("+00")):
		before, era, _ := bytes.Cut(data, []byte("+00"))
		return append(append(append(dst, before...), "+00:00"...), era...), event.Text, nil
	case p.affinity == textAffinity:
	case form == event.KindFloat, form == event.KindInt, numeric && (form == event.KindDecimal || form == event.KindBits && p.from.isMySQL()):
		if out, class, f := p.appendStoredNumber(dst, form, data); f == nil || numeric || form == event.KindFloat {
			return out, class, f
		}
	case numeric && looksNumeric(data):
		out, class, f := p.appendStoredNumber(dst, event.KindText, data)
		if f != nil || !bytes.Equal(out[len(dst):], data) {
			f = madeNumber
		}
		return out, class, f
	}
	return p.appendSpelled(dst, form, data), event.Text, nil
}

// looksNumeric reports whether a numeric affinity would make a number of a text.
func looksNumeric(text []byte) bool {
	text, _, _ = bytes.Cut(text, []byte{0})
	_, ok := parseDecimal(bytes.Trim(text, " \t\n\v\f\r"))
	return ok
}

func (p *pair) appendStoredNumber(dst []byte, form event.Kind, data []byte) ([]byte, event.Class, *flaw) {
	var room [20]byte
	d, f := readNumber(room[:0], form, data)
	switch {
	case f == nonFinite && !isNaN(data):
		return append(dst, data...), event.Real, nil
	case f != nil:
		return nil, event.Null, f
	case p.affinity == numericAffinity || p.affinity == noAffinity && form == event.KindInt:
		if f = d.fitInteger(64, false); f == nil {
			return d.appendFixed(dst, 0), event.Integer, nil
		}
		if form == event.KindInt || form == event.KindBits {
			return nil, event.Null, f
		}
	}
	d.negative = d.belowZero() // SQLite stores -0 as 0
	value, f := d.float(64, p.isFloatOf(form, 64))
	return p.appendShortest(dst, value, d.point, 64), event.Real, f
}
