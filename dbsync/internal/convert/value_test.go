package convert

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

var postgresTypes = map[string]event.Type{
	"boolean":       {Kind: event.KindBool},
	"smallint":      {Kind: event.KindInt, Size: 16},
	"bigint":        {Kind: event.KindInt, Size: 64},
	"numeric":       {Kind: event.KindDecimal},
	"numeric(5,2)":  {Kind: event.KindDecimal, Size: 5, Scale: 2},
	"numeric(2,-2)": {Kind: event.KindDecimal, Size: 2, Scale: -2},
	"real":          {Kind: event.KindFloat, Size: 32},
	"float8":        {Kind: event.KindFloat, Size: 64},
	"text":          {Kind: event.KindText},
	"name":          {Kind: event.KindText},
	"varchar(3)":    {Kind: event.KindText, Size: 3},
	"char(3)":       {Kind: event.KindText, Size: 3, Fixed: true},
	"bytea":         {Kind: event.KindBytes},
	"varbit":        {Kind: event.KindBits},
	"date":          {Kind: event.KindDate},
	"time":          {Kind: event.KindTime, Scale: 6},
	"timestamp":     {Kind: event.KindTimestamp, Scale: 6},
	"timestamptz":   {Kind: event.KindInstant, Scale: 6},
	"uuid":          {Kind: event.KindUUID},
	"json":          {Kind: event.KindJSON},
	"jsonb":         {Kind: event.KindJSON},
	"interval":      {Kind: event.KindOther},
	"interval(0)":   {Kind: event.KindOther},
	"integer[]":     {Kind: event.KindArray},
	"bigint[]":      {Kind: event.KindArray},
}

// tableOf makes a table with the column v from "engine type", or "engine type/charset".
func tableOf(spec string) *event.Table {
	engine, native, _ := strings.Cut(spec, " ")
	t := &event.Table{TableName: event.TableName{Name: "t"}, Columns: []event.Column{{Name: "v"}}}
	typ := &t.Columns[0].Type
	switch engine {
	case "pg":
		t.Engine, *typ = event.Postgres, postgresTypes[native]
		typ.Native = native
		typ.Base, _, _ = strings.Cut(native, "(")
	case "my":
		native, charset, _ := strings.Cut(native, "/")
		t.Engine, *typ = event.MySQL, mysql.ParseType(native)
		typ.Charset = charset
	default:
		t.Engine, *typ = event.SQLite, sqlite.TypeOf(native)
	}
	return t
}

var classMarks = map[string]event.Class{"I:": event.Integer, "R:": event.Real, "T:": event.Text, "B:": event.Blob, "N:": event.Null}

// rowOf makes a row of one value, which is Plain unless it starts with the mark of a class.
func rowOf(value string) event.Row {
	if class, marked := classMarks[value[:min(2, len(value))]]; marked {
		return event.Row{}.AppendString(class, value[2:])
	}
	return event.Row{}.AppendString(event.Plain, value)
}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func converterOf(t fataler, source, target *event.Table, rules Rules) (*Converter, *atomic.Uint64) {
	t.Helper()
	replaced := new(atomic.Uint64)
	m, err := NewMapping(source, target, rules, replaced)
	if err != nil {
		t.Fatal(err)
	}
	c, err := m.Converter(source)
	if err != nil {
		t.Fatal(err)
	}
	return c, replaced
}

// A case wants a value, or after "!" a part of the Misfit's text.
type valueCase struct{ from, to, value, want string }

var valueCases = []valueCase{
	{"my bigint unsigned", "pg numeric", "18446744073709551615", "18446744073709551615"},
	{"my bigint unsigned", "pg bigint", "9223372036854775808", "!outside the range"},
	{"my bigint unsigned", "li ", "9223372036854775807", "I:9223372036854775807"},
	{"my bigint unsigned", "li ", "18446744073709551615", "T:18446744073709551615"},
	{"my bigint unsigned", "li INTEGER", "10000000000000000000", "!outside the range"},
	{"pg bigint", "pg smallint", "-32768", "-32768"},
	{"pg bigint", "pg smallint", "32768", "!outside the range"},
	{"pg smallint", "my bigint unsigned", "-1", "!outside the range"},
	{"pg smallint", "my year", "69", "!outside the range"},
	{"pg bigint", "pg float8", "9007199254740992", "9.007199254740992e+15"},
	{"pg bigint", "pg float8", "9007199254740993", "!rounded"},
	{"pg bigint", "li REAL", "9007199254740993", "!rounded"},
	{"pg numeric", "pg numeric(5,2)", "-1.500", "-1.50"},
	{"pg numeric", "pg numeric(5,2)", "1.005", "!rounded"},
	{"pg numeric", "pg numeric(5,2)", "1000", "!outside the range"},
	{"pg numeric", "pg numeric(2,-2)", "9900", "9900"},
	{"pg numeric", "pg numeric(2,-2)", "150", "!rounded"},
	{"pg numeric", "pg bigint", "2.5", "!rounded"},
	{"pg numeric", "li NUMERIC", "2.00", "I:2"},
	{"pg numeric", "li NUMERIC", "1234567.50", "R:1234567.5"},
	{"pg numeric", "li NUMERIC", "0.12345678901234567891", "!rounded"},
	{"pg numeric", "li TEXT", "1.50", "T:1.50"},
	{"pg float8", "pg real", "0.1", "0.1"},
	{"pg float8", "my double", "9.999999999999999e+22", "1e+23"},
	{"pg float8", "li REAL", "9.999999999999999e+22", "R:1e+23"},
	{"pg float8", "pg real", "0.30000000000000004", "!rounded"},
	{"pg float8", "pg real", "1e-300", "!rounded"},
	{"pg float8", "pg numeric", "1.5e-05", "0.000015"},
	{"pg float8", "my double(5,2)", "1.005", "!rounded"},
	{"pg float8", "pg numeric(5,2)", "NaN", "NaN"},
	{"pg float8", "pg numeric(5,2)", "Infinity", "!non_finite"},
	{"pg float8", "my double", "-Infinity", "!non_finite"},
	{"pg float8", "li REAL", "-Infinity", "R:-Infinity"},
	{"pg float8", "li REAL", "NaN", "!non_finite"},
	{"pg boolean", "li BOOLEAN", "t", "I:1"},
	{"pg boolean", "my bit(1)", "f", "0"},
	{"my tinyint(1)", "pg boolean", "2", "!not a value"},
	{"my bit(8)", "pg smallint", "00000101", "5"},
	{"my bit(2)", "my bit(4)", "01", "0001"},
	{"pg varbit", "my bit(4)", "01", "!padded"},

	{"pg text", "pg varchar(3)", "żół", "żół"},
	{"pg text", "pg varchar(3)", "abc ", "!too long"},
	{"pg text", "pg char(3)", "é", "é  "},
	{"pg text", "my char(3)", "a ", "!trailing spaces"},
	{"pg char(3)", "my char(3)", "a  ", "a"},
	{"pg text", "pg name", strings.Repeat("é", 32), "!too long"},
	{"pg text", "my tinytext/utf8mb4", strings.Repeat("é", 128), "!too long"},
	{"pg text", "my tinytext/latin1", strings.Repeat("€", 255), strings.Repeat("€", 255)},
	{"pg text", "my text/latin1", "ż", "!character set"},
	{"pg text", "my text/utf8mb3", "😀", "!character set"},
	{"my text", "pg text", "a\x00z", "!nul_in_text"},
	{"my text", "li TEXT", "a\x00z", "T:a\x00z"},
	{"pg text", "pg bigint", "007", "!not a value"},
	{"pg text", "li INTEGER", " 7", "!turn into a number"},
	{"pg text", "li STRING", "1e3", "!turn into a number"},
	{"pg text", "li INTEGER", "7", "I:7"},
	{"pg text", "li INTEGER", "7a", "T:7a"},
	{"pg bytea", "my binary(3)", "ab", "!padded"},
	{"pg bytea", "pg text", "\xff", "!not UTF-8"},
	{"pg uuid", "my binary(16)", "30313233-3435-3637-3839-616263646566", "0123456789abcdef"},
	{"my binary(16)", "pg uuid", "0123456789abcdef", "30313233-3435-3637-3839-616263646566"},
	{"pg text", "pg uuid", "30313233-3435-3637-3839+616263646566", "!not a value"},
	{"pg text", "my enum('a','b')", "A", "!labels"},
	{"pg text", "my enum('a','b')", "1", "!labels"},
	{"my enum('a')", "my enum('a','b')", "", ""},
	{"my set('b','a')", "my set('a','b')", "b,a", "a,b"},
	{"pg text", "my set('a','b')", "b,a", "!not a value"},

	{"my date", "pg date", "0007-03-02", "0007-03-02"},
	{"my date", "pg date", "2021-00-15", "!zero_dates"},
	{"my date", "pg date", "2021-02-29", "!zero_dates"},
	{"my date", "my datetime", "2021-00-15", "2021-00-15 00:00:00"},
	{"my date", "li DATE", "0000-00-00", "T:0000-00-00"},
	{"pg timestamp", "pg date", "2024-01-01 00:00:01", "!rounded"},
	{"pg timestamp", "my datetime(3)", "2024-01-01 00:00:00.1234", "!rounded"},
	{"pg timestamptz", "my datetime", "2024-10-27 00:30:00+00", "2024-10-27 00:30:00"},
	{"pg timestamptz", "my timestamp", "2038-01-19 03:14:08+00", "!outside the range"},
	{"pg timestamptz", "my timestamp", "1970-01-01 00:00:00+00", "!outside the range"},
	{"pg timestamptz", "my datetime", "0044-03-15 00:00:00+00 BC", "!outside the range"},
	{"pg timestamptz", "my datetime", "20244-01-01 00:00:00+00", "!outside the range"},
	{"pg timestamptz", "my datetime", "infinity", "!non_finite"},
	{"pg timestamptz", "pg timestamp", "0001-02-29 00:00:00+00 BC", "0001-02-29 00:00:00 BC"},
	{"pg timestamptz", "li TEXT", "2024-10-27 00:30:00.5+00", "T:2024-10-27 00:30:00.5+00:00"},
	{"my time", "pg time", "-00:00:01", "!outside the range"},
	{"my time", "pg time", "24:00:01", "!outside the range"},
	{"my time", "pg interval", "-838:59:59", "-838:59:59"},
	{"pg time", "my time", "01:02:03.5", "!rounded"},

	{"my json", "pg jsonb", `{"a": "\\u0000", "b": {"a": 1}}`, `{"a": "\\u0000", "b": {"a": 1}}`},
	{"my json", "pg jsonb", `["\u0000"]`, "!nul_in_text"},
	{"pg json", "pg jsonb", `[{"😀": 1, "b": {}, "\ud83d\ude00": 2}]`, "!repeats a key"},
	{"pg json", "my json", `[18446744073709551615, -0.5, 1e3, "1e999"]`, `[18446744073709551615, -0.5, 1e3, "1e999"]`},
	{"pg json", "my json", `[18446744073709551617]`, "!would round"},
	{"pg json", "my json", `0.12345678901234567891`, "!would round"},
	{"pg text", "pg json", `{`, "!not a value"},

	{"li INTEGER", "li INT", "T:n/a", "T:n/a"},
	{"li INTEGER", "pg bigint", "R:2.5", "!rounded"},
	{"li INTEGER", "pg bigint", "T:n/a", "!not a value"},
	{"li INTEGER", "pg bigint", "B:1", "!not a value"},
	{"li ", "pg text", "R:1", "1.0"},
	{"li ", "li TEXT", "I:1", "T:1"},
	{"li TEXT", "my text", "T:\xff", "!not UTF-8"},
	{"li TEXT", "pg numeric", "T:1.50", "1.50"},
	{"li BOOLEAN", "pg boolean", "T:TRUE", "t"},
	{"li DATETIME", "pg timestamp", "T:2024-01-02T03:04:05.600Z", "2024-01-02 03:04:05.6"},
	{"li DATETIME", "pg timestamp", "T:2024-01-02 03:04", "2024-01-02 03:04:00"},
	{"li DATETIME", "pg timestamp", "T:2024-01-02 03:04:05+02:00", "!offset"},
	{"li DATETIME", "pg timestamptz", "T:2024-01-01 01:04:05+02:30", "2023-12-31 22:34:05+00"},
	{"li DATETIME", "pg timestamp", "T:2024-01-02 03:04:05.123456789", "!rounded"},
	{"li DATETIME", "pg timestamp", "T:now", "!not a value"},
	{"li DATETIME", "pg timestamp", "I:1700000000", "!not a value"},
}

func (c valueCase) check(t *testing.T, rules Rules) (replaced uint64) {
	t.Helper()
	converter, count := converterOf(t, tableOf(c.from), tableOf(c.to), rules)
	row, before := rowOf(c.value), rowOf("earlier")
	got, err := converter.Append(before, row)
	replaced = count.Load()
	var misfit *Misfit
	if part, fails := strings.CutPrefix(c.want, "!"); fails {
		if !errors.As(err, &misfit) || !strings.Contains(err.Error(), part) || misfit.Column != "v" || string(got) != string(before) {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
		return replaced
	}
	if err != nil || string(got) != string(before)+string(rowOf(c.want)) {
		t.Errorf("%q: got %q, %v", c, got, err)
	}
	// The race detector makes pools forget, and documents are read with pooled room.
	if !strings.Contains(c.to, "json") && testing.AllocsPerRun(3, func() { got, _ = converter.Append(got[:0], row) }) > 0 {
		t.Errorf("%q allocates", c)
	}
	return replaced
}

func TestValuesArriveExactlyOrNotAtAll(t *testing.T) {
	for _, c := range valueCases {
		if c.check(t, Rules{}) != 0 {
			t.Errorf("%q was counted as replaced", c)
		}
	}
}

func TestRulesReplaceAndCount(t *testing.T) {
	for _, c := range []struct {
		rules Rules
		valueCase
		replaced uint64
	}{
		{Rules{ZeroDates: "null"}, valueCase{"my date", "pg date", "0000-00-00", "N:"}, 1},
		{Rules{ZeroDates: "null"}, valueCase{"my date", "pg date", "0007-03-02", "0007-03-02"}, 0},
		{Rules{ZeroDates: "epoch"}, valueCase{"my timestamp", "pg timestamptz", "0000-00-00 00:00:00+00", "1970-01-01 00:00:00+00"}, 1},
		{Rules{NUL: "strip"}, valueCase{"my text", "pg varchar(3)", "\x00abc\x00", "abc"}, 1},
		{Rules{NUL: "replace"}, valueCase{"li TEXT", "pg text", "T:a\x00z", "a\uFFFDz"}, 1},
		{Rules{NUL: "replace"}, valueCase{"my text", "pg varchar(3)", "abc\x00", "!too long"}, 0},
		{Rules{NUL: "strip"}, valueCase{"my json", "pg jsonb", `["a\u0000z"]`, `["az"]`}, 1},
		{Rules{NUL: "strip"}, valueCase{"my json", "pg jsonb", `{"a\u0000": 1, "a": 2}`, "!repeats a key"}, 0},
		{Rules{NonFinite: "zero"}, valueCase{"pg numeric", "my decimal(5,2)", "NaN", "0.00"}, 1},
		{Rules{NonFinite: "zero"}, valueCase{"pg float8", "li REAL", "NaN", "R:0"}, 1},
		{Rules{NonFinite: "zero"}, valueCase{"pg date", "my date", "infinity", "!finite date"}, 0},
		{Rules{NonFinite: "null"}, valueCase{"pg date", "my date", "infinity", "N:"}, 1},
	} {
		if got := c.check(t, c.rules); got != c.replaced {
			t.Errorf("%q: counted %d", c.valueCase, got)
		}
	}
}

func TestRulesSpareKeysAndColumnsWithoutNull(t *testing.T) {
	source, target := tableOf("my date"), tableOf("pg date")
	target.Columns[0].NotNull = true
	for want, key := range map[string][]int{"NOT NULL": nil, "no calendar": {0}} {
		source.Key = key
		converter, _ := converterOf(t, source, target, Rules{ZeroDates: "null"})
		if _, err := converter.Append(nil, rowOf("0000-00-00")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMisfitShowsAShortEscapedExcerpt(t *testing.T) {
	converter, _ := converterOf(t, tableOf("pg text"), tableOf("pg varchar(3)"), Rules{})
	_, err := converter.Append(nil, rowOf("\x1b[2J\n"+strings.Repeat("secret", 1000)))
	if text := err.Error(); len(text) > 200 || strings.ContainsAny(text, "\x1b\n") {
		t.Errorf("got %q", text)
	}
}
