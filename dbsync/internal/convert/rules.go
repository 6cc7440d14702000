package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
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
	ZeroDates string `yaml:"zero_dates" doc:"What becomes of dates that no calendar has." choices:"hold,null,epoch"`
	// NUL is for the character U+0000: "hold", "strip", "replace" (by U+FFFD) or "null".
	NUL string `yaml:"nul_in_text" doc:"What becomes of the character U+0000." choices:"hold,strip,replace,null"`
	// NonFinite is for NaN and infinite numbers and dates: "hold", "null" or "zero" (numbers only).
	NonFinite string `yaml:"non_finite" doc:"What becomes of NaN and of infinite numbers and dates." choices:"hold,null,zero"`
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

// mend appends what the rules put in the place of a flawed value, or returns the flaw that stays.
func (p *pair) mend(dst []byte, v event.Value, f *flaw) ([]byte, event.Class, *flaw) {
	choice := hold
	switch f {
	case zeroDate:
		choice = p.rules.ZeroDates
	case nulInText:
		choice = p.rules.NUL
	case nonFinite, infiniteDate:
		choice = p.rules.NonFinite
	}
	switch {
	case choice == toNull && (p.to.NotNull || p.to.Counter):
		f = nullRefused
	case choice == toNull:
		return dst, event.Null, nil
	case choice == toZero && f == nonFinite:
		return p.convert(dst, event.Value{Class: event.Integer, Data: zeroText})
	case choice == toEpoch:
		return p.convert(dst, event.Value{Class: event.Text, Data: epochText})
	case (choice == strip || choice == replace) && p.kind == event.KindJSON:
		dst, f = p.appendJSON(dst, v.Data, choice)
	case choice == strip || choice == replace:
		dst, f = p.appendText(dst, p.form(v.Class), v.Data, choice)
	}
	return dst, event.Plain, f
}

var zeroText, oneText, epochText = []byte("0"), []byte("1"), []byte("1970-01-01")
