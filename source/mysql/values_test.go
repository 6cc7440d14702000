package mysql

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// A column's declaration, and values for it, separated by bars.
var (
	commonValues = []string{
		"TINYINT | -128 | 127", "YEAR | 0 | 1901 | 2155", "TINYINT UNSIGNED | 255", "TINYINT(1) | 2", "SMALLINT | -32768",
		"SMALLINT UNSIGNED | 65535", "BIT(1) | 0 | 1", "MEDIUMINT | -8388608 | -1", "MEDIUMINT UNSIGNED | 16777215",
		"INT(8) ZEROFILL | 0 | 42 | 4294967295", "BIGINT | -9223372036854775808", "BIGINT UNSIGNED | 18446744073709551615 | 1",
		"DECIMAL(65,30) | 0 | -0.000000000000000000000000000001 | 99999999999999999999999999999999999.999999999999999999999999999999",
		"DECIMAL(5,5) | 0 | -0.5", "DECIMAL(18,0) | 1000000000 | -999999999999999999", "DECIMAL(10,2) ZEROFILL | 0 | 1.5",
		"FLOAT | 0.1 | 16777217 | -3.402823e38 | 1e-45 | -0e0 | 1e21", "FLOAT(7,2) | 1.1", "DOUBLE(10,3) UNSIGNED | 1.1",
		"DOUBLE | 0.30000000000000004 | 1e-300 | 1.7976931348623157e308 | -0e0 | 5e-324 | 100000000",
		"BIT(9) | 257", "BIT(64) | 18446744073709551615 | 1",
		"DATE | '0000-00-00' | '2021-00-15' | '0007-03-02' | '9999-12-31' | '2023-02-31'",
		"TIME | '-838:59:59' | '838:59:59' | 0", "TIME(1) | '-00:00:00.1' | '-01:00:00.9'", "TIME(4) | '-00:00:01.0001' | '10:00:00'",
		"TIME(6) | '-00:00:00.000001' | '100:02:03.45' | '-12:00:00'",
		"DATETIME | 0 | '2024-03-31 02:30:00' | '9999-12-31 23:59:59'", "DATETIME(3) | '2020-00-00 00:00:10.100'",
		"DATETIME(6) | '0001-01-01 00:00:00.000001'", "TIMESTAMP NULL | 0 | '1970-01-01 00:00:01' | '2038-01-19 03:14:07'",
		"TIMESTAMP(6) NULL | '2024-10-27 00:30:00.5' | '2024-10-27 01:30:00' | 0", "TIMESTAMP(2) NULL | '2001-01-01 00:00:00.01'",
		`CHAR(5) | 'a  ' | '' | ' ż' | 'a\t'`, "CHAR(255) | REPEAT('😀', 255)", "CHAR(4) CHARSET utf16 | 'ż '", "CHAR(4) CHARSET utf32 | '😀 '",
		"POINT | ST_GeomFromText('POINT(1 2)')", `VARCHAR(9) | 'a  ' | '' | 'a\0z' | 'NULL' | '\\N'`, "VARCHAR(300) | REPEAT('é', 300)",
		"VARCHAR(9) CHARSET latin1 | X'80E9819D'", "VARCHAR(9) CHARSET utf16le | 'żółw😀'", "VARCHAR(9) CHARSET ucs2 | 'żółw'",
		"VARCHAR(9) CHARSET gb18030 | 'a😀中ż€'", "VARCHAR(9) CHARSET utf8mb3 | 'żółw'",
		"BINARY(4) | X'6100' | '' | X'2020'", "VARBINARY(4) | X'610000' | ''", "TINYBLOB | X'00ff'", "BLOB | ''",
		"MEDIUMTEXT CHARSET cp1251 | 'Привет'", "LONGTEXT | REPEAT('x', 70000)", "LONGBLOB | X'00'",
		"GEOMETRY | ST_GeomFromText('LINESTRING(0 0, 1 1)', 4326)",
		`ENUM('2','1','a,b','it''s') | 'nope' | '1' | 'a,b' | 4`, "ENUM('','y') | '' | 'y'", "ENUM('é','ü') CHARSET latin1 | 'ü'",
		"ENUM('ż','b') CHARSET utf16 | 1", "SET('p','q','é') | '' | 'p,é'", "SET('','a','b') | 1 | 3 | 6",
		`JSON | 'null' | '{"b": [1, 2.50, "é\\n\\u0001\\"\\u007f"], "aa": {}}' | '[]' | '"x"'`,
		"INT AS (id * 2) VIRTUAL | DEFAULT", "INT AS (id * 3) STORED | DEFAULT", "INT INVISIBLE | 7",
	}
	mysqlValues = []string{
		`JSON | JSON_OBJECT('d', 2.50, 'f', 3e0, 'u', 18446744073709551615, 't', CAST('00:00:00' AS TIME), 'n', -0.05)
		| JSON_ARRAY(1e14, 1e15, 1e16, 1234567890123456.7e0, 1e-15, 1e-16, 1.5e-5, -0e0, 0e0, 6.02214076e23, 123456789012345678e0, 0.1e0)
		| JSON_ARRAY(true, false, null, -32768, 65535, -2147483648, 4294967295, -9223372036854775808, CAST(5 AS UNSIGNED))
		| JSON_ARRAY(DATE'2020-01-02', TIMESTAMP'2020-01-02 03:04:05.06', CAST('-838:59:58.5' AS TIME(1)), X'00ff', b'101', CAST(REPEAT('a', 114) AS BINARY))
		| JSON_OBJECT('big', REPEAT('x', 70000), 'n', 100000, 'o', JSON_OBJECT('', JSON_ARRAY(70000))) | CAST(1.0 AS JSON) | 'true'`,
	}
	mariadbValues = []string{
		"UUID | '123e4567-e89b-12d3-a456-426655440000' | '00000000-0000-0000-0000-000000000000' | 'f47ac10b-58cc-4372-a567-0e02b2c3d479' | '018f0000-1111-7000-8000-000000000000'",
		"INET6 | '::' | '::1' | '::ffff:1.2.3.4' | '::1.2.3.4' | '1:0:2:3:4:5:6:7' | '1::' | '2001:db8:0:0:1:0:0:1' | '::2:3:4:5:6:7:8'",
		"INET4 | '1.2.0.0' | '0.0.0.0'", "TEXT COMPRESSED | REPEAT('é', 500) | 'a' | ''", "VARCHAR(255) COMPRESSED CHARSET latin1 | REPEAT('é', 255)",
		"TEXT UNIQUE | 'hashed'", "VARCHAR(9) COLLATE utf8mb4_uca1400_ai_ci | 'é'", "YEAR(2) | 69 | 70 | 0",
	}
)

// fillTable returns SQL that makes a table with the columns, and SQL that inserts their values.
func fillTable(db *testdb.Database, columns []string) (create, insert string) {
	definitions, names := []string{"id INT PRIMARY KEY"}, []string{"id"}
	rows := make([]string, 9)
	for i, column := range columns {
		if db.Engine == testdb.MariaDB && strings.Contains(column, "gb18030") {
			continue
		}
		parts := strings.Split(column, "|")
		definitions, names = append(definitions, fmt.Sprintf("c%d %s", i, parts[0])), append(names, fmt.Sprintf("c%d", i))
		for row := range rows {
			rows[row] += "," + append(parts[1:], slices.Repeat([]string{"DEFAULT"}, len(rows))...)[row]
		}
	}
	for row := range rows {
		rows[row] = fmt.Sprintf("(%d%s)", row, rows[row])
	}
	return "SET sql_mode = ''; CREATE TABLE t (" + strings.Join(definitions, ",") + ");",
		"SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; INSERT INTO t (" + strings.Join(names, ",") + ") VALUES " + strings.Join(rows, ",")
}

// checkCopyEqualsStream compares the table t with the inserts that filled it.
func checkCopyEqualsStream(t *testing.T, f *follower) []event.Row {
	t.Helper()
	events := f.drain()
	snapshot, rows := copyOf(t, f.Connector, "t")
	if len(rows) == 0 || len(events) != len(rows) {
		t.Fatalf("the copy has %d rows and the stream %d events: %.300v", len(rows), len(events), events)
	}
	want, got := snapshot.Tables()[0].Streamed(), events[0].Table
	if len(want.Columns) != len(got.Columns) || !slices.Equal(want.Key, got.Key) || want.Engine != got.Engine {
		t.Fatalf("the stream's table is %+v, the copy's %+v", *got, *want)
	}
	for i, column := range want.Columns {
		if got.Columns[i].Type.Native == "" {
			column.Type.Native = ""
		}
		if !reflect.DeepEqual(column, got.Columns[i]) {
			t.Errorf("the stream's column is %+v, the copy's %+v", got.Columns[i], column)
		}
	}
	for row, e := range events {
		for i, copied := range rows[row].Values(nil) {
			if streamed := e.After.At(i); streamed.Class != copied.Class || !bytes.Equal(streamed.Data, copied.Data) {
				t.Fatalf("row %d, %s %s: streamed %.600q, copied %.600q", row, want.Columns[i].Type.Native, want.Columns[i].Type.Charset, streamed.Data, copied.Data)
			}
		}
	}
	return rows
}

func TestCopyEqualsStreamForEveryType(t *testing.T) {
	for engine, own := range map[testdb.Engine][]string{testdb.MySQL: mysqlValues, testdb.MariaDB: mariadbValues} {
		t.Run(string(engine), func(t *testing.T) {
			db := testdb.Start(t, engine, testdb.Options{Env: []string{"TZ=Europe/Berlin"}, Settings: map[string]string{
				"sql_mode": "ANSI,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES", "binlog-checksum": "NONE",
				"transaction-isolation": "READ-COMMITTED", "lower-case-table-names": map[testdb.Engine]string{testdb.MySQL: "0", testdb.MariaDB: "1"}[engine],
			}}).NewDatabase(t)
			create, insert := fillTable(db, slices.Concat(commonValues, own))
			db.Exec(t, create)
			f := follow(t, db, "t")
			db.Exec(t, insert)
			rows := checkCopyEqualsStream(t, f)
			for _, want := range []string{"18446744073709551615", "2024-10-27 00:30:00.5+00", "€é\u0081\u009d", "-00:00:00.000001", ",a\x00\x00\x00,"} {
				if !strings.Contains(spell(rows[0]), want) {
					t.Errorf("the first row lacks %q", want)
				}
			}
			db.Exec(t, "DELETE FROM t WHERE id = 0")
			if e := f.drain()[0]; !bytes.Equal(e.Before, rows[0]) || e.After != nil {
				t.Errorf("the deleted row is %.300q", spell(e.Before))
			}
			db.Exec(t, "TRUNCATE "+pick(db, "t", "T"))
			f.expect("t t")
		})
	}
}

func TestOldTemporalFormat(t *testing.T) {
	db := testdb.New(t, testdb.MariaDB)
	create, insert := fillTable(db, []string{"TIME | '-838:59:59' | '1:2:3'", "DATETIME | 0 | '2020-01-02 03:04:05'", "TIMESTAMP NULL | 0 | '2020-01-02 03:04:05'"})
	db.Exec(t, "SET GLOBAL mysql56_temporal_format = OFF;"+create+"CREATE TABLE fine (t TIME(3)); SET GLOBAL mysql56_temporal_format = ON")
	f := follow(t, db, "*")
	db.Exec(t, insert)
	checkCopyEqualsStream(t, f)
	db.Exec(t, "INSERT INTO fine VALUES (1)")
	f.expect("s fine")
}

func TestEveryCharacterSetConvertsAsTheServerDoes(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		var every strings.Builder
		for r := range rune(0x10100) {
			if r < 0xd800 || r > 0xdfff {
				every.WriteRune(r)
			}
		}
		octets := make([]byte, 256)
		for i := range octets {
			octets[i] = byte(i)
		}
		var columns, values, codes []string
		for _, charset := range db.Rows(t, "SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.CHARACTER_SETS") {
			columns = append(columns, fmt.Sprintf("c_%s MEDIUMTEXT CHARSET %[1]s", charset[0]))
			values = append(values, "CONVERT(@every USING "+charset[0]+")")
			if charset[1] == "1" {
				codes = append(codes, fmt.Sprintf("X'%x'", octets))
			} else {
				codes = append(codes, "NULL")
			}
		}
		db.Exec(t, "CREATE TABLE t ("+strings.Join(columns, ",")+")")
		f := follow(t, db, "t")
		db.Exec(t, fmt.Sprintf("SET sql_mode = '', @every = _utf8mb4 X'%x'; INSERT INTO t VALUES (%s), (%s)",
			every.String(), strings.Join(values, ","), strings.Join(codes, ",")))
		checkCopyEqualsStream(t, f)
	})
}

func TestStreamHasTheCatalogsKey(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		f := follow(t, db, "*")
		for _, rest := range []string{
			"", ", PRIMARY KEY (b, a)", ", PRIMARY KEY (b(2))", ", UNIQUE (c), UNIQUE (b), UNIQUE (a)", ", UNIQUE (b(2))", ", UNIQUE (c)",
			pick(db, ", INDEX ((a + 1)), UNIQUE (a)", ", UNIQUE (b) USING HASH"),
		} {
			db.Exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t (a INT NOT NULL, b VARCHAR(9) NOT NULL, c INT"+rest+")")
			f.drain()
			db.Exec(t, "INSERT INTO t VALUES (1, 'x', 2)")
			checkCopyEqualsStream(t, f)
		}
	})
}

func TestFetchRow(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE t (a VARBINARY(9), b TIMESTAMP(3), f FLOAT, v INT, PRIMARY KEY (a, b, f))")
		f := follow(t, db, "t")
		db.Exec(t, "INSERT INTO t VALUES (X'27ff5c', NOW(3), 0.1, 1); UPDATE t SET v = 2, b = b")
		e := f.drain()[1]
		if row, err := f.FetchRow(t.Context(), e.Table, e.Before); err != nil || !bytes.Equal(row, e.After) {
			t.Errorf("fetched %q, %v", row, err)
		}
		db.Exec(t, "DELETE FROM t")
		if row, err := f.FetchRow(t.Context(), e.Table, e.Before); err != nil || row != nil {
			t.Errorf("fetched %q, %v", row, err)
		}
	})
}
