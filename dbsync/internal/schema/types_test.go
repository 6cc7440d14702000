package schema

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// samples are types, each with two values at its edges.
type samples [][3]string

var postgresSamples = samples{
	{"boolean", "true", "false"},
	{"smallint", "-32768", "32767"},
	{"integer", "-2147483648", "2147483647"},
	{"bigint", "-9223372036854775808", "9223372036854775807"},
	{"numeric(15,2)", "-9999999999999.99", "100"},
	{"numeric(38,9)", "12345678901234567890123456789.000000001", "0"},
	{"numeric(3,-2)", "99900", "-100"},
	{"numeric(2,4)", "0.0099", "-0.0001"},
	{"numeric", "123456789012345678901234567890.000000000000000000000000000001", "1.000000000000000000000000000000"},
	{"real", "3.4028235e38", "0.1"},
	{"float8", "0.30000000000000004", "1e-300"},
	{"float8", "123456789", "1.7976931348623157e308"},
	{"char(5)", "'żó'", "''"},
	{"char(300)", "'a'", "repeat('😀', 300)"},
	{"varchar(3)", "'😀\\ '", "''"},
	{"varchar(20000)", "repeat('😀', 20000)", "'007'"},
	{"text", "E'\\\\N\\t\\n'''", "'NULL'"},
	{"name", "'n'", "''"},
	{"bytea", `'\x00ff27'`, "''"},
	{"bit(9)", "'000000101'", "'111111111'"},
	{"bit(70)", "1::bit(70)", "0::bit(70)"},
	{"varbit", "'0010'", "''"},
	{"date", "'0001-01-01'", "'9999-12-31'"},
	{"time", "'24:00:00'", "'00:00:00.000001'"},
	{"timestamp(3)", "'0007-03-02 01:02:03.12'", "'2024-03-31 02:30:00'"},
	{"timestamptz", "'1969-12-31 23:59:59.999999+00'", "'2100-10-27 02:30:00+02'"},
	{"uuid", "'ffffffff-ffff-ffff-0fff-ffffffffffff'", "'00000000-0000-0000-0000-000000000000'"},
	{"json", `'{"a": 1,  "a": "\u0000"}'`, "'1.50'"},
	{"jsonb", `'{"n": 123456789012345678901234567890.1}'`, "'null'"},
	{"hue", "'it''s'", "'red'"},
	{"short", "'abc'", "''"},
	{"hue[]", "'{red}'", "'{}'"},
	{"integer[]", "'{{1,NULL},{3,4}}'", "'{}'"},
	{"interval", "'1 year 2 days 00:00:03'", "'0'"},
	{"timetz", "'01:02:03+04'", "'00:00:00+00'"},
	{"inet", "'10.0.0.0/8'", "'::1'"},
	{"int4range", "'[1,5)'", "'empty'"},
	{"point", "'(1,2)'", "'(0,0)'"},
	{"money", "1.5", "0"},
	{"tsvector", "'a b'", "''"},
}

var mysqlSamples = samples{
	{"tinyint(1)", "-128", "127"},
	{"tinyint unsigned", "0", "255"},
	{"smallint unsigned", "0", "65535"},
	{"mediumint", "-8388608", "8388607"},
	{"int unsigned zerofill", "7", "4294967295"},
	{"bigint", "-9223372036854775808", "9223372036854775807"},
	{"bigint unsigned", "1", "18446744073709551615"},
	{"decimal(10,2)", "-0.01", "5"},
	{"decimal(65,9)", "123456789012345678901234567890.000000001", "1.5"},
	{"float", "1.2345678", "16777216"},
	{"double", "0.30000000000000004", "1e-300"},
	{"double(8,2)", "1.25", "-999999.99"},
	{"char(5)", "'żó'", "''"},
	{"varchar(3)", "'😀  '", "'007'"},
	{"varchar(9) CHARSET latin1", "X'80E9819D'", "''"},
	{"varchar(9) CHARSET utf16", "'żółw😀'", "''"},
	{"tinytext", "repeat('a', 255)", "''"},
	{"text", "'\\\\N'", "''"},
	{"longtext", "'a'", "''"},
	{"binary(3)", "X'00'", "X'FF2700'"},
	{"varbinary(3)", "X'6100'", "''"},
	{"blob", "X'00FF'", "''"},
	{"bit(1)", "0", "1"},
	{"bit(64)", "5", "18446744073709551615"},
	{"year", "1901", "0"},
	{"date", "'0007-03-02'", "'9999-12-31'"},
	{"time(3)", "'-838:59:59'", "'00:00:00.5'"},
	{"datetime(6)", "'1000-01-01 00:00:00.000001'", "'2024-03-31 02:30:00'"},
	{"timestamp(2) NULL", "'1971-01-01 00:00:01.5'", "'2038-01-01 00:00:00'"},
	{"json", `'{"a": [1, 2.5, 18446744073709551615]}'`, "'null'"},
	{"enum('2','1','a,b','it''s')", "'1'", "'it''s'"},
	{"set('p','q')", "'p,q'", "''"},
	{"point", "point(1, 2)", "point(0, 0)"},
	{"geometrycollection", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')", "NULL"},
}

var sqliteSamples = samples{
	{"BOOLEAN", "1", "0"},
	{"INT", "-9223372036854775808", "9223372036854775807"},
	{"NUMERIC(10,2)", "0.1 + 0.2", "12345678901"},
	{"REAL", "1e308", "123456789"},
	{"VARCHAR(2)", "'longer '", "'007'"},
	{"BLOB", "X'00FF'", "X''"},
	{"DATE", "'0001-01-01'", "'9999-12-31'"},
	{"TIME", "'23:59:59.999999'", "'00:00:00'"},
	{"DATETIME", "'2024-03-31 02:30:00.5'", "'1969-01-01 00:00:00'"},
	{"UUID", "'ffffffff-ffff-ffff-0fff-ffffffffffff'", "NULL"},
	{"JSON", `'{"a": 1.50}'`, "1.5"},
	{"", "'text'", "'1'"},
}

func wideTable(engine testdb.Engine) string {
	prelude, all := "", sqliteSamples
	switch engine {
	case testdb.Postgres:
		prelude, all = "CREATE TYPE hue AS ENUM ('red', 'it''s'); CREATE DOMAIN short AS varchar(5);", postgresSamples
	case testdb.MySQL:
		all = mysqlSamples
	case testdb.MariaDB:
		all = slices.Concat(mysqlSamples, samples{{"uuid", "'123e4567-e89b-12d3-a456-426655440000'", "NULL"}, {"inet6", "'::1'", "'2001:db8::ff'"}})
	}
	columns, first, second := "id integer PRIMARY KEY", "1", "2"
	for i, sample := range all {
		columns, first, second = columns+fmt.Sprintf(", c%d %s", i, sample[0]), first+", "+sample[1], second+", "+sample[2]
	}
	return fmt.Sprintf("%sCREATE TABLE wide (%s); INSERT INTO wide VALUES (%s); INSERT INTO wide VALUES (%s); INSERT INTO wide (id) VALUES (3)",
		prelude, columns, first, second)
}

func TestEveryTypeArrivesInEveryDirection(t *testing.T) {
	inEveryDirection(t, wideTable, func(t *testing.T, from, to *server) {
		to.create(from, "wide")
		source, made := from.describe("wide"), to.describe("wide")
		rows := from.numbered(source, 3)
		table, converter, written := converted(t, source.Table, made, rows)
		if source.Engine == made.Engine && !converter.Identity() {
			t.Error("rows do not pass untouched within an engine")
		}
		to.inTransaction(func() error { return to.session.Insert(t.Context(), table, written) })
		stored := to.read(table, written)
		if len(stored) != 3 {
			t.Fatalf("%d rows arrived", len(stored))
		}
		for r, row := range stored {
			for i, got := range row.Values(nil) {
				if want := written[r].At(i); got.Class != want.Class || !bytes.Equal(got.Data, want.Data) {
					t.Errorf("%s: wrote %.60q, but the target has %.60q", source.Columns[i].Type.Native, want, got)
				}
				wantSameOnTheWayBack(t, made.Table, source.Table, i, got, rows[r].At(i))
			}
		}
		to.inTransaction(func() error {
			removed, err := to.session.DeleteExact(t.Context(), table, written)
			if removed != 3 {
				t.Errorf("whole rows found %d of 3", removed)
			}
			return err
		})
	})
}

// wantSameOnTheWayBack converts a stored value for the source's column, if the types allow it.
func wantSameOnTheWayBack(t *testing.T, made, source *event.Table, i int, stored, original event.Value) {
	t.Helper()
	kind := source.Columns[i].Type.Kind
	back := stored
	// Where a value is kept as its text, and that text would not be taken back, the text must be the same.
	if asText := kind == event.KindOther || kind == event.KindArray || made.Columns[i].Type.Kind == event.KindOther ||
		source.Columns[i].Type.Fixed && kind == event.KindText && !made.Columns[i].Type.Fixed; !asText {
		back = convertOne(t, made, source, i, stored)
	}
	if !bytes.Equal(back.Data, original.Data) || back.HasData() != original.HasData() {
		t.Errorf("%s: %.60q came back as %.60q", source.Columns[i].Type.Native, original.Data, back.Data)
	}
}

func TestDocumentedTypesAreTheDesignedOnes(t *testing.T) {
	page, err := os.ReadFile("../../../docs/types.md")
	must(t, err)
	named := map[string]testdb.Engine{"PostgreSQL": testdb.Postgres, "MySQL": testdb.MySQL, "MariaDB": testdb.MariaDB, "SQLite": testdb.SQLite}
	servers := map[string]*server{}
	for name, engine := range named {
		servers[name] = newServer(t, engine)
	}
	for name, from := range servers {
		_, section, _ := strings.Cut(string(page), "### From "+name+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		var lines [][]string
		for line := range strings.Lines(section) {
			if strings.HasPrefix(line, "| ") {
				lines = append(lines, strings.Split(strings.NewReplacer("`", "", "none", "").Replace(line[2:len(line)-3]), " | "))
			}
		}
		var columns []string
		for i, line := range lines[1:] {
			columns = append(columns, fmt.Sprintf("c%d %s", i, line[0]))
		}
		from.Exec(t, "CREATE TABLE documented ("+strings.Join(columns, ", ")+")")
		source := from.describe("documented").Table
		for place, target := range lines[0][1:] {
			designed := strings.Split(servers[target].design(source).Create, "\n")
			for i, line := range lines[1:] {
				_, got, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(designed[i+1]), ","), " ")
				if got != line[place+1] {
					t.Errorf("%s %s is %q on %s, but documented as %q", name, line[0], got, target, line[place+1])
				}
			}
		}
	}
}

func convertOne(t *testing.T, from, to *event.Table, column int, v event.Value) event.Value {
	t.Helper()
	narrow := func(table *event.Table) *event.Table {
		return &event.Table{Engine: table.Engine, Columns: table.Columns[column : column+1]}
	}
	_, _, rows := converted(t, narrow(from), &target.Description{Table: narrow(to)}, []event.Row{event.Row{}.Append(v)})
	return rows[0].At(0)
}

// Servers are the judges of which numbers and how many levels their JSON keeps.
func TestDocumentsThatAreLetThroughKeepTheirNumbers(t *testing.T) {
	for _, engine := range []testdb.Engine{testdb.MySQL, testdb.MariaDB} {
		to := newServer(t, engine)
		to.Exec(t, "CREATE TABLE docs (j json)")
		source := &event.Table{Engine: event.Postgres, Columns: []event.Column{{Name: "j", Type: event.Type{Kind: event.KindJSON}}}}
		mapping, err := convert.NewMapping(source, to.describe("docs").Table, convert.Rules{}, nil)
		must(t, err)
		converter, err := mapping.Converter(source)
		must(t, err)
		fits := func(document string) bool {
			_, err := converter.Append(nil, event.Row{}.AppendString(event.Plain, document))
			return err == nil
		}
		random := rand.New(rand.NewPCG(1, 2))
		var numbers []string
		for len(numbers) < 5000 {
			number := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(50)-25), "ef"[random.IntN(2)], random.IntN(20), 64)
			if fits(number) {
				numbers = append(numbers, number)
			}
		}
		to.Exec(t, "INSERT INTO docs VALUES ('["+strings.Join(numbers, ", ")+"]')")
		for i, stored := range strings.Split(strings.Trim(to.Value(t, "SELECT j FROM docs"), "[]"), ", ") {
			got, _ := new(big.Rat).SetString(stored)
			if want, _ := new(big.Rat).SetString(numbers[i]); got.Cmp(want) != 0 {
				t.Errorf("%s: %s became %s", engine, numbers[i], stored)
			}
		}
		for _, depth := range []int{31, 32, 100, 101} {
			document := strings.Repeat("[", depth) + strings.Repeat("]", depth)
			if _, err := to.DB.Exec("INSERT INTO docs VALUES (?)", document); fits(document) != (err == nil) {
				t.Errorf("%s: at depth %d the server says %v", engine, depth, err)
			}
		}
	}
}
