package where

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// readMoment reads the form of a date, timestamp or instant. Past the year, that form sorts as
// text, MySQL's zero dates included.
func readMoment(data []byte) value {
	switch string(data) {
	case "infinity":
		return value{class: moment, small: math.MaxInt64}
	case "-infinity":
		return value{class: moment, small: math.MinInt64}
	}
	data, beforeChrist := bytes.CutSuffix(data, []byte(" BC"))
	digits, rest, _ := bytes.Cut(bytes.TrimSuffix(data, []byte("+00")), []byte("-"))
	year, _ := readSmall(digits)
	if beforeChrist {
		year = -year
	}
	return value{class: moment, small: year, data: bytes.TrimSuffix(rest, []byte(" 00:00:00"))}
}

var momentLayouts = []string{time.DateTime, time.DateOnly, time.DateTime + "Z07:00", time.DateTime + "Z07", "2006-01-02 15:04", "2006-01-02 15:04Z07:00"}

// parseMoment reads ISO 8601. A time without a zone is in UTC.
func parseMoment(written string) (value, bool) {
	if written == "infinity" || written == "-infinity" || written == "0000-00-00" {
		return readMoment([]byte(written)), true
	}
	written = strings.Replace(written, "T", " ", 1)
	for _, layout := range momentLayouts {
		if t, err := time.Parse(layout, written); err == nil {
			return readMoment(t.UTC().AppendFormat(nil, time.DateTime+".999999999")), true
		}
	}
	return value{}, false
}

var clock = regexp.MustCompile(`^(-?)(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?$`)

// readClock returns seconds, or NULL if the text is no time of day.
func readClock(data []byte) value {
	parts := clock.FindSubmatch(data)
	if parts == nil {
		return value{}
	}
	hours, _ := readSmall(parts[2])
	minutes, _ := readSmall(parts[3])
	seconds := new(big.Rat).SetInt64(hours*3600 + minutes*60)
	if parts[4] != nil {
		seconds.Add(seconds, readNumber(parts[4]).rat())
	}
	if len(parts[1]) > 0 {
		seconds.Neg(seconds)
	}
	return exactly(seconds)
}
