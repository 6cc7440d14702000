package postgres

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// The server is the judge: what it reads from our bytes must be what it reads from the text.
func TestBinaryFormsMeanWhatTheTextMeans(t *testing.T) {
	db, err := New(target.Config{URL: testdb.New(t, testdb.Postgres).URL})
	if err != nil {
		t.Fatal(err)
	}
	s, err := db.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	instants := rapid.Map(rapid.Int64Range(-62135596800e6, 253402300799e6), func(n int64) time.Time { return time.UnixMicro(n).UTC() })
	formatted := func(layout string) *rapid.Generator[string] {
		return rapid.Map(instants, func(at time.Time) string { return at.Format(layout) })
	}
	for base, texts := range map[string]*rapid.Generator[string]{
		"boolean":                     rapid.SampledFrom([]string{"t", "f"}),
		"smallint":                    printed(rapid.Int16()),
		"integer":                     printed(rapid.Int32()),
		"bigint":                      printed(rapid.Int64()),
		"real":                        printed(rapid.Float32()),
		"double precision":            printed(rapid.Float64()),
		"numeric":                     rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,30})?`),
		"uuid":                        rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
		"date":                        formatted("2006-01-02"),
		"timestamp without time zone": formatted("2006-01-02 15:04:05.999999"),
		"timestamp with time zone":    formatted("2006-01-02 15:04:05.999999-07"),
	} {
		t.Run(base, rapid.MakeCheck(func(t *rapid.T) {
			text := texts.Draw(t, "text")
			encoded := binaryTypes[base].encode([]byte{7}, []byte(text))
			if !bytes.HasPrefix(encoded, []byte{7}) {
				t.Fatalf("an ordinary value has no binary form")
			}
			var ours, theirs string
			err := s.QueryRowContext(t.Context(), fmt.Sprintf("SELECT $1::%s::text, $2::text::%[1]s::text", base), encoded[1:], text).Scan(&ours, &theirs)
			if err != nil || ours != theirs {
				t.Fatalf("the server read %s, not %s: %v", ours, theirs, err)
			}
		}))
	}
}

func printed[V int16 | int32 | int64 | float32 | float64](values *rapid.Generator[V]) *rapid.Generator[string] {
	return rapid.Map(values, func(v V) string { return fmt.Sprint(v) })
}

func TestDoubtfulValuesAreLeftToTheServer(t *testing.T) {
	for base, texts := range map[string][]string{
		"smallint":                    {"32768", "-32769", "", "1.0"},
		"integer":                     {"2147483648"},
		"bigint":                      {"9223372036854775808"},
		"real":                        {"1e39", "1e-50"},
		"numeric":                     {"NaN", "-Infinity", "1e5", "1.2.3", ""},
		"date":                        {"infinity", "0044-03-15 BC", "2023-02-29", "0000-00-00", "20244-01-01"},
		"timestamp without time zone": {"0044-03-15 00:00:00 BC", "2024-01-01 24:00:00", "2024-01-01 00:00:00.1234567", "20244-01-01 00:00:00"},
		"timestamp with time zone":    {"2024-01-01 00:00:00+02", "0044-03-15 00:00:00+00 BC", "-infinity"},
	} {
		for _, text := range texts {
			if encoded := binaryTypes[base].encode([]byte{}, []byte(text)); encoded != nil {
				t.Errorf("%s %q became %x", base, text, encoded)
			}
		}
	}
}
