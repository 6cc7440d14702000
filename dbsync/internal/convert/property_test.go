package convert

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestNumbersKeepTheirValueAndFitWheneverTheyCan(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,4}0{0,3})?(e-?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, 25).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		text := number.Draw(t, "number")
		want, _ := new(big.Rat).SetString(text)
		shift, _ := new(big.Rat).SetString(fmt.Sprint("1e", scale))
		scaled := new(big.Rat).Mul(want, shift)
		decimal := fmt.Sprintf("my decimal(%d,%d)", precision, scale)
		fits := map[string]bool{
			decimal:              scaled.IsInt() && len(strings.TrimPrefix(scaled.Num().String(), "-")) <= precision,
			"pg bigint":          want.IsInt() && want.Num().IsInt64(),
			"my bigint unsigned": want.IsInt() && want.Num().IsUint64(),
			"pg numeric":         true,
		}
		for _, to := range []string{decimal, "pg bigint", "my bigint unsigned", "pg numeric", "pg real", "my double", "li NUMERIC", "li REAL"} {
			converter, _ := converterOf(t, tableOf("my decimal(65,30)"), tableOf(to), Rules{})
			row, err := converter.Append(nil, rowOf(text))
			if fit, known := fits[to]; known && fit != (err == nil) {
				t.Fatalf("%s: %v", to, err)
			}
			if err != nil {
				continue
			}
			if got, ok := new(big.Rat).SetString(string(row.At(0).Data)); !ok || got.Cmp(want) != 0 {
				t.Fatalf("%s: got %q", to, row)
			}
		}
	})
}

func TestInstantsKeepTheirPlaceInTime(t *testing.T) {
	converter, _ := converterOf(t, tableOf("li DATETIME"), tableOf("pg timestamptz"), Rules{})
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 60*rapid.IntRange(-14*60, 14*60).Draw(t, "offset"))
		instant := time.UnixMicro(rapid.Int64Range(-6e16, 2e17).Draw(t, "microseconds")).In(zone)
		row, err := converter.Append(nil, rowOf("T:"+instant.Format(time.RFC3339Nano)))
		if want := instant.UTC().Format("2006-01-02 15:04:05.999999-07"); err != nil || string(row.At(0).Data) != want {
			t.Fatalf("got %q, %v, want %s", row, err, want)
		}
	})
}

// SQLite lets any bytes into any column.
func TestAnyValueGivesOneValueOrAMisfit(t *testing.T) {
	near := rapid.Custom(func(t *rapid.T) string {
		text := strings.TrimPrefix(rapid.SampledFrom(valueCases).Draw(t, "case").value, "T:")
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		return text[:at] + rapid.StringMatching(`[-+.:eE0\\u" ]{0,2}`).Draw(t, "inserted") + text[rapid.IntRange(at, len(text)).Draw(t, "end"):]
	})
	rapid.Check(t, func(t *rapid.T) {
		class := rapid.SampledFrom([]event.Class{event.Text, event.Blob}).Draw(t, "class")
		row := event.Row{}.AppendString(class, rapid.OneOf(near, rapid.String()).Draw(t, "value"))
		for _, c := range valueCases {
			converter, _ := converterOf(t, tableOf("li "), tableOf(c.to), Rules{NUL: "replace", ZeroDates: "epoch", NonFinite: "zero"})
			if got, err := converter.Append(nil, row); (err == nil) != (len(got.Values(nil)) == 1) {
				t.Fatalf("%s: got %q, %v", c.to, got, err)
			}
		}
	})
}
