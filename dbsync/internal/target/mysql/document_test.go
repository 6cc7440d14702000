package mysql_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestAnUpdateBetweenEqualDocumentsIsWritten(t *testing.T) {
	onBoth(t, func(f fixture) {
		for _, rows := range []int{1, 3, 30} {
			table := f.create("(id int PRIMARY KEY, j json)")
			f.ok(f.Insert(f.Context(), table, numbered(0, rows, "#", "[1]")))
			news := numbered(0, rows, "#", "[1.0]")
			f.counts(rows)(f.Update(f.Context(), table, []int{0}, []int{1}, news, news))
			f.expect("SELECT group_concat(DISTINCT CAST(j AS CHAR)) FROM t", "[1.0]")
		}

		table := f.create("(j json)")
		f.ok(f.Insert(f.Context(), table, numbered(0, 2, "1")))
		found, err := f.UpdateExact(f.Context(), table, row("1"), row("1.0"))
		if f.ok(err); !found {
			f.Error("the row was not found")
		}
		f.expect("SELECT group_concat(CAST(j AS CHAR) ORDER BY length(j)) FROM t", "1,1.0")
	})
}

func TestDecimalsInDocumentsKeepTheirDigits(t *testing.T) {
	documents := []string{`2.50`, `[1.0, 0.1, 1e300, -0.000000000000000001, 1000000000000000.0, "1.50\" \\", 18446744073709551616]`,
		`{"a": [null, true, {"it's \"é\"": -1234567890.123456789012345}], "bb": 3.0}`, `[0.30000000000000004]`}
	onBoth(t, func(f fixture) {
		table := f.create("(id int PRIMARY KEY, j json)")
		for _, document := range documents {
			f.ok(f.Insert(f.Context(), table, numbered(0, 30, "#", document)))
			f.expect("SELECT group_concat(DISTINCT CAST(j AS CHAR)) FROM t", document)
			for _, rows := range []int{2, 30} {
				for _, next := range []string{"7", document} {
					news := append(numbered(0, 1, "#", next), numbered(1, rows, "#", "[]")...)
					f.counts(rows)(f.Update(f.Context(), table, []int{0}, []int{1}, news, news))
					f.expect("SELECT j FROM t WHERE id = 0", next)
				}
			}
			f.counts(1)(f.DeleteExact(f.Context(), table, numbered(0, 1, "#", document)))
			f.counts(29)(f.Delete(f.Context(), table, []int{0}, numbered(0, 30, "#", null)))
		}
	})
}

func TestDoublesInDocumentsKeepTheirLastDigit(t *testing.T) {
	onBoth(t, func(f fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		var numbers []string
		for i := range 300 {
			mantissa := strconv.FormatFloat(1+9*random.Float64(), 'f', -1, 64)
			far, err := strconv.ParseFloat(fmt.Sprintf("%.*se-%d", 3+i%16, mantissa, 20+i/2), 64)
			f.ok(err)
			numbers = append(numbers, mantissa, strconv.FormatFloat(far, 'e', -1, 64))
		}
		document := `{"n": [` + strings.Join(numbers, ", ") + "]}"
		table := f.create("(id int PRIMARY KEY, j json)")
		f.ok(f.Insert(f.Context(), table, numbered(0, 1, "#", document)))
		f.expect("SELECT j FROM t", document)
	})
}
