package mysql_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// sample is a column type with distinct values in their canonical forms.
type sample struct {
	declared string
	values   []string
}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(255 - i)
	}
	return string(all)
}

var keySamples = []sample{
	{"tinyint(1)", []string{"-128", "0", "2", "127"}},
	{"int auto_increment", []string{"0", "-1", "7"}},
	{"int(8) zerofill", []string{"0", "42", "4294967295"}},
	{"bigint", []string{"-9223372036854775808", "9223372036854775806", "9223372036854775807"}},
	{"bigint unsigned zerofill", []string{"0", "9223372036854775808", "18446744073709551614", "18446744073709551615"}},
	{"year", []string{"0", "1901", "2155"}},
	{"decimal(65,30)", []string{"-" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "1." + strings.Repeat("0", 30), "1." + strings.Repeat("0", 29) + "1"}},
	{"decimal(8,2) zerofill", []string{"0.00", "0.50", "10.00"}},
	{"float", []string{"0.1", "1.6777216e+07", "1.0000001", "1", "-3.4028235e+38", "1e-45"}},
	{"float(7,2)", []string{"0.1", "12345.67"}},
	{"double", []string{"0.1", "0.30000000000000004", "0.3", "1.7976931348623157e+308", "5e-324"}},
	{"bit(1)", []string{"0", "1"}},
	{"bit(10)", []string{"0000000001", "0000110001", "1000000000"}},
	{"bit(64)", []string{strings.Repeat("1", 64), strings.Repeat("1", 63) + "0", strings.Repeat("0", 63) + "1"}},
	{"varchar(20)", []string{"", "a'b\\c\"?;", "nul\x00\x1a\n", "😀 日本", "NULL", "%_"}},
	{"varchar(9) charset latin1 collate latin1_german2_ci", []string{"é", "€ÿ\u0081", "z"}},
	{"char(9) charset sjis", []string{"表", "ソ"}},
	{"varchar(9) charset utf16", []string{"😀", "a"}},
	{"varchar(9) charset utf8mb3", []string{"é", "日"}},
	{"binary(2)", []string{"a\x00", "a ", "\xff'"}},
	{"varbinary(256)", []string{"", "a", "a ", "A", "\xe0\\", "\xf0'", everyByte()}},
	{"date", []string{"0000-00-00", "2020-00-00", "2020-02-31", "0001-01-01", "9999-12-31"}},
	{"time(6)", []string{"-838:59:59", "-00:00:00.000001", "00:00:00", "100:00:00.5"}},
	{"datetime(6)", []string{"0000-00-00 00:00:00", "2020-01-00 10:00:00.1", "2021-02-30 00:00:00", "9999-12-31 23:59:59.999999"}},
	{"timestamp(3)", []string{"0000-00-00 00:00:00+00", "1970-01-01 00:00:01+00", "2021-03-28 01:30:00.12+00", "2038-01-19 03:14:07+00"}},
	{"enum('2','1','it''s','😀')", []string{"1", "2", "it's", "😀"}},
	{"enum('a','b')", []string{"", "a", "b"}},
	{"enum('a','')", []string{"", "a"}},
	{"set('2','1','c')", []string{"", "1", "2,1,c"}},
}

var mariaDBKeySamples = []sample{
	{"uuid", []string{"00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000"}},
	{"inet6", []string{"::1", "2001:db8::ff"}},
}

var otherSamples = []sample{
	{"longtext", []string{"a", "A", "a ", strings.Repeat("é'", 5000)}},
	{"blob", []string{"", strings.Repeat(everyByte(), 20)}},
	{"json", []string{`{"a": [1, 2.5, "é\"\\"]}`, "1", "null", "1.0", `"x"`, `"X"`, "18446744073709551615"}},
	{"geometry", []string{
		"\x00\x00\x00\x00\x01\x01\x00\x00\x00" + strings.Repeat("\x00\x00\x00\x00\x00\x00\xf0\x3f", 2),
		"\xe6\x10\x00\x00\x01\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\xf0\x3f" + "\x00\x00\x00\x00\x00\x00\x00\x40",
	}},
}

// oddServer has defaults that would each spoil a session which relied on them.
func oddServer(t *testing.T, engine testdb.Engine) *testdb.Database {
	return testdb.Start(t, engine, testdb.Options{Settings: map[string]string{
		"sql_mode":           "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TRADITIONAL",
		"default_time_zone":  "+05:45",
		"max_allowed_packet": "1M",
		"binlog_format":      "STATEMENT",
		"init_connect":       "SET NAMES latin1",
	}}).NewDatabase(t)
}

func TestUnusualServer(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			db := oddServer(t, engine)
			db.Exec(t, "CREATE USER plain IDENTIFIED BY 'pw'; GRANT ALL ON "+db.Name+".* TO plain;"+
				"SET GLOBAL sql_select_limit = 1, sql_safe_updates = 1, sql_auto_is_null = 1, sql_notes = 0, "+
				"max_join_size = 1, completion_type = 'RELEASE', sql_quote_show_create = 0, unique_checks = 0")
			url := db.URLAs("plain", "pw")
			keys := keySamples
			if engine == testdb.MariaDB {
				keys = slices.Concat(keys, mariaDBKeySamples)
			}
			for i, s := range slices.Concat(keys, otherSamples) {
				t.Run(s.declared, func(t *testing.T) {
					f := open(t, db, url, owner)
					s.declared = strings.Replace(s.declared, "'😀')", "'😀') collate utf8mb4_bin", 1)
					if !strings.Contains(s.declared, "auto_increment") {
						survivesAsValue(f, s)
					}
					if i < len(keys) {
						servesAsKey(f, s)
					}
				})
			}
			t.Run("packets", func(t *testing.T) { fitsPackets(open(t, db, url, owner)) })
		})
	}
}

func (f fixture) holds(table *target.Table, by []int, want []event.Row) {
	f.Helper()
	var all []int
	for place := range table.Columns {
		all = append(all, place)
	}
	got, err := f.Select(f.Context(), table, by, all, want, target.NoLimit)
	f.ok(err)
	sorted := func(rows []event.Row) []event.Row {
		return slices.SortedFunc(slices.Values(rows), func(a, b event.Row) int { return bytes.Compare(a, b) })
	}
	if got, want := fmt.Sprintf("%q", sorted(got)), fmt.Sprintf("%q", sorted(want)); got != want {
		f.Fatalf("rows:\n got %.900s\nwant %.900s", got, want)
	}
}

// survivesAsValue writes the values in each way that the writer has, and finds each exactly.
func survivesAsValue(f fixture, s sample) {
	ctx, id, value := f.Context(), []int{0}, []int{1}
	values := append(slices.Clone(s.values), null)
	shifted := func(shift int) (rows []event.Row) {
		for i := range 10 {
			rows = append(rows, row(fmt.Sprint(i), values[(i+shift)%len(values)]))
		}
		return rows
	}
	table := f.create("(id int PRIMARY KEY, v " + s.declared + " NULL)")
	f.ok(f.Insert(ctx, table, shifted(0)))
	f.holds(table, id, shifted(0))
	for shift, size := range []int{10, 5, 1} {
		want := shifted(shift + 1)
		for rows := range slices.Chunk(want, size) {
			f.counts(size)(f.Update(ctx, table, id, value, rows, rows))
		}
		f.holds(table, id, want)
	}
	f.ok(f.Truncate(ctx, []*target.Table{table}))
	for rows := range slices.Chunk(shifted(0), 1) {
		f.ok(f.InsertMissing(ctx, table, rows))
	}
	f.holds(table, id, shifted(0))

	table = f.create("(v " + s.declared + " NULL)")
	var rows []event.Row
	for _, value := range values {
		rows = append(rows, row(value))
	}
	f.ok(f.Insert(ctx, table, slices.Repeat(rows, 2)))
	f.counts(len(rows))(f.DeleteExact(ctx, table, rows))
	for _, r := range rows {
		f.counts(1)(f.DeleteExact(ctx, table, []event.Row{r, r}))
	}
	f.ok(f.Insert(ctx, table, rows))
	f.counts(len(rows) - 1)(f.DeleteExact(ctx, table, rows[1:]))
	f.counts(1)(f.DeleteExact(ctx, table, rows))
}

// servesAsKey finds each value, and no other, alone and as a part of a key.
func servesAsKey(f fixture, s sample) {
	ctx, set := f.Context(), []int{2}
	for key, by := range map[string][]int{"k": {0}, "k, part": {0, 1}} {
		table := f.create("(k " + s.declared + ", part int, n int, PRIMARY KEY (" + key + "))")
		with := func(n string) (rows []event.Row) {
			for part := range 1 + 4*(len(by)-1) { // enough rows for an upsert
				for i, value := range s.values {
					rows = append(rows, row(value, fmt.Sprint(part), fmt.Sprint(n, i)))
				}
			}
			return rows
		}
		rows := with("1")
		f.ok(f.Insert(ctx, table, rows[:1]))
		f.ok(f.InsertMissing(ctx, table, rows))
		f.holds(table, by, rows)
		rows = with("2")
		f.counts(len(rows))(f.Update(ctx, table, by, set, rows, rows))
		f.holds(table, by, rows)
		f.counts(1)(f.Delete(ctx, table, by, rows[:1]))
		f.counts(0)(f.Delete(ctx, table, by, rows[:1]))
		f.holds(table, by, rows[1:])
		f.counts(len(rows) - 1)(f.Delete(ctx, table, by, rows))
	}
}

func fitsPackets(f fixture) {
	ctx, id := f.Context(), []int{0}
	table := f.create("(id int PRIMARY KEY, v longblob)")
	rows := append(numbered(0, 30, "#", strings.Repeat("'", 50_000)), row("30", strings.Repeat("x", 1_040_000)))
	f.ok(f.Insert(ctx, table, rows))
	f.counts(31)(f.Update(ctx, table, id, []int{1}, rows, rows))
	f.fails(f.Insert(ctx, table, []event.Row{row("99", strings.Repeat("x", 1<<20))}), target.BadData, "max_allowed_packet")
	f.counts(31)(f.DeleteExact(ctx, table, rows))
	f.ok(f.Commit(ctx))

	table = f.guarded("(id int PRIMARY KEY, v longblob)", nil)
	p := f.pipeline(heldGuard)
	p.Insert(table, rows)
	p.Update(table, id, []int{1}, rows, rows)
	_, err := p.Finish([]event.TableName{table.Name})
	f.ok(err)
	f.holds(table, id, rows)
}
