package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	errOtherType = errors.New("it is of another type")

	uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// as returns the value in the form of a type's kind.
func (l literal) as(t Type) (string, error) {
	switch spelled := l.kind == KindText; {
	case t.Kind == KindJSON:
		if l.kind == KindInstant || !utf8.ValidString(l.text) || !json.Valid([]byte(l.text)) {
			return "", errors.New("it is not JSON")
		}
		return l.text, nil
	case t.Kind == KindBytes && (spelled || l.kind == KindBytes):
		return l.text, withinSize(len(l.text), t, "bytes")
	case t.Kind == KindBool && (spelled || l.kind == KindBool):
		b, err := parseBool(l.text)
		return strconv.FormatBool(b)[:1], err
	case t.Kind.isNumber() && (spelled || l.kind.isNumber()):
		return numberAs(t, l.text)
	case t.Kind.isDated() && l.kind == KindInstant:
		return timeText(t.Kind, l.time)
	case t.Kind == KindTime && l.kind == KindTime:
		return l.text, nil
	case spelled:
		return textAs(t, l.text)
	}
	return "", errOtherType
}

func withinSize(size int, t Type, unit string) error {
	if t.Size > 0 && int64(size) > t.Size {
		return fmt.Errorf("it has more than %d %s", t.Size, unit)
	}
	return nil
}

func numberAs(t Type, text string) (string, error) {
	switch t.Kind {
	case KindFloat:
		bits := 64
		if t.Size == 32 {
			bits = 32
		}
		f, err := exactFloat(text, bits)
		return floatText(f, bits), err
	case KindInt:
		return integerAs(t, text)
	}
	if isNonFinite(text) {
		return text, nil
	}
	n, err := parseNumber(text)
	switch {
	case err != nil:
		return "", err
	case t.Size == 0:
		// Zeros at the end are part of what was written.
		if _, fraction, _ := strings.Cut(text, "."); isDigits(fraction) {
			return n.fixed(len(fraction)), nil
		}
		return n.fixed(0), nil
	case n.digits == "":
	case len(n.digits)-n.point > t.Scale:
		return "", fmt.Errorf("it has more than %d digits after the point", t.Scale)
	case int64(n.point+t.Scale) > t.Size:
		return "", errRange
	}
	return n.fixed(t.Scale), nil
}

func integerAs(t Type, text string) (string, error) {
	text, err := wholeNumber(text)
	if err != nil {
		return "", err
	}
	bits := 64
	if t.Size > 0 && t.Size < 64 {
		bits = int(t.Size)
	}
	if t.Unsigned {
		_, err = strconv.ParseUint(text, 10, bits)
	} else {
		_, err = strconv.ParseInt(text, 10, bits)
	}
	if err != nil {
		return "", errRange
	}
	return text, nil
}

func textAs(t Type, text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("it is not UTF-8")
	}
	unlisted := func(label string) bool { return len(t.Labels) > 0 && !slices.Contains(t.Labels, label) }
	switch t.Kind {
	case KindText:
		return text, withinSize(utf8.RuneCountInString(text), t, "characters")
	case KindDate, KindTimestamp, KindInstant:
		return datedAs(t.Kind, text)
	case KindTime:
		d, err := parseClock(text)
		if err != nil {
			return "", err
		}
		return clockText(d)
	case KindBits:
		if strings.Trim(text, "01") != "" {
			return "", errors.New("it is not zeros and ones")
		}
		return text, withinSize(len(text), t, "bits")
	case KindUUID:
		if text = strings.ToLower(text); !uuidPattern.MatchString(text) {
			return "", errors.New("it is not a UUID with hyphens")
		}
	case KindEnum, KindSet:
		if t.Kind == KindEnum && unlisted(text) || t.Kind == KindSet && text != "" && slices.ContainsFunc(strings.Split(text, ","), unlisted) {
			return "", fmt.Errorf("it is not among %s", strings.Join(t.Labels, ", "))
		}
	case KindArray, KindOther:
	default:
		return "", errors.New("there is no such kind")
	}
	return text, nil
}

func datedAs(kind Kind, text string) (string, error) {
	if text == "infinity" || text == "-infinity" {
		return text, nil
	}
	t, zoned, err := parseTime(text)
	switch _, offset := t.Zone(); {
	case err != nil:
		return "", err
	case kind == KindInstant && !zoned:
		return "", errors.New("it names no zone: add Z or an offset")
	case kind != KindInstant && offset != 0:
		return "", errors.New("the column would lose its offset")
	}
	return timeText(kind, t)
}

// stored returns the value in a storage class of SQLite.
func (l literal) stored(declared Kind) (Class, string, error) {
	switch l.kind {
	case KindBool:
		if l.text == "true" {
			return Integer, "1", nil
		}
		return Integer, "0", nil
	case KindBytes:
		return Blob, l.text, nil
	case KindInstant:
		if !declared.isDated() {
			declared = KindInstant
		}
		text, err := timeText(declared, l.time)
		return Text, strings.Replace(text, "+00", "+00:00", 1), err
	case KindInt, KindDecimal, KindFloat:
		if text, err := integerAs(Type{}, l.text); l.kind == KindInt || err == nil && l.kind == KindDecimal {
			return Integer, text, err
		}
		if l.text == "NaN" {
			return Null, "", errNotNumber
		}
		text, err := numberAs(Type{Kind: KindFloat}, l.text)
		return Real, text, err
	}
	return Text, l.text, nil
}
