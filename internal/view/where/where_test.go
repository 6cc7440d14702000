package where

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func tableOf(engine event.Engine, t event.Type) *event.Table {
	return &event.Table{Engine: engine, Columns: []event.Column{{Name: "v", Type: t}, {Name: "no thing", Type: t}}}
}

func test(filter string, table *event.Table, v event.Value) (bool, error) {
	parsed, err := Parse(filter)
	if err != nil {
		return false, err
	}
	bound, err := parsed.Bind(table)
	if err != nil {
		return false, err
	}
	matches, _ := bound.Matches([]event.Value{v, {Class: event.Null}})
	return matches, nil
}

func plain(text string) event.Value { return event.Value{Class: event.Plain, Data: []byte(text)} }

func TestFiltersMeanWhatTheyDoInSQL(t *testing.T) {
	const nothing = `$env["no thing"]`
	for _, c := range []struct {
		kind          event.Kind
		value         string
		holds, refute []string
	}{
		{event.KindInt, "9007199254740993", []string{"v == 9007199254740993", "v > 9007199254740992.5", "v % 2 == 1"}, []string{"v == 9007199254740992"}},
		{event.KindInt, "18446744073709551615", []string{"v == 18446744073709551615", "v == 0xFFFF_FFFF_FFFF_FFFF", "v + 1 > v", "v % 10 == 5"}, []string{"v < 0", "v == 18446744073709551614"}},
		{event.KindInt, "-7", []string{"v in [1, -7]", "v in -7..0", "-8 < v <= -7", "abs(v) == 7", "v / 2 == -3.5", "v", "v not in [1]", "v == -007"}, []string{"v / 0 == 1", "not (v / 0 == 1)", "v in 0..9"}},
		{event.KindInt, "1", []string{nothing + " == nil", "v != nil", "v == 1 or " + nothing + " > 0", "(" + nothing + " ?? 5) == 5", "not (v == 2 and " + nothing + " > 0)", "v == true"},
			[]string{nothing + " != 1", "not (" + nothing + " == 1)", nothing + " not in [1]", "v not in [2, " + nothing + "]", "nil == v"}},
		{event.KindDecimal, "0.30000000000000000000000001", []string{"v > 0.3", "v - 0.1 - 0.2 == 1e-26"}, []string{"v == 0.3"}},
		{event.KindDecimal, "10.50", []string{"v == 10.5", "v * 2 == 21", "v % 4 == 2.5"}, []string{"v < 9"}},
		{event.KindDecimal, "NaN", []string{"v > 1e300", "v == v"}, []string{"v + 1 > 0"}},
		{event.KindFloat, "0.1", []string{"v == 0.1", "v == .1"}, nil},
		{event.KindFloat, "-Infinity", []string{"v < -1e308"}, nil},
		{event.KindBool, "f", []string{"!v", "v == false"}, []string{"v"}},
		{event.KindText, "Zoë 1", []string{`v == "Zoë 1" and 2 > 1`, `lower(v) startsWith "zo"`, `len(v) == 5`, `v matches "^Z.. \\d$"`, `v contains "ë"`, `v < "a"`}, []string{`v == "zoë 1"`, `v not endsWith "1"`}},
		{event.KindText, "Zoe\u0308", []string{`v == "Zoe\u0308"`}, []string{`v == "Zo\u00eb"`}},
		{event.KindUUID, "0a1b2c3d-0000-4000-8000-00000000000f", []string{`v == "0A1B2C3D-0000-4000-8000-00000000000F"`}, nil},
		{event.KindInstant, "2025-01-31 09:30:00.5+00", []string{`v == "2025-01-31T11:30:00.500+02:00"`, `v > "2025-01-31"`, `"2025-01-31 09:30:00.51" > v`, `v < date("2025-02-01")`}, []string{`v <= "2025-01-31 09:30"`}},
		{event.KindDate, "2025-01-31", []string{`v == "2025-01-31T00:00:00Z"`, `v in "2025-01-01".."2025-01-31"`}, nil},
		{event.KindDate, "12025-01-01", []string{`v > "9999-12-31"`, `v < "infinity"`}, nil},
		{event.KindTimestamp, "2030-01-01 00:00:00 BC", []string{`v < "0001-01-01"`, `v > "-infinity"`}, nil},
		{event.KindTimestamp, "0000-00-00 00:00:00", []string{`v < "1000-01-01"`, `v == "0000-00-00"`}, nil},
		{event.KindTime, "100:00:00.25", []string{`v > "23:59"`, `v == "100:00:00.250"`}, nil},
		{event.KindTime, "-01:00:00", []string{`v < "-00:30"`}, nil},
	} {
		for want, filters := range map[bool][]string{true: c.holds, false: c.refute} {
			for _, filter := range filters {
				if got, err := test(filter, tableOf(event.Postgres, event.Type{Kind: c.kind}), plain(c.value)); got != want || err != nil {
					t.Errorf("%s, of the %s %s: got %v, %v", filter, c.kind, c.value, got, err)
				}
			}
		}
	}
}

func TestSQLiteValuesCompareByTheirOwnClass(t *testing.T) {
	for _, c := range []struct {
		kind          event.Kind
		class         event.Class
		value, filter string
	}{
		{event.KindAny, event.Integer, "7", `v == 7.0 and v != "7" and v < ""`},
		{event.KindAny, event.Text, "7", `v == "7" and v > 99`},
		{event.KindAny, event.Blob, "7", `v > "z"`},
		{event.KindInt, event.Text, "seven", `v != 7`},
		{event.KindInt, event.Real, "7.5", `v > 7`},
		{event.KindBool, event.Integer, "1", `v and v == true and v == 1`},
		{event.KindTimestamp, event.Text, "2025-01-31T09:30:00Z", `v == "2025-01-31 09:30:00"`},
		{event.KindTimestamp, event.Integer, "1700000001", `v > 1700000000`},
	} {
		if got, err := test(c.filter, tableOf(event.SQLite, event.Type{Kind: c.kind}), event.Value{Class: c.class, Data: []byte(c.value)}); !got || err != nil {
			t.Errorf("%s, of %s: got %v, %v", c.filter, c.value, got, err)
		}
	}
}

func TestPaddingIsIgnored(t *testing.T) {
	if got, err := test(`v == "a"`, tableOf(event.Postgres, event.Type{Kind: event.KindText, Fixed: true}), plain("a  ")); !got || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadFiltersAreRefusedWithTheirCause(t *testing.T) {
	table := &event.Table{Columns: []event.Column{
		{Name: "n", Type: event.Type{Kind: event.KindInt}}, {Name: "s", Type: event.Type{Kind: event.KindText}},
		{Name: "at", Type: event.Type{Kind: event.KindDate}}, {Name: "made", Unsent: true},
	}}
	for filter, cause := range map[string]string{
		`s = "a"`:                            "character 3",
		`s == "a`:                            "not terminated",
		"s == 'Zoe\u0308'":                   `write it as "\u00eb", or as "e\u0308"`,
		`s == paid`:                          `no column "paid"`,
		`n == "7"`:                           `compares column "n" (a number) with "7" (a text)`,
		`n in [1, "2"]`:                      "compares",
		`s`:                                  "a condition is needed",
		`s == NULL`:                          "nil",
		`n > nil`:                            "nil can only",
		`at > "yesterday"`:                   "ISO 8601",
		`at > now()`:                         "now()",
		`made == 1`:                          "generated",
		`s.field == 1`:                       "inside a value",
		`s matches "("`:                      "missing closing",
		`n < 1e999999`:                       "exponent",
		`n ** 9 > 1`:                         "operator **",
		`repeat(s, 999999) == ""`:            "no function",
		`all(1..99999999, # > 0)`:            "no function",
		`let a = 1; a == 1`:                  "only columns",
		`s matches "(a{40}b){25}.{1000}"`:    "steps",
		strings.Repeat("n*", 17) + "n > 0":   "multiplies",
		strings.Repeat("n+", 3000) + "n > 0": "terms",
		strings.Repeat("(0<", 60) + "n" + strings.Repeat("<2)", 60): "terms",
		strings.Repeat(" ", MaxBytes) + "n":                         "limit",
	} {
		if _, err := test(filter, table, plain("1")); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: got %v, want %s", filter, err, cause)
		}
	}
}

func TestNumbersAndTimesAreOrderedExactly(t *testing.T) {
	decimals := rapid.StringMatching(`-?(0|[1-9]\d{0,24})(\.\d{1,22})?`)
	micros := rapid.Int64Range(-3e16, 2e17)
	rapid.Check(t, func(t *rapid.T) {
		a, b := decimals.Draw(t, "a"), decimals.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		if got, err := test("v < "+b, tableOf(event.Postgres, event.Type{Kind: event.KindDecimal}), plain(a)); err != nil || got != (x.Cmp(y) < 0) {
			t.Fatalf("got %v, %v", got, err)
		}
		at := time.UnixMicro(micros.Draw(t, "at")).UTC()
		other := at.Add(time.Duration(rapid.Int64Range(-2e11, 2e11).Draw(t, "apart")) * time.Microsecond).In(time.FixedZone("", 20700))
		filter := fmt.Sprintf("v < %q", other.Format(time.RFC3339Nano))
		if got, err := test(filter, tableOf(event.Postgres, event.Type{Kind: event.KindInstant}), plain(at.Format(time.DateTime+".999999+00"))); err != nil || got != at.Before(other) {
			t.Fatalf("%s of %s: got %v, %v", filter, at, got, err)
		}
	})
}

// FuzzFilter looks for a filter or a value that panics.
func FuzzFilter(f *testing.F) {
	for _, seed := range []string{`v in 1..2 or -v % 0.5 > len(v)`, `é == 1e5 && v ?? 2`, `date(v) > "x"`, `v | lower() == "\xff"`, `f()()`} {
		f.Add(seed, "1")
	}
	f.Fuzz(func(_ *testing.T, filter, value string) {
		for _, kind := range []event.Kind{event.KindAny, event.KindDecimal, event.KindInstant, event.KindTime} {
			_, _ = test(filter, tableOf(event.SQLite, event.Type{Kind: kind}), plain(value))
		}
	})
}
