package where

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// readNumber takes a float for the decimal that is printed for it, so that it can equal 0.1.
func readNumber(data []byte) value {
	if small, ok := readSmall(data); ok {
		return value{class: number, small: small}
	}
	switch string(data) {
	case "NaN":
		return value{class: notANumber}
	case "Infinity":
		return value{class: infinity}
	case "-Infinity":
		return value{class: minusInfinity}
	}
	if exact, ok := new(big.Rat).SetString(string(data)); ok {
		return exactly(exact)
	}
	return value{}
}

// readSmall reads an integer that is sure to fit. Unlike strconv, it allocates nothing to refuse.
func readSmall(data []byte) (n int64, ok bool) {
	sign := int64(1)
	if len(data) > 0 && data[0] == '-' {
		sign, data = -1, data[1:]
	}
	for _, digit := range data {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + int64(digit-'0')
	}
	return sign * n, len(data) > 0 && len(data) <= 18
}

var numberLiteral = regexp.MustCompile(`^(?i:0[xob][0-9a-f]{1,100}|\d{0,100}\.?\d{0,100}(e[-+]?[0-3]?\d?\d)?)$`)

func parseNumber(written string) (value, error) {
	if digits := strings.ReplaceAll(written, "_", ""); numberLiteral.MatchString(digits) {
		if v := readNumber([]byte(digits)); v.class == number {
			return v, nil
		}
	}
	return value{}, fmt.Errorf("%.40s is not a number of at most 100 digits on each side of the point, with an exponent below 400", written)
}

func exactly(n *big.Rat) value {
	if n.IsInt() && n.Num().IsInt64() {
		return value{class: number, small: n.Num().Int64()}
	}
	return value{class: number, exact: n}
}

func (v value) rat() *big.Rat {
	if v.exact != nil {
		return v.exact
	}
	return new(big.Rat).SetInt64(v.small)
}

// calculate gives NULL for what has no finite answer, since no row may make a filter fail.
func calculate(operator string, a, b value) value {
	if a.class != number || b.class != number || (operator == "/" || operator == "%") && !b.isTrue() {
		return value{}
	}
	if operator == "%" && a.exact == nil && b.exact == nil {
		return value{class: number, small: a.small % b.small}
	}
	x, y, result := a.rat(), b.rat(), new(big.Rat)
	switch operator {
	case "+":
		result.Add(x, y)
	case "-":
		result.Sub(x, y)
	case "*":
		result.Mul(x, y)
	case "/":
		result.Quo(x, y)
	case "%":
		result.Quo(x, y)
		result.SetInt(new(big.Int).Quo(result.Num(), result.Denom()))
		result.Sub(x, result.Mul(result, y))
	}
	return exactly(result)
}

func negate(v value) value { return calculate("-", value{class: number}, v) }
