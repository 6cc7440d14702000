package event

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// maxExponent is beyond any float's, and bounds the zeros that a short text can ask for.
const maxExponent = 400

var errNotNumber = errors.New("it is not a number")

// number is exactly 0.digits × 10^point. Its digits neither start nor end with a zero, so equal
// numbers are equal structs.
type number struct {
	negative bool
	digits   string
	point    int
}

// parseNumber reads a finite decimal number, perhaps with an exponent.
func parseNumber(text string) (n number, err error) {
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		if n.point, err = strconv.Atoi(text[at+1:]); err != nil || n.point > maxExponent || n.point < -maxExponent {
			return n, errNotNumber
		}
		text = text[:at]
	}
	if text, n.negative = strings.CutPrefix(text, "-"); !n.negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	if !isDigits(all) {
		return n, errNotNumber
	}
	significant := strings.TrimLeft(all, "0")
	n.point += len(whole) - (len(all) - len(significant))
	if n.digits = strings.TrimRight(significant, "0"); n.digits == "" {
		return number{}, nil
	}
	return n, nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func isNonFinite(text string) bool { return text == "NaN" || text == "Infinity" || text == "-Infinity" }

// scale is the number of digits after the point that are needed.
func (n number) scale() int { return max(len(n.digits)-n.point, 0) }

// fixed writes the number with no exponent, and with at least so many digits after the point.
func (n number) fixed(scale int) string {
	scale = max(scale, n.scale())
	text := strings.Repeat("0", max(1-n.point, 0)) + n.digits + strings.Repeat("0", n.point+scale-len(n.digits))
	if scale > 0 {
		text = text[:len(text)-scale] + "." + text[len(text)-scale:]
	}
	if n.negative {
		return "-" + text
	}
	return text
}

// wholeNumber returns the plain digits of a number that has no fraction.
func wholeNumber(text string) (string, error) {
	if isDigits(text) && text[0] != '0' {
		return text, nil
	}
	n, err := parseNumber(text)
	if err != nil {
		return "", err
	}
	if n.scale() > 0 {
		return "", errors.New("it has a fraction")
	}
	return n.fixed(0), nil
}

// exactFloat reads a number, unless the float would print as another one.
func exactFloat(text string, bits int) (float64, error) {
	if isNonFinite(text) {
		return strconv.ParseFloat(text, bits)
	}
	wanted, err := parseNumber(text)
	if err != nil {
		return 0, err
	}
	f, _ := strconv.ParseFloat(text, bits) // an overflow is infinite, and differs below
	if got, err := parseNumber(floatText(f, bits)); err == nil && got == wanted {
		return f, nil
	}
	// The float may be the very number, and only print shorter.
	if got, err := parseNumber(strconv.FormatFloat(f, 'e', 800, bits)); err == nil && got == wanted {
		return f, nil
	}
	return 0, errors.New("a float" + strconv.Itoa(bits) + " would round it")
}

// floatText returns a float of 32 or 64 bits in the form of KindFloat.
func floatText(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e-4 && size < 1e15:
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strconv.FormatFloat(f, 'g', -1, bits)
}
