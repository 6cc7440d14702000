package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// parseScalar reads text into a string, boolean or number. Its errors leave the text out.
func parseScalar(text string, target reflect.Value) error {
	switch {
	case target.Kind() == reflect.String:
		target.SetString(text)
	case target.Kind() == reflect.Bool:
		b, known := booleans[strings.ToLower(text)]
		if !known {
			return errors.New("write true or false")
		}
		target.SetBool(b)
	case target.CanInt():
		n, err := strconv.ParseInt(text, 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("write a whole number that fits %d bits", target.Type().Bits())
		}
		target.SetInt(n)
	case target.CanUint():
		n, err := strconv.ParseUint(text, 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("write a whole number from 0 up that fits %d bits", target.Type().Bits())
		}
		target.SetUint(n)
	case target.CanFloat():
		n, err := strconv.ParseFloat(text, target.Type().Bits())
		if err != nil {
			return errors.New("write a number, such as 1.5")
		}
		target.SetFloat(n)
	default:
		return fmt.Errorf("a %s cannot be read from a config file", target.Type())
	}
	return nil
}

// choice is a text that is one of a few words.
type choice interface{ choices() []string }

func choose(text string, words []string) error {
	if !slices.Contains(words, text) {
		return fmt.Errorf("unknown value%s: %s", quoteWord(text), suggest(text, words))
	}
	return nil
}

// size is a number of bytes.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would make 15 of "1,5".
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return errors.New("write a size such as 512MiB or 1.5GB")
	}
	*s = size(n)
	return nil
}

// rate is a number of bytes a second.
type rate int64

func (r *rate) UnmarshalText(text []byte) error {
	var bytes size
	if bytes.UnmarshalText([]byte(strings.TrimSuffix(string(text), "/s"))) != nil || bytes == 0 {
		return errors.New("write a size a second, such as 20MB/s")
	}
	*r = rate(bytes)
	return nil
}

var (
	durationTerm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-zµ]+) *`)
	durationUnits = map[string]time.Duration{
		"us": time.Microsecond, "µs": time.Microsecond,
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
)

// ParseDuration reads "1m30s" as Go does, and also "5 seconds" and "7d".
func ParseDuration(text string) (time.Duration, error) {
	invalid := errors.New("write a duration with its unit, such as 500ms, 5s or 1m30s")
	rest, total := strings.ToLower(strings.Join(strings.Fields(text), " ")), 0.0
	if rest == "0" {
		return 0, nil
	}
	for {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, invalid
		}
		unit, known := durationUnits[term[2]]
		if !known {
			unit, known = durationUnits[strings.TrimSuffix(term[2], "s")]
		}
		count, err := strconv.ParseFloat(term[1], 64)
		if total += count * float64(unit); !known || err != nil || total >= math.MaxInt64 {
			return 0, invalid
		}
		if rest = rest[len(term[0]):]; rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}
