package property_test

import (
	"math"
	"time"
)

// strays ignore their column's type, which only SQLite allows.
var strays = []string{"'n/a'", "x'00ff'", "2.5"}

var sqliteTypes = []sqlType{
	typ("INT", "-9223372036854775808", "9223372036854775807", "0", "9007199254740993").unless(toServers, strays...).
		drawn(integers(math.MinInt64, math.MaxInt64)),
	typ("BOOLEAN", "0", "1").unless(toServers, strays...),
	typ("REAL", "0", "1", "0.30000000000000004", "1.7976931348623157e308", "5e-324", "1e15", "1e22").
		unless(toMySQL, "9e999", "-9e999").unless(toServers, "'n/a'").drawn(floats(64)),
	typ("NUMERIC(10,2)", "0", "0.1", "-99999999.99", "9223372036854775807", "1.23456").unless(toMySQL, "1e300").drawn(decimals(8, 2)),
	text("TEXT", awkwardTexts...).long("hex(zeroblob(40000))").drawn(texts(wideAlphabet, 30)).
		unless(toPostgres, "'a' || char(0) || 'z'").unless(toServers, "CAST(x'ff27' AS TEXT)", "x'31'"),
	text("VARCHAR(2) COLLATE NOCASE", "", "longer than declared", "A"),
	typ("BLOB", "x''", "x'00'", "x'0000'", "x'20'", "x'5c27ff'").long("zeroblob(80000)").unless(toServers, "1", "'text'").drawn(blobs("x'%s'", 1, 30)),
	typ("", "''", "'text'", "7", "1.5", "-9223372036854775808").unless(toServers, "1", "1.0", "'1'", "x'31'", "x''", "-0.0", "9e999"),
	text("DATE", "0001-01-01", "9999-12-31").unless(toServers, "2460000.5", "'soon'").drawn(moments(time.DateOnly, 1, 9999)),
	text("TIME", "00:00:00", "23:59:59.999999").drawn(moments(microsecondClock, 1, 9999)),
	text("DATETIME", "2001-02-03", "2001-02-04T04:05:06", "2001-02-05 04:05:06.500Z", "2024-03-31 02:30:00+00:00").
		unless(toServers, "1700000000", "'2001-02-03 04:05:06 +0545 x'").drawn(moments(microsecondStamp, 1, 9999)),
	text("TIMESTAMPTZ", "2024-10-27 00:30:00+00:00", "2024-10-27T01:30:00Z").drawn(moments(microsecondStamp+"Z", 1, 9999)),
	text("UUID", "00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000"),
	text("JSON", awkwardDocuments...).unless(toServers, "x'00'", "'{'").drawn(documents),
}
