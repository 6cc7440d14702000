package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The choices that Rules take.
const (
	hold    = "hold"
	toNull  = "null"
	toEpoch = "epoch"
	toZero  = "zero"
	strip   = "strip"
	replace = "replace"
)

// Rules say what becomes of values that a target cannot hold. An empty rule is "hold": the value
// is a Misfit. No rule touches a value that the target can hold, or a column of the key.
type Rules struct {
	// ZeroDates is for MySQL's dates that no calendar has: "hold", "null" or "epoch" (1970-01-01).
	ZeroDates string `yaml:"zero_dates"`
	// NUL is for the character U+0000: "hold", "strip", "replace" (by U+FFFD) or "null".
	NUL string `yaml:"nul_in_text"`
	// NonFinite is for NaN and infinite numbers and dates: "hold", "null" or "zero" (numbers only).
	NonFinite string `yaml:"non_finite"`
}

// Validate reports a rule that is none of its choices.
func (r Rules) Validate() error {
	return cmp.Or(
		oneOf("zero_dates", r.ZeroDates, hold, toNull, toEpoch),
		oneOf("nul_in_text", r.NUL, hold, strip, replace, toNull),
		oneOf("non_finite", r.NonFinite, hold, toNull, toZero),
	)
}

func oneOf(rule, choice string, choices ...string) error {
	if choice == "" || slices.Contains(choices, choice) {
		return nil
	}
	return fmt.Errorf(`types.%s is %q: write one of "%s"`, rule, choice, strings.Join(choices, `", "`))
}
