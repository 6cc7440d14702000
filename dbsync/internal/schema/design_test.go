package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func wantNote(t *testing.T, notes, part string, wanted bool) {
	t.Helper()
	if strings.Contains(notes, part) != wanted {
		t.Errorf("want a note with %q: %v, got:\n%s", part, wanted, notes)
	}
}

func shop(engine testdb.Engine) string {
	counter, now := "integer AUTO_INCREMENT", "datetime DEFAULT CURRENT_TIMESTAMP"
	exact := map[testdb.Engine]string{testdb.MySQL: "COLLATE utf8mb4_0900_bin", testdb.MariaDB: "COLLATE utf8mb4_nopad_bin"}[engine]
	switch engine {
	case testdb.Postgres:
		counter, now = "integer GENERATED ALWAYS AS IDENTITY", "timestamptz DEFAULT now()"
	case testdb.SQLite:
		counter = "integer"
	}
	return `CREATE TABLE parent (id ` + counter + ` PRIMARY KEY, code varchar(20) NOT NULL UNIQUE);
		CREATE TABLE child (id ` + counter + ` PRIMARY KEY, parent integer, made ` + now + `,
			state varchar(9) ` + exact + ` NOT NULL DEFAULT 'new', note varchar(9) DEFAULT 'it''s', price numeric(8,2) DEFAULT -1.5,
			amount integer DEFAULT 3, twice integer GENERATED ALWAYS AS (amount * 2) STORED,
			CONSTRAINT known CHECK (state IN ('new', 'old')), CHECK (amount BETWEEN 1 AND 9 OR price IS NULL), CHECK (length(note) < 9),
			FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE INDEX by_state ON child (state, amount)`
}

func TestDefinitionsCarryOverInEveryDirection(t *testing.T) {
	inEveryDirection(t, shop, func(t *testing.T, from, to *server) {
		to.create(from, "parent")
		notes := to.create(from, "child")
		native := from.Designer.Engine == to.Designer.Engine
		wantNote(t, notes, "length(", !native)
		wantNote(t, notes, `"twice" is an ordinary`, !native)
		to.Exec(t, "INSERT INTO parent (code) VALUES ('a'); INSERT INTO child (parent) VALUES (1)")
		got := to.Rows(t, "SELECT id, state, amount FROM child WHERE made IS NOT NULL AND price = -1.5")
		if fmt.Sprint(got) != "[[1 new 3]]" {
			t.Errorf("counter and defaults gave %v", got)
		}
		to.refuses("INSERT INTO parent (code) VALUES ('a')")
		to.refuses("INSERT INTO child (state) VALUES ('odd')")
		to.refuses("INSERT INTO child (state) VALUES (NULL)")
		to.refuses("INSERT INTO child (amount) VALUES (10)")
		made := to.describe("child")
		if len(made.ForeignKeys) != 1 || made.ForeignKeys[0].OnDelete != event.Cascade || !slices.Equal(made.Key, []int{0}) {
			t.Errorf("key %v, foreign keys %+v", made.Key, made.ForeignKeys)
		}
		if !slices.ContainsFunc(made.Indexes, func(x event.Index) bool { return strings.Contains(x.Name, "by_state") }) {
			t.Errorf("indexes %+v", made.Indexes)
		}
	})
}

func TestDistinctKeysStayDistinct(t *testing.T) {
	definition := `CREATE TABLE word (k text PRIMARY KEY, u text UNIQUE, b bytea UNIQUE);
		CREATE TABLE long_key (a varchar(2000), b int, PRIMARY KEY (a, b));
		CREATE TABLE pair (a text, b bytea, c uuid, d jsonb, w text REFERENCES word, PRIMARY KEY (a, b, c, d)); CREATE INDEX ON pair (w, a)`
	inEveryDirection(t, only(testdb.Postgres, definition), func(t *testing.T, from, to *server) {
		for _, name := range []string{"word", "long_key", "pair"} {
			to.create(from, name)
		}
		long := strings.Repeat("a", 1500)
		to.Exec(t, fmt.Sprintf(`INSERT INTO word (k, u) VALUES ('x', '%s1'), ('X', '%[1]s2'), ('x ', NULL), ('é', NULL), ('e', '');
			INSERT INTO long_key VALUES ('%[1]s1', 1), ('%[1]s2', 1)`, long))
		to.refuses("INSERT INTO word (k) VALUES ('x')")
		to.refuses("INSERT INTO word (k, u) VALUES ('y', '" + long + "1')")
		to.refuses("INSERT INTO long_key VALUES ('" + long + "1', 1)")
		if to.Database.Engine.IsMySQL() {
			b := to.design(from.describe("long_key").Table)
			if !b.Indexes[0].Essential || !strings.HasSuffix(b.Indexes[0].Build, "(`a`(255), `b`)") {
				t.Errorf("no index serves the key: %+v", b.Indexes)
			}
		}
	})
}

func TestWideTablesFitInnoDB(t *testing.T) {
	var columns string
	for i := range 150 {
		columns += fmt.Sprintf(", c%d varchar(%d)", i, []int{60, 60, 5000}[i%3])
	}
	definition := "CREATE TABLE wide (id int PRIMARY KEY" + columns + "); CREATE INDEX ON wide (c0, c2)"
	inEveryDirection(t, only(testdb.Postgres, definition), func(t *testing.T, from, to *server) {
		to.create(from, "wide")
		to.Exec(t, "INSERT INTO wide VALUES (1"+strings.Repeat(", '"+strings.Repeat("😀", 60)+"'", 150)+")")
	})
}

func TestPostgresObjectsAndIndexes(t *testing.T) {
	definition := `CREATE SCHEMA other; CREATE TYPE other.hue AS ENUM ('red'); CREATE SEQUENCE numbers;
		CREATE TABLE t (id serial PRIMARY KEY DEFERRABLE, n bigint DEFAULT nextval('numbers'), m serial, h other.hue DEFAULT 'red', q int, s text COLLATE "C",
			flag boolean DEFAULT true, bits bit(2) DEFAULT '01', born date DEFAULT current_date, j jsonb DEFAULT '{}', r int4range,
			sum int GENERATED ALWAYS AS (q * 2 + 1) VIRTUAL, up text GENERATED ALWAYS AS (upper(s)) VIRTUAL,
			UNIQUE NULLS NOT DISTINCT (n) INCLUDE (q), EXCLUDE USING gist (r WITH &&));
		CREATE UNIQUE INDEX partial ON t (lower(s)) WHERE q > 0`
	inEveryDirection(t, only(testdb.Postgres, definition), func(t *testing.T, from, to *server) {
		notes, native := to.create(from, "t"), to.Database.Engine.IsPostgres()
		for _, part := range []string{`"partial" is left out`, `"up" is left out`, "cannot defer", "nextval", "collation"} {
			wantNote(t, notes, part, !native)
		}
		to.Exec(t, "INSERT INTO t (id, m, q) VALUES (1, 1, 20)")
		if got := fmt.Sprint(to.Rows(t, "SELECT sum, h, j FROM t WHERE flag AND born IS NOT NULL AND bits IS NOT NULL")); got != "[[41 red {}]]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestMySQLFeatures(t *testing.T) {
	define := func(engine testdb.Engine) string {
		if !engine.IsMySQL() {
			return ""
		}
		return `SET sql_mode = ''; CREATE TABLE parent (id bigint unsigned AUTO_INCREMENT PRIMARY KEY);
			CREATE TABLE t (k text NOT NULL, n int AUTO_INCREMENT, p bigint unsigned, body text, f bit(3) DEFAULT b'1', d date DEFAULT '0000-00-00',
				e enum('a','b') DEFAULT 'b', l varchar(9) CHARSET latin1, s varchar(9) CHECK (s IN ('a')),
				at timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3) COMMENT 'when',
				PRIMARY KEY (k(10)), KEY (n), FULLTEXT (body), KEY part (body(5), l), UNIQUE (l), FOREIGN KEY (p) REFERENCES parent (id))`
	}
	inEveryDirection(t, define, func(t *testing.T, from, to *server) {
		to.create(from, "parent")
		notes := to.create(from, "t")
		wantNote(t, notes, "0000-00-00", to.Database.Engine.IsPostgres())
		wantNote(t, notes, `"part" is left out`, !to.Database.Engine.IsMySQL())
		to.Exec(t, "INSERT INTO t (k, n, s) VALUES ('a', 1, 'A')") // the source's collation takes it for 'a'
		to.refuses("INSERT INTO t (k, n) VALUES ('a', 2)")
		if to.Database.Engine != testdb.SQLite && !to.describe("parent").Columns[0].Counter && !strings.HasPrefix(to.describe("parent").Columns[0].Default, "nextval") {
			t.Error("the counter is lost")
		}
	})
}

func TestSQLiteFeatures(t *testing.T) {
	definition := `CREATE TABLE "a ""b" ([k k] TEXT COLLATE NOCASE PRIMARY KEY, n INT DEFAULT 'n/a' CHECK ([n] <> 7), x UNIQUE, j JSON UNIQUE,
		b BOOLEAN DEFAULT TRUE, at DATETIME DEFAULT (datetime('now')), v AS (n + 1)) WITHOUT ROWID;
		CREATE INDEX e ON "a ""b" (n + 1) WHERE b`
	inEveryDirection(t, only(testdb.SQLite, definition), func(t *testing.T, from, to *server) {
		notes := to.create(from, `a "b`)
		for _, part := range []string{"n/a", `"e" is left out`, "is not unique", "collation"} {
			wantNote(t, notes, part, to.Database.Engine != testdb.SQLite)
		}
		insert := "INSERT INTO " + to.Quoter.Name(`a "b`) + " (" + to.Quoter.Name("k k") + ", n) VALUES "
		to.Exec(t, insert+"('a', 1)")
		to.refuses(insert + "('b', 7)")
	})
}

func TestPlainDesignServesWhereExpressionsAreRefused(t *testing.T) {
	from, to := newServer(t, testdb.Postgres), newServer(t, testdb.OldestPostgres)
	from.Exec(t, `CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
		CREATE TABLE t (id int PRIMARY KEY DEFAULT f(1) CHECK (f(id) > 0), g int GENERATED ALWAYS AS (f(id)) STORED, v int GENERATED ALWAYS AS (id + 1) VIRTUAL)`)
	source := from.describe("t").Table
	to.refuses(to.design(source).Create)
	b, err := to.Plain(source)
	must(t, err)
	to.build("t", b)
	if got := to.Value(t, "INSERT INTO t VALUES (1, 1) RETURNING v"); got != "2" || len(b.Notes) != 3 {
		t.Errorf("got %s and notes %q", got, b.Notes)
	}
}

func TestForeignKeysFollowWhatIsAttachedAndChecked(t *testing.T) {
	s := newServer(t, testdb.Postgres)
	s.Exec(t, shop(testdb.Postgres))
	child := s.describe("child").Table
	s.ChecksStayOn = true
	if got := s.design(child).ForeignKeys[0].Build; !strings.HasSuffix(got, `("id") DEFERRABLE INITIALLY DEFERRED`) {
		t.Errorf("got %s", got)
	}
	s.Attached = func(event.TableName) bool { return false }
	if b := s.design(child); b.ForeignKeys != nil || !b.Indexes[0].Essential || b.Indexes[1].Essential {
		t.Errorf("got %+v", b)
	}
}

func TestOverridesReplaceTypes(t *testing.T) {
	from, to := newServer(t, testdb.Postgres), newServer(t, testdb.MySQL)
	from.Exec(t, "CREATE TABLE t (k text PRIMARY KEY, a varchar(5), b varchar(6), c timestamptz, d jsonb)")
	to.Overrides = Overrides{
		Types:   map[string]string{"VARCHAR": "tinytext", "timestamptz": "TIMESTAMP(6)", "jsonb": "json"},
		Columns: map[string]string{"t.k": "LONGTEXT", "public.t.b": "char(6)"},
	}
	to.create(from, "t")
	var got []string
	for _, c := range to.describe("t").Columns {
		got = append(got, c.Type.Native)
	}
	if want := "[longtext tinytext char(6) timestamp(6) json]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
