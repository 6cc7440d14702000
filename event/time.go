package event

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errNotTime  = errors.New("it is not a real date and time, such as 2006-01-02 or 2006-01-02T15:04:05Z")
	errNotClock = errors.New("it is not a time of day, such as 15:04:05")
	errTooFine  = errors.New("it is finer than a microsecond: use Truncate(time.Microsecond)")

	clockPattern = regexp.MustCompile(`^(-?)(\d{2,3}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?$`)
)

// parseTime reads the forms of KindDate, KindTimestamp and KindInstant, and ISO 8601. A time that
// names no zone is in UTC.
func parseTime(text string) (t time.Time, zoned bool, err error) {
	const shortest = len("2006-01-02")
	text, beforeChrist := strings.CutSuffix(text, " BC")
	if len(text) < shortest {
		return t, false, errNotTime
	}
	yearEnd := 1 + strings.IndexByte(text[1:], '-')
	year, err := strconv.ParseInt(text[:yearEnd], 10, 32)
	if err != nil || yearEnd < 4 {
		return t, false, errNotTime
	}
	if beforeChrist {
		year = 1 - year
	}
	// Package time reads only years of four digits, so a leap year stands in.
	text = "2000" + strings.Replace(text[yearEnd:], "T", " ", 1)
	layout := time.DateOnly
	if len(text) > shortest {
		layout, zoned = clockLayout(text[shortest:])
	}
	if t, err = time.ParseInLocation(layout, text, time.UTC); err != nil {
		return t, false, errNotTime
	}
	day := t.Day()
	if t = t.AddDate(int(year)-2000, 0, 0); t.Day() != day {
		return t, false, errNotTime
	}
	return t, zoned, nil
}

// clockLayout returns the layout of a timestamp with that text after its date. For digits that
// package time would drop, it returns one that fails.
func clockLayout(text string) (layout string, zoned bool) {
	zone := ""
	if at := strings.IndexAny(text, "Z+-"); at >= 0 {
		text, zone = text[:at], text[at:]
	}
	switch layout = time.DateTime; {
	case len(text) > len(" 15:04:05.999999999"):
		return time.DateOnly, false
	case len(text) == len(" 15:04"):
		layout = "2006-01-02 15:04"
	}
	switch len(zone) {
	case 0:
		return layout, false
	case len("+07"):
		return layout + "Z07", true
	case len("+0700"):
		return layout + "Z0700", true
	}
	return layout + "Z07:00", true
}

// timeText writes a time in the form of KindDate, KindTimestamp or KindInstant.
func timeText(kind Kind, t time.Time) (string, error) {
	layout := "-01-02 15:04:05.999999"
	switch hour, minute, second := t.Clock(); {
	case kind == KindDate && hour+minute+second+t.Nanosecond() != 0:
		return "", errors.New("it has a time of day")
	case t.Nanosecond()%1000 != 0:
		return "", errTooFine
	case kind == KindDate:
		layout = "-01-02"
	case kind == KindInstant:
		t, layout = t.UTC(), layout+"+00"
	}
	if t.Year() < 1 {
		return fmt.Sprintf("%04d%s BC", 1-t.Year(), t.Format(layout)), nil
	}
	return t.Format("2006" + layout), nil
}

// parseClock reads the form of KindTime.
func parseClock(text string) (time.Duration, error) {
	part := clockPattern.FindStringSubmatch(text)
	if part == nil {
		return 0, errNotClock
	}
	return time.ParseDuration(part[1] + part[2] + "h" + part[3] + "m0" + part[4] + "s")
}

func clockText(d time.Duration) (string, error) {
	sign, size := "", d.Abs()
	switch {
	case size >= 1000*time.Hour:
		return "", errNotClock
	case size%time.Microsecond != 0:
		return "", errTooFine
	case d < 0:
		sign = "-"
	}
	return fmt.Sprintf("%s%02d:%s", sign, int(size/time.Hour), time.Time{}.Add(size).Format("04:05.999999")), nil
}
