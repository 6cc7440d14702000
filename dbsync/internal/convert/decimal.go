package convert

import (
	"bytes"
	"strconv"
)

// decimal is a finite number, exactly: 0.DIGITS × 10^point. Its digits are those of head and then
// of tail, which point into the text that it was read from, and neither start nor end with a zero.
type decimal struct {
	negative   bool
	head, tail []byte
	point      int
	written    int // the number of decimals in the text, trailing zeros included
}

// cutDigits splits text after its leading digits.
func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// cutByte removes the first byte of text if it is b.
func cutByte(text []byte, b byte) ([]byte, bool) {
	if len(text) > 0 && text[0] == b {
		return text[1:], true
	}
	return text, false
}

// cutSign removes a leading sign, and reports whether it is a minus.
func cutSign(text []byte) ([]byte, bool) {
	if rest, plus := cutByte(text, '+'); plus {
		return rest, false
	}
	return cutByte(text, '-')
}

// smallNumber reads digits, and stops growing far beyond any year or exponent that a server takes.
func smallNumber(digits []byte) (n int) {
	for _, d := range digits {
		n = min(n*10+int(d-'0'), 1e8)
	}
	return n
}

// parseDecimal reads a number with an optional sign, point and exponent.
func parseDecimal(text []byte) (d decimal, ok bool) {
	text, d.negative = cutSign(text)
	d.head, text = cutDigits(text)
	if rest, found := cutByte(text, '.'); found {
		d.tail, text = cutDigits(rest)
	}
	ok = len(d.head)+len(d.tail) > 0
	exponent := 0
	if len(text) > 0 && text[0]|0x20 == 'e' {
		rest, minus := cutSign(text[1:])
		digits, rest := cutDigits(rest)
		if exponent, text, ok = smallNumber(digits), rest, ok && len(digits) > 0; minus {
			exponent = -exponent
		}
	}
	d.written = max(len(d.tail)-exponent, 0)
	d.head = bytes.TrimLeft(d.head, "0")
	d.point = len(d.head) + exponent
	if len(d.head) == 0 {
		significant := bytes.TrimLeft(d.tail, "0")
		d.point, d.tail = d.point-(len(d.tail)-len(significant)), significant
	}
	if d.tail = bytes.TrimRight(d.tail, "0"); len(d.tail) == 0 {
		d.head = bytes.TrimRight(d.head, "0")
	}
	if d.count() == 0 {
		d.point = 0
	}
	return d, ok && len(text) == 0
}

// count returns the number of significant digits.
func (d *decimal) count() int { return len(d.head) + len(d.tail) }

func (d *decimal) belowZero() bool { return d.negative && d.count() > 0 }

// digit returns the digit at any place, counted from the first significant one.
func (d *decimal) digit(i int) byte {
	switch {
	case i < 0 || i >= d.count():
		return '0'
	case i < len(d.head):
		return d.head[i]
	}
	return d.tail[i-len(d.head)]
}

// fit checks the number against a precision and a scale, which may be negative.
func (d *decimal) fit(precision, scale int) *flaw {
	switch {
	case d.count() == 0:
		return nil
	case d.point > precision-scale:
		return outOfRange
	case d.count()-d.point > scale:
		return tooPrecise
	}
	return nil
}

// appendFixed appends a number that fits the scale, with that many decimals.
func (d *decimal) appendFixed(dst []byte, scale int) []byte {
	if d.belowZero() {
		dst = append(dst, '-')
	}
	for i := min(0, d.point-1); i < d.point+max(scale, 0); i++ {
		if i == d.point {
			dst = append(dst, '.')
		}
		dst = append(dst, d.digit(i))
	}
	return dst
}

// magnitude returns the absolute value of a whole number that fits 64 bits.
func (d *decimal) magnitude() (n uint64, f *flaw) {
	if f := d.fit(20, 0); f != nil {
		return 0, f
	}
	for i := range d.point {
		digit := uint64(d.digit(i) - '0')
		if n > (1<<64-1-digit)/10 {
			return 0, outOfRange
		}
		n = n*10 + digit
	}
	return n, nil
}

// fitInteger checks the number against an integer type.
func (d *decimal) fitInteger(bits int64, unsigned bool) *flaw {
	n, f := d.magnitude()
	most := uint64(1)<<bits - 1
	switch {
	case unsigned && d.negative:
		most = 0
	case d.negative:
		most = most/2 + 1
	case !unsigned:
		most /= 2
	}
	if n > most {
		return outOfRange
	}
	return f
}

// float returns the float that prints as this number, if there is one of that many bits. known is
// set if the number was printed from one.
func (d *decimal) float(bits int, known bool) (float64, *flaw) {
	if d.count() > 17 {
		return 0, tooPrecise
	}
	var room [32]byte
	text := room[:0]
	if d.negative {
		text = append(text, '-')
	}
	text = append(append(append(text, "0."...), d.head...), d.tail...)
	text = strconv.AppendInt(append(text, 'e'), int64(d.point), 10)
	f, err := strconv.ParseFloat(string(text), bits)
	switch {
	case err != nil:
		return 0, outOfRange
	case !known && !d.isPrintedBy(f, bits):
		return 0, tooPrecise
	}
	return f, nil
}

// isPrintedBy reports whether the shortest text of a float is this number, whatever their signs.
func (d *decimal) isPrintedBy(f float64, bits int) bool {
	var room [32]byte
	printed, finite := parseDecimal(strconv.AppendFloat(room[:0], f, 'e', -1, bits))
	if !finite || printed.point != d.point || printed.count() != d.count() {
		return false
	}
	for i := range d.count() {
		if printed.digit(i) != d.digit(i) {
			return false
		}
	}
	return true
}
