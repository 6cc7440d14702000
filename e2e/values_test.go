package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const (
	keepsLargeValues = `UPDATE @doc SET n = 1 WHERE id = 1; UPDATE @doc SET body = NULL WHERE id = 2;
		INSERT INTO @doc VALUES (3, 0, ` + big + `); UPDATE @doc SET n = 1 WHERE id = 3`
	exactNumbers = `INSERT INTO @amt VALUES (9007199254740992, '1.50', 1e-300),
		(9007199254740993, '123456789012345678901234567890.000000001', 0.30000000000000004)`
	zeroDates = "SET sql_mode = ''; INSERT INTO @zd VALUES (1, '0000-00-00'), (2, '2021-00-15'), (3, '0007-03-02')"
	emptyish  = `INSERT INTO @df VALUES (1, NULL), (2, ''), (3, '\N'), (4, 'NULL')`
)

func largeValues(name, table, identity string) scenario {
	named := strings.NewReplacer("@doc", "@"+table).Replace
	return scenario{
		name: name, from: postgres, tables: table,
		schema: named("CREATE TABLE @doc (id int PRIMARY KEY, n int, body text); ALTER TABLE @doc REPLICA IDENTITY " + identity),
		steps: []string{
			named("INSERT INTO @doc VALUES (1, 0, " + big + "), (2, 0, " + big + "), (4, 0, " + big + ")"),
			named(keepsLargeValues), named("UPDATE @doc SET id = id * 10 WHERE id > 2"),
		},
		query: named("SELECT id, n, length(body) FROM @doc ORDER BY id"), want: "1,1,64000 2,0,<NULL> 30,1,64000 40,0,64000",
	}
}

func allDigits(from engines, decimal string) scenario {
	return scenario{
		name: "numbers keep every digit", from: from, tables: "amt",
		schema: "CREATE TABLE @amt (id bigint PRIMARY KEY, d " + decimal + ", f double precision)", steps: []string{exactNumbers},
		query: "SELECT id FROM @amt ORDER BY id", want: "9007199254740992 9007199254740993",
	}
}

func nullAndEmpty(from engines, insert string) scenario {
	return scenario{
		name: "NULL, empty and default stay apart", from: from, tables: "df",
		schema: "CREATE TABLE @df (id int PRIMARY KEY, s varchar(9) DEFAULT 'std')",
		steps:  []string{insert + ", (5, 'x')", "UPDATE @df SET s = NULL WHERE id = 5"},
		query:  "SELECT s FROM @df ORDER BY id", want: `<NULL>  \N NULL <NULL>`,
	}
}

var valueScenarios = []scenario{
	largeValues("large values survive updates that leave them out", "doc", "DEFAULT"),
	largeValues("large values survive with a full replica identity", "doc_full", "FULL"),
	allDigits(postgres, "numeric"), allDigits(mysqls, "decimal(65,9)"), allDigits(sqlite, "text"),
	nullAndEmpty(engines{pg, pg14, li}, emptyish), nullAndEmpty(mysqls, strings.ReplaceAll(emptyish, `\`, `\\`)),
	{
		name: "unsigned integers stay positive", from: mysqls, tables: "u",
		schema: "CREATE TABLE @u (id bigint unsigned PRIMARY KEY, m mediumint unsigned, s mediumint)",
		steps:  []string{"INSERT INTO @u VALUES (18446744073709551615, 16777215, -1), (9223372036854775808, 1, -2)", "DELETE FROM @u WHERE m = 1"},
		query:  "SELECT * FROM @u", want: "18446744073709551615,16777215,-1",
	},
	{
		name: "NaN and infinity", from: postgres, to: postgres, tables: "nf",
		schema: "CREATE TABLE @nf (id int PRIMARY KEY, d numeric(8,2), f float8)",
		steps:  []string{"INSERT INTO @nf VALUES (1, 'NaN', '-Infinity'), (2, 0, 'NaN')"},
	},
	{
		name: "zero dates", from: mysqls, to: notPostgres, tables: "zd",
		schema: "CREATE TABLE @zd (id int PRIMARY KEY, d date NOT NULL)", steps: []string{zeroDates},
		query: "SELECT CAST(d AS char) FROM @zd ORDER BY id", want: "0000-00-00 2021-00-15 0007-03-02",
	},
	{
		name: "an early year is no zero date", from: mysqls, to: postgres, tables: "zd",
		schema: "CREATE TABLE @zd (id int PRIMARY KEY, d date NOT NULL)", steps: []string{"INSERT INTO @zd VALUES (3, '0007-03-02')"},
	},
	{
		name: "infinite, BC and five-digit years", from: postgres, to: engines{pg, pg14, li}, tables: "far",
		schema: "CREATE TABLE @far (id int PRIMARY KEY, t timestamptz)",
		steps:  []string{"INSERT INTO @far VALUES (1, 'infinity'), (2, '0044-03-15 00:00+00 BC'), (3, '20244-01-01 00:00+00')"},
	},
	{
		name: "character sets other than UTF-8", from: mysqls, tables: "cs",
		schema: "CREATE TABLE @cs (id int PRIMARY KEY, a varchar(9) CHARSET latin1, b varchar(9) CHARSET utf16, e enum('é','ü') CHARSET latin1)",
		steps:  []string{"INSERT INTO @cs VALUES (1, x'80E9819D', 'żółw', 'ü')"},
		query:  "SELECT a, b, e FROM @cs", want: "€é\u0081\u009d,żółw,ü",
	},
	{
		name: "odd enum labels and the invalid one", from: mysqls, tables: "en",
		schema: "CREATE TABLE @en (id int PRIMARY KEY, e enum('2','1','a,b','it''s'), f enum('','y'), s set('p','q'))",
		steps:  []string{"SET sql_mode = ''; INSERT INTO @en VALUES (1, 'nope', 'y', ''), (2, '1', '', 'p,q'), (3, 'a,b', 'y', 'q'), (4, 'it''s', '', 'p')"},
		query:  "SELECT e FROM @en ORDER BY id", want: " 1 a,b it's",
	},
	{
		name: "binary JSON", from: engines{my}, tables: "js",
		schema: "CREATE TABLE @js (id int PRIMARY KEY, j json)",
		steps: []string{`INSERT INTO @js VALUES (2, 'null'), (3, NULL), (4, JSON_ARRAY(0.12345678901234567890123)),
			(1, JSON_OBJECT('d', 2.50, 'f', 3e0, 'u', 18446744073709551615, 't', CAST('00:00:00' AS time)))`},
	},
	{
		name: "NUL in text", from: mysqls, to: notPostgres, tables: "nu",
		schema: "CREATE TABLE @nu (id int PRIMARY KEY, s varchar(9))", steps: []string{"INSERT INTO @nu VALUES (1, concat('a', char(0), 'z'))"},
		query: "SELECT hex(s) FROM @nu", want: "61007A",
	},
	{
		name: "NUL in text", from: sqlite, to: notPostgres, tables: "nu",
		schema: "CREATE TABLE @nu (id int PRIMARY KEY, s varchar(9))", steps: []string{"INSERT INTO @nu VALUES (1, 'a' || char(0) || 'z')"},
		query: "SELECT hex(s) FROM @nu", want: "61007A",
	},
	{
		name: "NUL in bytes", from: notPostgres, tables: "nb",
		schema: "CREATE TABLE @nb (id int PRIMARY KEY, b blob)", steps: []string{"INSERT INTO @nb VALUES (1, x'610000'), (2, x'')"},
		query: "SELECT b FROM @nb ORDER BY id", want: "a\x00\x00 ",
	},
	{
		name: "identity columns keep their numbers", from: postgres, tables: "gi",
		schema: "CREATE TABLE @gi (id int GENERATED ALWAYS AS IDENTITY (START 50) PRIMARY KEY, no int GENERATED ALWAYS AS IDENTITY, q int)",
		steps:  []string{"INSERT INTO @gi (q) VALUES (1)", "UPDATE @gi SET q = 2", "UPDATE @gi SET no = DEFAULT"},
		query:  "SELECT id, no, q FROM @gi", want: "50,2,2",
	},
	{
		name: "generated columns", tables: "gc",
		schema: "CREATE TABLE @gc (id int PRIMARY KEY, q int, q2 int GENERATED ALWAYS AS (q * 2) STORED)",
		steps:  []string{"INSERT INTO @gc (id, q) VALUES (1, 1)", "UPDATE @gc SET q = 2"},
		query:  "SELECT id, q, q2 FROM @gc", want: "1,2,4",
	},
	{
		name: "enums, their arrays and domains", from: postgres, tables: "ut",
		schema: "CREATE TYPE @hue AS ENUM ('red', 'teal'); CREATE DOMAIN @raw AS bytea; CREATE TABLE @ut (id int PRIMARY KEY, h @hue, hs @hue[], r @raw)",
		steps:  []string{`INSERT INTO @ut VALUES (1, 'teal', '{red,teal}', '\x00ff')`},
		query:  "SELECT h, r FROM @ut", want: "teal,\x00\xff",
	},
	{
		name: "values that ignore their declared type", from: sqlite, to: sqlite, tables: "dy",
		schema: "CREATE TABLE @dy (id integer PRIMARY KEY, n integer, x)",
		steps:  []string{"INSERT INTO @dy VALUES (1, 2.5, 1), (2, 'n/a', '1'), (3, 7, x'31'), (4, 8, 1.0)"},
		query:  "SELECT typeof(n), typeof(x) FROM @dy ORDER BY id", want: "real,integer text,text integer,blob integer,real",
	},
}

func TestTimesMeanTheSameInEveryZone(t *testing.T) {
	t.Parallel()
	in := func(engine testdb.Engine, zone string) *testdb.Server {
		if engine.IsPostgres() {
			return testdb.Start(t, engine, testdb.Options{Settings: map[string]string{"timezone": zone, "datestyle": "German"}})
		}
		return testdb.Start(t, engine, testdb.Options{Env: []string{"TZ=" + zone}})
	}
	// Clocks in Berlin show 02:30 at both instants, and skip the local time.
	const rows = " INSERT INTO @tz VALUES (1, '2024-10-27 00:30:00', '2024-03-31 02:30:00'), (2, '2024-10-27 01:30:00', NULL)"
	scenarios := []scenario{
		{name: "instants", from: postgres, tables: "tz", steps: []string{"SET timezone = 'UTC';" + rows},
			schema: "CREATE TABLE @tz (id int PRIMARY KEY, ts timestamptz, dt timestamp)"},
		{name: "instants", from: mysqls, tables: "tz", steps: []string{"SET time_zone = '+00:00';" + rows},
			schema: "CREATE TABLE @tz (id int PRIMARY KEY, ts timestamp(6) NULL, dt datetime)"},
	}
	targets := []*testdb.Server{in(pg, "America/St_Johns"), in(ma, "America/St_Johns")}
	for _, engine := range (engines{pg, my, ma}) {
		source := in(engine, "Europe/Berlin")
		for _, target := range targets {
			t.Run(fmt.Sprintf("%s to %s", engine, target.Engine), func(t *testing.T) {
				p := pairOf(t, source.NewDatabase(t), target.NewDatabase(t))
				p.Node.Env = []string{"TZ=Asia/Kathmandu"}
				p.play(scenarios)
			})
		}
	}
}
