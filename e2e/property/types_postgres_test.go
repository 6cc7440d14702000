package property_test

import (
	"math"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const postgresOwnTypes = `
	CREATE TYPE "mo'od" AS ENUM ('', 'sad', 'it''s', 'a,b', 'NULL', 'żółw');
	CREATE DOMAIN positive AS int CHECK (VALUE > 0);
	CREATE DOMAIN raw AS bytea;
	CREATE DOMAIN moment AS timestamptz;
	CREATE DOMAIN tags AS text[];
	CREATE TYPE "pa.ir" AS (n numeric, "s t" text, at timestamptz, m "mo'od");
	CREATE TYPE span AS RANGE (subtype = float8)`

var postgresTypes = []sqlType{
	typ("boolean", "true", "false"),
	typ("smallint", "-32768", "32767", "0").drawn(integers(math.MinInt16, math.MaxInt16)),
	typ("integer", "-2147483648", "2147483647", "0").drawn(integers(math.MinInt32, math.MaxInt32)),
	typ("bigint", "-9223372036854775808", "9223372036854775807", "9007199254740993").drawn(integers(math.MinInt64, math.MaxInt64)),
	typ("numeric", "0", "1.50", "-0.000000001", "123456789012345678901234567890.000000001", "10000").drawn(decimals(35, 30)).
		unless(toMySQL, "'NaN'", "'Infinity'", "'-Infinity'", "1e100", "1e-100"),
	typ("numeric(15,2)", "0", "9999999999999.99", "-0.01", "5").unless(toNonPG, "'NaN'").drawn(decimals(13, 2)),
	typ("numeric(40,12)", "0", "-0.000000000001").drawn(decimals(28, 12)),
	typ("numeric(3,-2)", "99900", "-100", "0").only(testdb.Postgres),
	text("real", "0", "-0", "0.1", "3.4028235e38", "1e-45", "16777216").drawn(floats(32)).
		unless(toMySQL, "'Infinity'", "'-Infinity'").unless(toNonPG, "'NaN'"),
	text("double precision", "0", "-0", "0.30000000000000004", "1.7976931348623157e308", "5e-324", "1e15", "1e22").drawn(floats(64)).
		unless(toMySQL, "'Infinity'", "'-Infinity'").unless(toNonPG, "'NaN'"),
	text("money", "0", "-92233720368547758.08", "92233720368547758.07", "1234.5"),
	text("text", awkwardTexts...).long("(SELECT string_agg(md5(g::text), 'é') FROM generate_series(1, 600) g)").drawn(texts(wideAlphabet, 30)),
	text("varchar(20)", awkwardTexts...).drawn(texts(wideAlphabet, 20)),
	text("char(5)", "", "a", " a", "😀😀😀😀😀").drawn(texts(wideAlphabet, 5)),
	text("bpchar", "", "a", "b  "),
	text(`"char"`, "", "a", `\`, "'"),
	text("name", "", "x ", `it's "q" \`, "żółw"),
	text("bytea", "", `\x00`, `\x5c00ff27`, `\x20`, `\x2020`).long("decode(repeat(md5('a'), 900), 'hex')").drawn(blobs(`'\x%s'`, 1, 30)),
	text("bit(1)", "0", "1"),
	text("bit(9)", "000000000", "111111111", "000100110"),
	typ("bit(70)", "repeat('10', 35)::bit(70)", "repeat('0', 70)::bit(70)"),
	text("varbit(12)", "", "0", "00", "101", "111111111111"),
	text("date", "0001-01-01", "9999-12-31", "1582-10-10", "2024-02-29", "2001-02-03").drawn(moments(time.DateOnly, 1, 9999)).
		unless(toMySQL, quoted("infinity", "-infinity", "4713-01-01 BC", "5874897-12-31")...),
	text("time", "00:00", "24:00", "23:59:59.999999", "01:02:03.5").drawn(moments(microsecondClock, 1, 9999)),
	text("timetz", "00:00+15:59", "24:00-15:59", "01:02:03.000004+05:45:10"),
	text("timestamp", "0001-01-01", "9999-12-31 23:59:59.999999", "2024-03-31 02:30", "1999-12-31 23:59:59.5").drawn(moments(microsecondStamp, 1, 9999)).
		unless(toMySQL, quoted("infinity", "-infinity", "0044-03-15 12:00 BC", "294276-12-31 23:59:59")...),
	text("timestamp(3)", "1970-01-01", "2001-02-03 04:05:06.789"),
	text("timestamptz", "1970-01-01Z", "2024-10-27 00:30Z", "2024-10-27 01:30Z", "1800-01-01 00:00+05:45", "2038-01-19 03:14:08Z").
		drawn(moments(microsecondStamp+"Z", 1, 9999)).unless(toMySQL, quoted("infinity", "-infinity", "0044-03-15 12:00Z BC", "20244-01-01Z")...),
	text("interval", "0", "-1 year +2 mons -3 days +04:05:06.7", "-1 day -02:00", "178000000 years", "-0.000001 s", "25 hours"),
	text("interval day to second(2)", "1 day 00:00:00.25", "-3 days"),
	text("uuid", "00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF").drawn(blobs("'%s'", 16, 16)),
	text("json", awkwardDocuments...).unless(nil, quoted(` { "a" : 1 ,"a":2 } `, `"\u0000"`)...).drawn(documents).noKey(),
	text("jsonb", awkwardDocuments...).unless(nil, "'[0.1234567890123456789012345, 1.50]'").drawn(documents),
	text("jsonpath", `$.a[*] ? (@ > 1.50)`, `strict $."it's"`).noKey(),
	text("xml", "", "text &amp; <b/> more", `<a b="c">żółw</a>`, `<?xml version="1.1" standalone="yes"?><a/>`).noKey(),
	text("inet", "0.0.0.0/0", "192.0.2.1", "192.0.2.1/24", "::ffff:192.0.2.1", "2001:db8::1/64"),
	text("cidr", "192.0.2.0/24", "::/0", "192.0.2.1/32"),
	text("macaddr", "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"),
	text("macaddr8", "08:00:2b:01:02:03:04:05", "08:00:2b:01:02:03"),
	text("point", "(0,-0)", "(0.30000000000000004,1e300)", "(NaN,Infinity)").noKey(),
	text("line", "{1,-1,0.1}", "{0,1,1e-300}").noKey(),
	text("lseg", "[(0,0),(0.1,1)]").noKey(),
	text("box", "(1,1),(0,0)", "(2,0.5),(0,0)").noKey(),
	text("path", "[(0,0),(1,1)]", "((0,0),(1,1),(2,0.1))").noKey(),
	text("polygon", "((0,0),(1,1),(2,0.1))").noKey(),
	text("circle", "<(0,0),0>", "<(1,0.1),2>").noKey(),
	text("tsvector", "", `'it''s':1A,2 'a\\b' żółw`),
	text("tsquery", `a & !(b | 'it''s':*A)`, "a <2> b"),
	text("int4range", "empty", "(,)", "[1,5]", "[-2147483648,0)"),
	text("int8range", "empty", "(9007199254740993,)"),
	text("numrange", "(1.50,2.5]", "(,0)"),
	text("daterange", "[2001-02-03,infinity]", "[0044-03-15 BC,2001-02-03)"),
	text("tsrange", "[2001-02-03 04:05:06.7,)", "empty"),
	text("tstzrange", "[2024-10-27 00:30Z,2024-10-27 01:30Z)", "(-infinity,infinity)"),
	text("int4multirange", "{}", "{[1,2),[5,)}"),
	text("int8multirange", "{(,0),[9007199254740993,)}"),
	text("nummultirange", "{[1.50,2),(3,4]}"),
	text("datemultirange", "{[2001-02-03,2001-03-02)}"),
	text("tsmultirange", "{[2001-02-03 04:05,2001-03-02)}"),
	text("tstzmultirange", "{[2001-02-03 04:05+05:45,)}", "{}"),
	text("oid", "0", "4294967295"),
	text("xid", "0", "4294967295").noKey(),
	text("xid8", "0", "18446744073709551615"),
	text("cid", "0", "4294967295").noKey(),
	text("tid", "(0,0)", "(4294967295,65535)"),
	text("pg_lsn", "0/0", "FFFFFFFF/FFFFFFFF"),
	text("pg_snapshot", "10:20:10,14", "1:1:").noKey(),
	text("txid_snapshot", "10:20:10,14").noKey(),
	text("int2vector", "", "1 2 3").noKey(),
	text("oidvector", "", "1 2 3"),
	text("refcursor", "it's").noKey(),
	text("aclitem", "=r/"+testdb.User).noKey(),
	text("regclass", "pg_class", "pg_type"),
	text("regtype", "integer", "timestamptz[]"),
	text("regproc", "now"),
	text("regprocedure", "abs(integer)"),
	text("regoper", "||/"),
	text("regoperator", "+(integer,integer)"),
	text("regconfig", "simple"),
	text("regdictionary", "simple"),
	text("regnamespace", "pg_catalog"),
	text("regrole", testdb.User),
	text("regcollation", `"C"`),

	text("integer[]", "{}", "{NULL}", "{{1,2},{3,NULL}}", "[-2:-1]={1,2}"),
	text("text[]", "{}", `{""}`, `{NULL,"NULL"}`, `{"a,b","\"","\\","{}"," ",it's,😀}`),
	text("varchar(3)[]", `{abc,"a "}`),
	text("bytea[]", `{"\\x00ff",NULL,""}`),
	text("float8[]", "{0.30000000000000004,NaN,-0,-Infinity}"),
	text("numeric(5,2)[]", "{1.5,NaN}"),
	text("boolean[]", "{t,f,NULL}"),
	text("timestamptz[]", `{"2001-02-03 04:05+05:45",infinity}`),
	text("interval[]", `{"-1 day +02:00","-1 mon -1 day"}`),
	text("jsonb[]", `{"{\"a\": \"\\\\\"}",NULL,"null"}`),
	text("json[]", `{"{ }",NULL}`).noKey(),
	text("box[]", "{(1,1),(0,0);(2,2),(1,1)}").noKey(),

	text(`"mo'od"`, "", "sad", "it's", "a,b", "NULL", "żółw"),
	text(`"mo'od"[]`, `{"",it's,"a,b","NULL",NULL}`),
	typ("positive", "1", "2147483647").drawn(integers(1, math.MaxInt32)),
	text("positive[]", "{1,NULL}", "{}"),
	text("raw", "", `\x00ff`),
	text("moment", "2001-02-03 04:05+05:45"),
	text("tags", "{}", `{a,"b c",NULL}`),
	text(`"pa.ir"`, "(,,,)", `(1.50,"a ""b"" \\ ,)","2001-02-03 04:05Z",it's)`, `(,"",,"")`),
	text(`"pa.ir"[]`, `{"(1,\"a,b\",,sad)",NULL,"(,,,)"}`),
	text("span", "[0.30000000000000004,Infinity]", "empty"),
	text("span_multirange", "{[0.1,0.2),[1,2]}"),
}
