package event

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"
)

func oneColumn(t Type) *Table {
	return &Table{TableName: TableName{Name: "t"}, Columns: []Column{{Name: "c", Type: t}}}
}

func fieldOf(kind Kind, class Class, text string) Field {
	return Record{oneColumn(Type{Kind: kind}), Row(nil).AppendString(class, text)}.Get("c")
}

func utc(year int, month time.Month, day, hour, nanos int) time.Time {
	return time.Date(year, month, day, hour, 0, 0, nanos, time.UTC)
}

func TestScanIsExact(t *testing.T) {
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	type label string
	for _, c := range []struct {
		kind Kind
		text string
		want any
	}{
		{KindInt, "-128", int8(-128)},
		{KindInt, "18446744073709551615", uint64(math.MaxUint64)},
		{KindInt, "1", true},
		{KindInt, "1152921504606846976", float64(1 << 60)},
		{KindInt, "7", new(7)},
		{KindInt, "7", sql.NullInt16{Int16: 7, Valid: true}},
		{KindDecimal, "12.00", 12},
		{KindDecimal, "19.990", 19.99},
		{KindDecimal, "19.990", "19.990"},
		{KindDecimal, "-0.25", *big.NewRat(-1, 4)},
		{KindFloat, "1e+15", int64(1e15)},
		{KindFloat, "0.1", float32(0.1)},
		{KindFloat, "-Infinity", math.Inf(-1)},
		{KindBool, "f", false},
		{KindBits, "101", 5},
		{KindBytes, "", []byte{}},
		{KindEnum, "paid", label("paid")},
		{KindUUID, id, uuid.MustParse(id)},
		{KindDate, "2024-02-29", utc(2024, 2, 29, 0, 0)},
		{KindDate, "0001-01-02 BC", utc(0, 1, 2, 0, 0)},
		{KindTimestamp, "12345-01-02 03:00:00.000001", utc(12345, 1, 2, 3, 1000)},
		{KindInstant, "2024-01-02 03:00:00+00", utc(2024, 1, 2, 3, 0)},
		{KindText, "2024-01-02T08:30+05:30", utc(2024, 1, 2, 3, 0)},
		{KindTime, "-838:59:59.5", -(839*time.Hour - time.Second/2)},
		{KindJSON, `{"N": 9007199254740993}`, struct{ N int64 }{9007199254740993}},
		{KindJSON, `[9007199254740993]`, []any{json.Number("9007199254740993")}},
		{KindJSON, `[1]`, json.RawMessage(`[1]`)},
		{KindSet, "a,b", []string{"a", "b"}},
		{KindArray, "{}", []int{}},
		{KindArray, "{1,-2}", []int{1, -2}},
		{KindArray, `{a,"NULL",NULL,"","x,\"\\"}`, []*string{new("a"), new("NULL"), nil, new(""), new(`x,"\`)}},
	} {
		into := reflect.New(reflect.TypeOf(c.want))
		if err := fieldOf(c.kind, Plain, c.text).Scan(into.Interface()); err != nil || !reflect.DeepEqual(into.Elem().Interface(), c.want) {
			t.Errorf("%s %s: got %#v, %v; want %#v", c.kind, c.text, into.Elem(), err, c.want)
		}
	}
}

func TestScanRefusesToChangeAValue(t *testing.T) {
	for _, c := range []struct {
		kind  Kind
		text  string
		into  any
		cause string
	}{
		{KindInt, "128", new(int8), "out of range"},
		{KindInt, "-1", new(uint), "out of range"},
		{KindInt, "9223372036854775808", new(int64), "out of range"},
		{KindInt, "9007199254740993", new(float64), "would round"},
		{KindInt, "9007199254740993", new(sql.NullFloat64), "would round"},
		{KindInt, "2", new(bool), "neither true nor false"},
		{KindFloat, "0.123456789", new(sql.Null[float32]), "would round"},
		{KindFloat, "1e300", new(float32), "would round"},
		{KindFloat, "NaN", new(int), "not a number"},
		{KindDecimal, "1.5", new(int), "fraction"},
		{KindText, "1e999999999", new(int), "not a number"},
		{KindBytes, "12", new(int), "not a number"},
		{KindDate, "0000-00-00", new(time.Time), "not a real date"},
		{KindDate, "2023-02-29", new(time.Time), "not a real date"},
		{KindTimestamp, "infinity", new(time.Time), "not a real date"},
		{KindText, "2024-01-02 03:00:00.1234567891", new(time.Time), "not a real date"},
		{KindArray, "{{1},{2}}", new([]int), "not a flat array"},
		{KindArray, "{1,NULL}", new([]int), "element 2: it is NULL"},
		{KindInt, "17", new(struct{}), "of kind int"},
	} {
		err := fieldOf(c.kind, Plain, c.text).Scan(c.into)
		if !errors.As(err, new(*ValueError)) || !strings.Contains(err.Error(), c.cause) || !strings.HasPrefix(err.Error(), "column c of t cannot be read as") {
			t.Errorf("%s %s into %T: got %v, want %q", c.kind, c.text, c.into, err, c.cause)
		}
	}
}

func TestAnyFollowsTheKindOrTheStorageClass(t *testing.T) {
	for _, c := range []struct {
		kind  Kind
		class Class
		text  string
		want  any
	}{
		{KindInt, Null, "", nil},
		{KindInt, Plain, "7", int64(7)},
		{KindInt, Plain, "18446744073709551615", "18446744073709551615"},
		{KindDecimal, Plain, "1.50", "1.50"},
		{KindDate, Plain, "infinity", "infinity"},
		{KindBool, Plain, "f", false},
		{KindBool, Integer, "1", true},
		{KindBool, Integer, "2", int64(2)},
		{KindInt, Text, "seven", "seven"},
		{KindInt, Real, "1.5", 1.5},
		{KindDecimal, Real, "1.5", "1.5"},
		{KindText, Blob, "x", []byte("x")},
		{KindAny, Text, "7", "7"},
		{KindTimestamp, Integer, "1700000000", int64(1700000000)},
		{KindTimestamp, Text, "2024-01-02T03:00:00Z", utc(2024, 1, 2, 3, 0)},
	} {
		if got, err := fieldOf(c.kind, c.class, c.text).Any(); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %q of class %d: got %#v, %v; want %#v", c.kind, c.text, c.class, got, err, c.want)
		}
	}
}

func TestBuildingGivesEachKindsForm(t *testing.T) {
	east := time.Date(2024, 1, 2, 3, 4, 5, 60000, time.FixedZone("", 3600))
	money, tiny := Type{Kind: KindDecimal, Size: 5, Scale: 2}, Type{Kind: KindInt, Size: 8, Unsigned: true}
	for _, c := range []struct {
		t     Type
		value any
		want  string // or, after "!", a part of the error
	}{
		{Type{Kind: KindBool}, true, "t"},
		{Type{Kind: KindBool}, 1, "!another type"},
		{tiny, json.Number("2.55e2"), "255"},
		{tiny, 256, "!out of range"},
		{tiny, 1.5, "!fraction"},
		{money, -0.5, "-0.50"},
		{money, 0, "0.00"},
		{money, "999.99", "999.99"},
		{money, 1000, "!out of range"},
		{money, big.NewRat(1, 8), "!2 digits after the point"},
		{Type{Kind: KindDecimal}, "+001.50", "1.50"},
		{Type{Kind: KindDecimal}, "1e-3", "0.001"},
		{Type{Kind: KindDecimal}, big.NewRat(1, 3), "!no end"},
		{Type{Kind: KindFloat}, math.Inf(1), "Infinity"},
		{Type{Kind: KindFloat, Size: 32}, 0.123456789, "!would round"},
		{Type{Kind: KindText, Size: 1}, new("é"), "é"},
		{Type{Kind: KindText, Size: 1}, "ab", "!more than 1 characters"},
		{Type{Kind: KindText}, "\xff", "!not UTF-8"},
		{Type{Kind: KindText}, 7, "!another type"},
		{Type{Kind: KindText}, sql.NullString{String: "a", Valid: true}, "a"},
		{Type{Kind: KindInstant}, east, "2024-01-02 02:04:05.00006+00"},
		{Type{Kind: KindInstant}, "2024-01-02T03:04:05+01:00", "2024-01-02 02:04:05+00"},
		{Type{Kind: KindInstant}, "2024-01-02T03:04:05", "!no zone"},
		{Type{Kind: KindInstant}, east.Add(1), "!finer than a microsecond"},
		{Type{Kind: KindTimestamp}, east, "2024-01-02 03:04:05.00006"},
		{Type{Kind: KindTimestamp}, "2024-01-02T03:04:05+01:00", "!offset"},
		{Type{Kind: KindDate}, "-0001-01-02", "0002-01-02 BC"},
		{Type{Kind: KindDate}, east, "!time of day"},
		{Type{Kind: KindTime}, 90*time.Minute + time.Second/4, "01:30:00.25"},
		{Type{Kind: KindTime}, "07:05", "07:05:00"},
		{Type{Kind: KindUUID}, uuid.Max, "ffffffff-ffff-ffff-ffff-ffffffffffff"},
		{Type{Kind: KindUUID}, "7", "!not a UUID"},
		{Type{Kind: KindJSON}, map[string]int{"a": 1}, `{"a":1}`},
		{Type{Kind: KindJSON}, "{", "!not JSON"},
		{Type{Kind: KindEnum, Labels: []string{"a"}}, "b", "!not among a"},
		{Type{Kind: KindBits}, "12", "!zeros and ones"},
	} {
		row, err := NewRow(oneColumn(c.t), c.value)
		if cause, refused := strings.CutPrefix(c.want, "!"); refused {
			if !errors.As(err, new(*ValueError)) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%v as %s: got %v, want %q", c.value, c.t.Kind, err, cause)
			}
		} else if err != nil || string(row.At(0).Data) != c.want {
			t.Errorf("%v as %s: got %q, %v; want %s", c.value, c.t.Kind, row, err, c.want)
		}
	}
}

func TestGoValuesRoundTrip(t *testing.T) {
	const span = 200_000 * 365 * 24 * 3600 * 1_000_000 // of microseconds
	values := rapid.OneOf(
		rapid.Int64().AsAny(), rapid.Uint32().AsAny(), rapid.Float64().AsAny(), rapid.Float32().AsAny(), rapid.Bool().AsAny(), rapid.String().AsAny(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) any { return append([]byte{}, b...) }),
		rapid.Map(rapid.Int64Range(-span, span), func(n int64) any { return time.UnixMicro(n).UTC() }),
		rapid.Map(rapid.Int64Range(-3e12, 3e12), func(n int64) any { return time.Duration(n) * time.Microsecond }))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			value := values.Draw(t, "value")
			table := oneColumn(TypeOf(value))
			table.Engine = rapid.SampledFrom([]Engine{Postgres, SQLite}).Draw(t, "engine")
			row, err := NewRow(table, value)
			into := reflect.New(reflect.TypeOf(value))
			if err == nil {
				err = Record{table, row}.At(0).Scan(into.Interface())
			}
			if err != nil || !reflect.DeepEqual(into.Elem().Interface(), value) {
				t.Fatalf("%q came back as %v, %v", row, into.Elem(), err)
			}
		}
	})
}

func TestNumbersAgreeWithBigRat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,25}(\.[0-9]{1,25})?(e-?[0-9]{1,2})?`).Draw(t, "text")
		want, _ := new(big.Rat).SetString(text)
		f := fieldOf(KindDecimal, Plain, text)
		if got, err := f.Decimal(); err != nil || got.Cmp(want) != 0 {
			t.Fatalf("Decimal gave %v, %v", got, err)
		}
		if got, err := f.Int(); (err == nil) != (want.IsInt() && want.Num().IsInt64()) || err == nil && got != want.Num().Int64() {
			t.Fatalf("Int gave %v, %v", got, err)
		}
	})
}
