package binlog

import (
	"encoding/binary"
	"strconv"
)

// A decimal is stored in groups of nine digits; a shorter group at either end takes fewer bytes.
var groupBytes = [10]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) int {
	whole := precision - scale
	return whole/9*4 + groupBytes[whole%9] + scale/9*4 + groupBytes[scale%9]
}

func appendDecimal(out, stored []byte, precision, scale int) []byte {
	var room [40]byte
	b := append(room[:0], stored...)
	if b[0] ^= 0x80; b[0]&0x80 != 0 {
		out = append(out, '-')
		for i := range b {
			b[i] = ^b[i]
		}
	}
	start := len(out)
	for left := precision - scale; left > 0; {
		digits := (left-1)%9 + 1
		if group := bigEndian(b[:groupBytes[digits]]); len(out) > start {
			out = appendPadded(out, group, digits)
		} else if group > 0 {
			out = strconv.AppendUint(out, group, 10)
		}
		b, left = b[groupBytes[digits]:], left-digits
	}
	if len(out) == start {
		out = append(out, '0')
	}
	if scale > 0 {
		out = append(out, '.')
	}
	for left := scale; left > 0; left -= 9 {
		digits := min(left, 9)
		out, b = appendPadded(out, bigEndian(b[:groupBytes[digits]]), digits), b[groupBytes[digits]:]
	}
	return out
}

// appendPadded adds a number with at least the given count of digits, which is at most nine.
func appendPadded(out []byte, n uint64, digits int) []byte {
	start := len(out)
	out = append(out, "000000000"[:digits]...)
	rest := n
	for i := len(out) - 1; i >= start; i-- {
		out[i] += byte(rest % 10)
		rest /= 10
	}
	if rest > 0 {
		return strconv.AppendUint(out[:start], n, 10)
	}
	return out
}

func appendInteger(out, stored []byte, unsigned bool) []byte {
	var wide [8]byte
	copy(wide[:], stored)
	n := binary.LittleEndian.Uint64(wide[:])
	if unsigned {
		return strconv.AppendUint(out, n, 10)
	}
	unused := 64 - 8*len(stored)
	return strconv.AppendInt(out, int64(n<<unused)>>unused, 10)
}

func appendBits(out, stored []byte, width int) []byte {
	n := bigEndian(stored)
	for i := width - 1; i >= 0; i-- {
		out = append(out, '0'+byte(n>>i&1))
	}
	return out
}
