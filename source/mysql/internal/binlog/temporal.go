package binlog

import (
	"bytes"
	"time"
)

// microsPerUnit is the worth of a stored fraction, by the number of its bytes.
var microsPerUnit = [4]uint64{0, 10_000, 100, 1}

func micros(fraction []byte) uint64 { return bigEndian(fraction) * microsPerUnit[len(fraction)] }

func appendDate(out []byte, year, month, day uint64) []byte {
	out = append(appendPadded(out, year, 4), '-')
	return appendPadded(append(appendPadded(out, month, 2), '-'), day, 2)
}

func appendClock(out []byte, hour, minute, second uint64) []byte {
	out = append(appendPadded(out, hour, 2), ':')
	return appendPadded(append(appendPadded(out, minute, 2), ':'), second, 2)
}

func appendFraction(out []byte, micros uint64) []byte {
	if micros == 0 {
		return out
	}
	return bytes.TrimRight(appendPadded(append(out, '.'), micros, 6), "0")
}

// Packed dates and times keep their parts in fields of bits.

func appendPackedDate(out []byte, packed uint64) []byte {
	months := packed >> 22
	return appendDate(out, months/13, months%13, packed>>17&31)
}

func appendPackedClock(out []byte, packed uint64) []byte {
	return appendClock(out, packed>>12, packed>>6&63, packed&63)
}

func appendPackedDatetime(out []byte, packed uint64) []byte {
	return appendPackedClock(append(appendPackedDate(out, packed), ' '), packed&(1<<17-1))
}

func appendDatetime(out, stored []byte) []byte {
	return appendFraction(appendPackedDatetime(out, bigEndian(stored[:5])-1<<39), micros(stored[5:]))
}

// appendTime reads a signed number, offset by half its range, whose low bytes are the fraction.
func appendTime(out, stored []byte) []byte {
	n := int64(bigEndian(stored)) - 1<<(8*len(stored)-1)
	if n < 0 {
		out, n = append(out, '-'), -n
	}
	fractionBytes := len(stored) - 3
	fraction := uint64(n) & (1<<(8*fractionBytes) - 1)
	return appendFraction(appendPackedClock(out, uint64(n)>>(8*fractionBytes)), fraction*microsPerUnit[fractionBytes])
}

func appendInstant(out []byte, seconds, micros uint64) []byte {
	if seconds == 0 && micros == 0 {
		return append(out, "0000-00-00 00:00:00+00"...)
	}
	t := time.Unix(int64(seconds), 0).UTC()
	year, month, day := t.Date()
	out = append(appendDate(out, uint64(year), uint64(month), uint64(day)), ' ')
	out = appendClock(out, seconds/3600%24, seconds/60%60, seconds%60)
	return append(appendFraction(out, micros), "+00"...)
}

// Tables from before MySQL 5.6 keep a time's digits as one decimal number.

func appendOldClock(out []byte, digits uint64) []byte {
	return appendClock(out, digits/10000, digits/100%100, digits%100)
}

func appendOldTime(out, stored []byte) []byte {
	n := int64(littleEndian(stored)<<40) >> 40
	if n < 0 {
		out, n = append(out, '-'), -n
	}
	return appendOldClock(out, uint64(n))
}

func appendOldDatetime(out, stored []byte) []byte {
	n := littleEndian(stored)
	return appendOldClock(append(appendDate(out, n/1e10, n/1e8%100, n/1e6%100), ' '), n%1e6)
}
