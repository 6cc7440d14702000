package property_test

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const unicode = " CHARACTER SET utf8mb4"

func integerTypes(name string, bits int) []sqlType {
	most := int64(math.MaxInt64 >> (64 - bits))
	return []sqlType{
		typ(name, fmt.Sprint(-most-1), fmt.Sprint(most), "0", "-1").drawn(integers(-most-1, most)),
		typ(name+" unsigned", "0", fmt.Sprint(uint64(most)+1), fmt.Sprint(2*uint64(most)+1)).drawn(integers(0, most)),
	}
}

// inCharset is a text type, with letters that its character set has.
func inCharset(charset, letters string) sqlType {
	return text("varchar(20) CHARACTER SET "+charset, "", letters, "it's ", "%_?").drawn(texts(letters+"a '", 20))
}

func shape(name string, shapes ...string) sqlType {
	for i, wellKnown := range shapes {
		shapes[i] = "ST_GeomFromText('" + wellKnown + "')"
	}
	return typ(name, shapes...).noKey()
}

var mysqlTypes = slices.Concat(
	integerTypes("tinyint", 8), integerTypes("smallint", 16), integerTypes("mediumint", 24), integerTypes("int", 32), integerTypes("bigint", 64),
	[]sqlType{
		typ("boolean", "0", "1", "-128", "2"),
		typ("int(5) zerofill", "0", "42", "4294967295"),
		typ("decimal(10,2)", "0", "99999999.99", "-0.01", "5").drawn(decimals(8, 2)),
		typ("decimal(65,30)", "0", "-0.000000000000000000000000000001", "1000000000.000000001").drawn(decimals(35, 30)),
		typ("decimal(65,0)", "0", "repeat('9', 65)", "-1000000000"),
		typ("decimal(9,9) unsigned", "0", "0.999999999"),
		typ("float", "0", "0.1", "3.4028234e38", "1.17549435e-38", "16777216", "1.2345678").drawn(floats(32)),
		typ("float(7,3)", "0", "9999.999", "-0.001", "0.1"),
		typ("double", "0", "0.30000000000000004e0", "1.7976931348623157e308", "5e-324", "1e15", "1e22").drawn(floats(64)),
		typ("double(12,4)", "0.1", "-99999999.9999"),
		typ("bit(1)", "0", "1"),
		typ("bit(9)", "0", "511", "39", "256"),
		typ("bit(64)", "0", "18446744073709551615", "9223372036854775808").drawn(integers(0, math.MaxInt64)),
		typ("year", "0", "1901", "2155", "2000"),
		text("date", "0001-01-01", "9999-12-31", "1582-10-10").drawn(moments(time.DateOnly, 1, 9999)).
			unless(toPostgres, quoted("0000-00-00", "2021-00-15", "2021-02-30")...),
		text("time", "00:00:00", "838:59:59", "-838:59:59", "-00:00:01", "24:00:00"),
		text("time(1)", "-00:00:00.1", "-01:00:01.9", "12:00:00.5"),
		text("time(4)", "-00:00:00.0001", "-01:00:01.9999", "100:00:00.5"),
		text("time(6)", "-00:00:00.000001", "-838:59:58.999999").drawn(moments(microsecondClock, 1, 9999)),
		text("datetime", "0001-01-01", "9999-12-31 23:59:59", "2024-03-31 02:30:00").unless(toPostgres, "'0000-00-00 00:00:00'"),
		text("datetime(3)", "1969-12-31 23:59:59.999", "2001-02-03 04:05:06.07"),
		text("datetime(6)", "9999-12-31 23:59:59.999999").drawn(moments(microsecondStamp, 1, 9999)),
		text("timestamp", "1970-01-01 00:00:01", "2038-01-19 03:14:07", "2024-10-27 00:30:00", "2024-10-27 01:30:00").
			unless(toPostgres, "'0000-00-00 00:00:00'"),
		text("timestamp(6)", "2038-01-19 03:14:07.999999", "2001-02-03 04:05:06.000001").drawn(moments(microsecondStamp, 1970, 2038)),

		text("char(5)"+unicode, "", "a", " a", "b ", "😀😀😀😀😀").drawn(texts(wideAlphabet, 5)),
		text("char(100)"+unicode, "", "a").unless(nil, "repeat('😀', 100)"),
		text("varchar(20)"+unicode, awkwardTexts...).unless(toPostgres, "concat('a', char(0), 'z')").drawn(texts(wideAlphabet, 20)),
		text("varchar(70) COLLATE utf8mb4_bin", awkwardTexts...).unless(nil, "repeat('😀', 70)"),
		text("tinytext"+unicode, "", "x ").noKey(),
		text("text"+unicode, awkwardTexts...).drawn(texts(wideAlphabet, 300)).noKey(),
		typ("mediumtext"+unicode, "''", "repeat('é''', 25000)").noKey(),
		text("longtext CHARACTER SET latin1", "", "é€ ").noKey(),
		inCharset("latin1", "é€ÿ\u0081\\"), inCharset("latin2", "żółć"), inCharset("ascii", "~\\\x7f"), inCharset("cp1251", "Жё№"),
		inCharset("koi8r", "Жё"), inCharset("greek", "αΩ"), inCharset("utf8mb3", "日é\uffff"), inCharset("ucs2", "日é"),
		inCharset("utf16", "😀é"), inCharset("utf16le", "😀é"), inCharset("utf32", "😀é"), inCharset("sjis", "表ソｱ"),
		inCharset("cp932", "表①"), inCharset("ujis", "日本ｱ"), inCharset("gbk", "中文乗"), inCharset("big5", "許功"), inCharset("euckr", "한글"),
		inCharset("gb18030", "中😀").only(testdb.MySQL),
		text("char(4) CHARACTER SET utf16", "", "é", "\u2020 "),

		typ("binary(4)", "''", "x'00000001'", "x'20'", "x'ff202020'").drawn(blobs("x'%s'", 0, 4)),
		typ("varbinary(20)", "''", "x'00'", "x'0000'", "x'20'", "x'5c27ff'").drawn(blobs("x'%s'", 0, 20)),
		typ("tinyblob", "''", "x'00'").noKey(),
		typ("blob", "''", "x'bf27'").drawn(blobs("x'%s'", 0, 300)).noKey(),
		typ("mediumblob", "''", "repeat(x'00ff27', 25000)").noKey(),
		typ("longblob", "''", "x'00'").noKey(),
		text("enum('2','1','a,b','it''s','','żółw')"+unicode, "2", "1", "a,b", "it's", "", "żółw"),
		text("enum('é','ü') CHARACTER SET latin1", "é", "ü"),
		text("set('p','q','it''s','4','d','f','g','h','é')"+unicode, "", "p", "q,it's", "4", "p,é"),
		text("json", awkwardDocuments...).drawn(documents).noKey(),
		typ("json", "JSON_OBJECT('d', 2.50, 'f', 3e0, 't', CAST('00:00:01' AS TIME), 'at', CAST('2001-02-03 04:05:06' AS DATETIME))",
			"JSON_ARRAY(repeat('x', 70000), 70000)").noKey(),

		shape("geometry", "POINT(0.1 -1e300)", "LINESTRING(0 0,1 1)"), shape("point", "POINT(0 0)"), shape("linestring", "LINESTRING(0 0,1 1)"),
		shape("polygon", "POLYGON((0 0,1 0,1 1,0 0))"), shape("multipoint", "MULTIPOINT(0 0,1 1)"),
		shape("multilinestring", "MULTILINESTRING((0 0,1 1))"), shape("multipolygon", "MULTIPOLYGON(((0 0,1 0,1 1,0 0)))"),
		shape("geometrycollection", "GEOMETRYCOLLECTION(POINT(1 1))"),
		text("uuid", "00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000", "f81d4fae-7dec-41d0-a765-00a0c91e6bf6").only(testdb.MariaDB),
		text("inet6", "::", "2001:db8::", "::ffff:192.0.2.1").only(testdb.MariaDB),
		text("inet4", "0.0.0.0", "192.0.2.0", "255.255.255.255").only(testdb.MariaDB),
	})
