package convert

import (
	"bytes"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// clock is a time of day, or the length of a duration.
type clock struct {
	hour, minute, second int
	fraction             []byte // with no trailing zeros
}

// moment is a date and time as written. Its parts may be zero.
type moment struct {
	year, month, day int
	clock
	offset int // minutes east of UTC
	bc     bool
}

// scanner reads the fields of a date or time, and remembers whether all were there.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) skip(b byte) (found bool) {
	s.rest, found = cutByte(s.rest, b)
	return found
}

// field reads a number of least to most digits.
func (s *scanner) field(least, most int) int {
	digits, _ := cutDigits(s.rest[:min(most, len(s.rest))])
	s.rest, s.failed = s.rest[len(digits):], s.failed || len(digits) < least
	return smallNumber(digits)
}

// after reads a separator, and two digits that are at most limit.
func (s *scanner) after(separator byte, limit int) int {
	found := s.skip(separator)
	n := s.field(2, 2)
	s.failed = s.failed || !found || n > limit
	return n
}

func (s *scanner) clock() (c clock) {
	c.hour, c.minute = s.field(2, 3), s.after(':', 59)
	if len(s.rest) > 0 && s.rest[0] == ':' {
		if c.second = s.after(':', 59); s.skip('.') {
			c.fraction, s.rest = cutDigits(s.rest)
			c.fraction = bytes.TrimRight(c.fraction, "0")
		}
	}
	return c
}

// zone reads "Z", "+02", "+0200" or "+02:00", if one is there, and returns it in minutes.
func (s *scanner) zone() (offset int) {
	if s.skip(' '); s.skip('Z') || s.skip('z') || len(s.rest) == 0 {
		return 0
	}
	sign := 1
	if !s.skip('+') {
		sign, s.failed = -1, !s.skip('-') || s.failed
	}
	hours, minutes := s.field(2, 2), 0
	if s.skip(':') || len(s.rest) > 0 {
		minutes = s.field(2, 2)
	}
	s.failed = s.failed || hours > 15 || minutes > 59
	return sign * (hours*60 + minutes)
}

func (s *scanner) done() bool { return !s.failed && len(s.rest) == 0 }

// parseMoment reads the forms of dates, timestamps and instants, and SQLite's spellings of them.
func parseMoment(text []byte) (m moment, ok bool) {
	var s scanner
	s.rest, m.bc = bytes.CutSuffix(text, []byte(" BC"))
	m.year, m.month, m.day = s.field(4, 7), s.after('-', 12), s.after('-', 31)
	if s.skip(' ') || s.skip('T') {
		m.clock, m.offset = s.clock(), s.zone()
	}
	return m, s.done() && m.hour < 24
}

func (c *clock) isZero() bool { return c.hour+c.minute+c.second+len(c.fraction) == 0 }

// utc returns the moment without its fraction. Parts out of range carry over.
func (m *moment) utc() time.Time {
	year := m.year
	if m.bc {
		year = 1 - year
	}
	return time.Date(year, time.Month(m.month), m.day, m.hour, m.minute-m.offset, m.second, 0, time.UTC)
}

func (m *moment) inCalendar() bool {
	date := moment{year: m.year, month: m.month, day: m.day, bc: m.bc}
	return m.year > 0 && m.month > 0 && m.day > 0 && (m.day <= 28 || date.utc().Day() == m.day)
}

func (m *moment) moveToUTC() {
	t := m.utc()
	m.year, m.month, m.day, m.hour, m.minute, m.offset = t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), 0
	if m.bc = m.year <= 0; m.bc {
		m.year = 1 - m.year
	}
}

func (p *pair) appendMoment(dst []byte, form event.Kind, data []byte) ([]byte, *flaw) {
	if string(data) == "infinity" || string(data) == "-infinity" {
		if p.to.isMySQL() {
			return nil, infiniteDate
		}
		return append(dst, data...), nil
	}
	m, ok := parseMoment(data)
	switch {
	case !ok:
		return nil, wrongType
	case m.offset != 0 && p.kind != event.KindInstant:
		return nil, zoneLost
	case !m.inCalendar():
		if !p.holdsZeroDate(&m, form) {
			return nil, zeroDate
		}
	default:
		if m.offset != 0 {
			m.moveToUTC()
		}
		if !p.holdsDate(&m) {
			return nil, outOfRange
		}
	}
	if len(m.fraction) > p.fraction || p.kind == event.KindDate && !m.isZero() {
		return nil, tooPrecise
	}
	dst = appendPadded(dst, m.year, 4)
	dst = appendPadded(append(dst, '-'), m.month, 2)
	dst = appendPadded(append(dst, '-'), m.day, 2)
	if p.kind != event.KindDate {
		dst = m.appendClock(append(dst, ' '))
	}
	if p.kind == event.KindInstant {
		dst = append(dst, "+00"...)
	}
	if m.bc {
		dst = append(dst, " BC"...)
	}
	return dst, nil
}

func (p *pair) holdsZeroDate(m *moment, form event.Kind) bool {
	if !p.to.isMySQL() || form == event.KindText {
		return false
	}
	return p.kind != event.KindInstant || m.year+m.month+m.day == 0 && m.isZero()
}

func (p *pair) holdsDate(m *moment) bool {
	switch {
	case !p.to.isMySQL():
		return true // PostgreSQL refuses what is out of its range
	case p.kind == event.KindInstant:
		seconds := m.utc().Unix()
		return seconds >= 1 && seconds < 1<<31
	}
	return !m.bc && m.year <= 9999
}

func (p *pair) appendTime(dst, data []byte) ([]byte, *flaw) {
	s := scanner{rest: data}
	negative := s.skip('-')
	c := s.clock()
	seconds, most := c.hour*3600+c.minute*60+c.second, 24*3600
	if p.duration {
		most = 839*3600 - 1
	}
	switch {
	case !s.done():
		return nil, wrongType
	case negative && !p.duration, seconds > most,
		seconds == most && len(c.fraction) > 0 && (!p.duration || p.to.engine == event.MySQL):
		return nil, outOfRange
	case len(c.fraction) > p.fraction:
		return nil, tooPrecise
	case negative && !c.isZero():
		dst = append(dst, '-')
	}
	return c.appendClock(dst), nil
}

func (c *clock) appendClock(dst []byte) []byte {
	dst = appendPadded(dst, c.hour, 2)
	dst = appendPadded(append(dst, ':'), c.minute, 2)
	dst = appendPadded(append(dst, ':'), c.second, 2)
	if len(c.fraction) > 0 {
		dst = append(append(dst, '.'), c.fraction...)
	}
	return dst
}

// appendPadded appends a number with at least that many digits.
func appendPadded(dst []byte, n, width int) []byte {
	if n >= 10 || width > 1 {
		dst = appendPadded(dst, n/10, width-1)
	}
	return append(dst, byte('0'+n%10))
}
