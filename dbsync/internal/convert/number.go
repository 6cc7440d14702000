package convert

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
)

// The most digits that PostgreSQL's numeric has before and after its point.
const numericWhole, numericDecimals = 131072, 16383

func isNaN(data []byte) bool { return string(data) == "NaN" }

func isNonFinite(data []byte) bool {
	return isNaN(data) || string(data) == "Infinity" || string(data) == "-Infinity"
}

// boolDigit returns "1" for "t" and "0" for "f".
func boolDigit(data []byte) []byte {
	if string(data) == "t" {
		return oneText
	}
	return zeroText
}

// readNumber reads a value of any form that may be a number. The result may point into room.
func readNumber(room []byte, form event.Kind, data []byte) (decimal, *flaw) {
	switch form {
	case event.KindBool:
		data = boolDigit(data)
	case event.KindBits:
		if data = bytes.TrimLeft(data, "0"); len(data) > 64 {
			return decimal{}, outOfRange
		}
		var n uint64
		for _, bit := range data {
			n = n<<1 | uint64(bit&1)
		}
		data = strconv.AppendUint(room, n, 10)
	case event.KindText:
		// "007" and "+49" are codes, which say more than their numbers.
		unsigned, _ := cutByte(data, '-')
		if digits, _ := cutDigits(unsigned); len(digits) > 1 && digits[0] == '0' || bytes.HasPrefix(data, []byte("+")) {
			return decimal{}, wrongType
		}
	}
	d, ok := parseDecimal(data)
	switch {
	case ok:
		return d, nil
	case isNonFinite(data):
		return d, nonFinite
	}
	return d, wrongType
}

func (p *pair) appendNumber(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	to := &p.to.Type
	var room [20]byte
	d, f := readNumber(room[:0], form, data)
	switch {
	case f == nonFinite && p.holdsNonFinite(data):
		return append(dst, data...), nil
	case f != nil:
		return nil, f
	case to.Unsigned && d.belowZero():
		return nil, outOfRange
	case p.kind == event.KindFloat:
		return p.appendFloat(dst, form, &d)
	}
	scale := 0
	switch {
	case p.year:
		var year uint64
		if year, f = d.magnitude(); d.belowZero() || year != 0 && year < 1901 || year > 2155 {
			f = outOfRange
		}
	case p.kind == event.KindInt:
		f = d.fitInteger(cmp.Or(to.Size, 64), to.Unsigned)
	case to.Size == 0:
		scale = min(d.written, numericDecimals)
		f = d.fit(numericWhole+scale, scale)
	default:
		scale = to.Scale
		f = d.fit(int(to.Size), scale)
	}
	if f != nil {
		return nil, f
	}
	out := d.appendFixed(dst, scale)
	if form == event.KindText && p.kind == event.KindInt && !bytes.Equal(out[len(dst):], data) {
		return nil, wrongType // "1e3" and "1.0" would merge with other texts
	}
	return out, nil
}

func (p *pair) holdsNonFinite(data []byte) bool {
	return p.to.engine == event.Postgres && (p.kind == event.KindFloat || p.kind == event.KindDecimal && (p.to.Type.Size == 0 || isNaN(data)))
}

func (p *pair) appendFloat(dst []byte, form event.Kind, d *decimal) ([]byte, *flaw) {
	bits := int(cmp.Or(p.to.Type.Size, 64))
	value, f := d.float(bits, p.isFloatOf(form, bits))
	if f == nil && p.digits > 0 {
		f = d.fit(p.digits, p.decimals)
	}
	return p.appendShortest(dst, value, d.point, bits), f
}

// isFloatOf reports whether the source's value is a float of so many bits. PostgreSQL prints some
// with more digits than the fewest, as 1e23.
func (p *pair) isFloatOf(form event.Kind, bits int) bool {
	return form == event.KindFloat && p.from.engine == event.Postgres && int(p.from.Type.Size) == bits
}

// appendShortest spells a float, which has point digits before its point, as the target's rows do.
func (p *pair) appendShortest(dst []byte, value float64, point, bits int) []byte {
	format := byte('g')
	if !p.to.isMySQL() && bits == 64 && point > 0 && point <= 15 {
		format = 'f'
	}
	return strconv.AppendFloat(dst, value, format, -1, bits)
}

func (p *pair) appendBool(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	if form == event.KindText {
		for _, word := range [...]string{"true", "false"} {
			if bytes.EqualFold(data, []byte(word)) || bytes.EqualFold(data, []byte(word[:1])) {
				return append(dst, word[0]), nil
			}
		}
	}
	var room [20]byte
	d, f := readNumber(room[:0], form, data)
	if f != nil || d.fitInteger(1, true) != nil {
		return nil, wrongType
	}
	return append(dst, "ft"[d.count()]), nil
}

func (p *pair) appendBits(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	// MySQL's bits are a number, to which leading zeros add nothing; PostgreSQL's are a string.
	isNumber := form == event.KindBits && p.from.isMySQL()
	var room [64]byte
	switch form {
	case event.KindBool:
		data, isNumber = boolDigit(data), true
	case event.KindInt:
		d, _ := parseDecimal(data)
		n, f := d.magnitude()
		if f != nil || d.belowZero() {
			return nil, outOfRange
		}
		data, isNumber = strconv.AppendUint(room[:0], n, 2), true
	case event.KindText:
		if len(bytes.Trim(data, "01")) > 0 {
			return nil, wrongType
		}
	}
	size, fixed := int(p.to.Type.Size), p.to.Type.Fixed || p.to.isMySQL()
	if isNumber && fixed {
		data = bytes.TrimLeft(data, "0")
	}
	switch {
	case size > 0 && len(data) > size:
		return nil, tooLong
	case fixed && len(data) < size && !isNumber:
		return nil, padded
	case fixed:
		dst = appendRepeated(dst, '0', size-len(data))
	}
	return append(dst, data...), nil
}
