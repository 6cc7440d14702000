package property_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Sets of targets that docs/types.md says cannot hold certain values.
var (
	toPostgres = []testdb.Engine{testdb.Postgres}
	toMySQL    = []testdb.Engine{testdb.MySQL, testdb.MariaDB}
	toServers  = slices.Concat(toPostgres, toMySQL)
	toNonPG    = append([]testdb.Engine{testdb.SQLite}, toMySQL...)
)

// value is an expression in the source's SQL.
type value struct {
	sql     string
	misfits []testdb.Engine
	long    bool // it is too long for a key
}

// generator draws a value that fits every target.
type generator func(*rand.Rand) string

// sqlType is a source's type, with its edge values.
type sqlType struct {
	declaration string
	values      []value
	generate    generator
	unkeyable   bool
	engine      testdb.Engine // if set, the only one of its family that has the type
}

func typ(declaration string, edges ...string) sqlType {
	return sqlType{declaration: declaration}.unless(nil, edges...)
}

// unless adds values that fit all but some targets.
func (t sqlType) unless(misfits []testdb.Engine, edges ...string) sqlType {
	for _, edge := range edges {
		t.values = append(t.values, value{sql: edge, misfits: misfits})
	}
	return t
}

func (t sqlType) long(edge string) sqlType {
	t.values = append(t.values, value{sql: edge, long: true})
	return t
}

func (t sqlType) drawn(generate generator) sqlType {
	t.generate = generate
	return t
}

func (t sqlType) noKey() sqlType {
	t.unkeyable = true
	return t
}

func (t sqlType) only(engine testdb.Engine) sqlType {
	t.engine = engine
	return t
}

// column returns so many values that fit a target: every edge, then drawn ones. They repeat if they must.
func (t sqlType) column(random *rand.Rand, target testdb.Engine, key bool, rows int) []string {
	var values []string
	if !key {
		values = []string{"NULL"}
	}
	for _, v := range t.values {
		if !slices.Contains(v.misfits, target) && (!key || !v.long) {
			values = append(values, v.sql)
		}
	}
	for edges := len(values); len(values) < rows; {
		if t.generate != nil {
			values = append(values, t.generate(random))
		} else {
			values = append(values, values[random.IntN(edges)])
		}
	}
	random.Shuffle(rows, func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values
}

// quoted makes literals, in which a backslash stands for itself.
func quoted(texts ...string) []string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return literals
}

// text is typ for values that are all literals.
func text(declaration string, edges ...string) sqlType { return typ(declaration, quoted(edges...)...) }

var awkwardTexts = []string{"", " ", "x", "X", "x ", `\N`, "NULL", `it's "q" \`, "\t\r\n\x01\x1a", `\.`, "%_?$1", "żółw😀", "007", "\ufeff\ufffd"}

const wideAlphabet = "ab Z'\"\\\n\t,{}()%?é日😀"

func texts(alphabet string, most int) generator {
	return func(r *rand.Rand) string { return quoted(randomText(r, []rune(alphabet), r.IntN(most)) + "z")[0] }
}

func integers(least, most int64) generator {
	return func(r *rand.Rand) string {
		return strconv.FormatInt(least+int64(r.Uint64N(uint64(most-least)|1)), 10)
	}
}

func decimals(whole, fraction int) generator {
	digits := []rune("0123456789")
	return func(r *rand.Rand) string {
		return pick(r, "", "-") + randomText(r, digits, 1+r.IntN(whole)) + "." + randomText(r, digits, fraction)
	}
}

// floats draws from all finite bit patterns.
func floats(bits int) generator {
	return func(r *rand.Rand) string {
		f := math.Float64frombits(r.Uint64N(math.Float64bits(math.MaxFloat64)))
		if bits == 32 {
			f = float64(math.Float32frombits(r.Uint32N(math.Float32bits(math.MaxFloat32))))
		}
		return pick(r, "", "-") + strconv.FormatFloat(f, 'e', -1, 64)
	}
}

func moments(layout string, firstYear, lastYear int) generator {
	first, last := time.Date(firstYear, 1, 2, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	return func(r *rand.Rand) string {
		return "'" + time.UnixMicro(first+r.Int64N(last-first)).UTC().Format(layout) + "'"
	}
}

const (
	microsecondClock = "15:04:05.000000"
	microsecondStamp = time.DateOnly + " " + microsecondClock
)

// blobs puts hexadecimal digits into a format.
func blobs(format string, least, most int) generator {
	return func(r *rand.Rand) string {
		return fmt.Sprintf(format, randomText(r, []rune("0002257cdf"), 2*(least+r.IntN(most-least+1))))
	}
}

func documents(r *rand.Rand) string {
	return quoted(fmt.Sprintf(`{"n": %d, "s": %s, "list": [%d.5, null, true, {}]}`,
		r.Int64(), strconv.Quote(randomText(r, []rune(wideAlphabet), 8)), r.IntN(1000)))[0]
}

var awkwardDocuments = []string{`null`, `{}`, `[]`, `""`, `true`, `0`, `"it's \"q\" \\ \n \u00e9 😀"`,
	`{"b": [1, 2.5, {"": null}], "a": -9223372036854775808}`, `[18446744073709551615, 1.0, 1e2]`}
