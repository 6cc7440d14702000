package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestFindsAndMendsWhatWeakChecksumsMiss(t *testing.T) {
	inTurn(t, func(p *pair) {
		p.Source.Exec(p.T, `
			CREATE TABLE people (id integer PRIMARY KEY, a varchar(20), b varchar(20), seat integer UNIQUE);
			INSERT INTO people VALUES (1, 'x', 'y', 1), (2, 'ab', 'c', 2), (3, NULL, '', 3), (4, 'p', 'q', 4), (5, 'r', 'q', 5),
				(6, 'case', 'pad', 6), (7, '', '', 7), (8, '', '', 8), (9, 'gone', '', 9), (10, 'same', NULL, 10);
			CREATE TABLE names (name varchar(20), n integer, note varchar(9), PRIMARY KEY (name, n));
			INSERT INTO names VALUES ('a', 1, 'x'), ('B', 1, 'x'), ('_é''', 2, 'x');
			CREATE TABLE log (n integer, line varchar(20));
			INSERT INTO log VALUES (1, 'twice'), (1, 'twice'), (2, 'once'), (3, NULL), (NULL, 'x')`)
		p.Once().Expect(p, 0)
		p.verify(0).expect("people", "equal").expect("names", "equal").expect("log", "equal")

		p.Target.Exec(p.T, `
			UPDATE people SET a = 'y', b = 'x' WHERE id = 1; UPDATE people SET a = 'a', b = 'bc' WHERE id = 2;
			UPDATE people SET a = '', b = NULL WHERE id = 3; UPDATE people SET a = 'r' WHERE id = 4; UPDATE people SET a = 'p' WHERE id = 5;
			UPDATE people SET a = 'Case', b = 'pad ' WHERE id = 6;
			UPDATE people SET seat = 0 WHERE id = 7; UPDATE people SET seat = 7 WHERE id = 8; UPDATE people SET seat = 8 WHERE id = 7;
			UPDATE people SET id = 99 WHERE id = 9;
			UPDATE names SET name = 'A' WHERE name = 'a'; UPDATE names SET note = 'y' WHERE n = 2;
			DELETE FROM log WHERE n = 1; INSERT INTO log VALUES (2, 'once'), (2, 'once'); UPDATE log SET line = '' WHERE n = 3`)
		check := func(f findings, state string) {
			f.expect("people", state, `changed {"id":1} a b`, `changed {"id":2} a b`, `changed {"id":3} a b`, `changed {"id":4} a`, `changed {"id":5} a`,
				`changed {"id":6} a b`, `changed {"id":7} seat`, `changed {"id":8} seat`, `missing {"id":9}`, `extra {"id":99}`)
			f.expect("names", state, `missing {"name":"a","n":1}`, `extra {"name":"A","n":1}`, `changed {"name":"_é'","n":2} note`)
			f.expect("log", state, `missing {"n":1,"line":"twice"} x2`, `extra {"n":2,"line":"once"} x2`, `missing {"n":3,"line":null}`, `extra {"n":3,"line":""}`)
		}
		before := testnode.Dump(p.T, p.Target, "people")
		check(p.verify(1), "differs")
		if after := testnode.Dump(p.T, p.Target, "people"); !reflect.DeepEqual(before, after) {
			p.Fatalf("verify changed the target from %q to %q", before, after)
		}
		check(p.verify(0, "--repair"), "repaired")
		testnode.Equal(p.T, p.Source, p.Target)
	}, direction{testdb.Postgres, testdb.Postgres}, direction{testdb.MariaDB, testdb.SQLite}, direction{testdb.SQLite, testdb.MariaDB})
}

func TestHonoursAListenersOptionsAndLeaksNothing(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.SQLite)
	p.Source.Exec(t, `
		CREATE TABLE users (email text PRIMARY KEY, card text, phone text, plan text, score float8, active bool);
		INSERT INTO users VALUES ('secret1', 'secret2', 'secret3', 'pro', 'NaN', true), ('secret4', 'secret5', NULL, 'free', 1e21, true),
			('secret6', '', '', 'gone', 0.1, true), ('secret7', '', '', 'filtered', 0, false)`)
	config := p.Node.Configure(t, fmt.Sprintf(`groups:
  shop:
    source: %q
    listeners:
      file: {type: jsonl, tables: [{name: users, columns: [email]}], params: {path: events.jsonl}}
      replica:
        type: dbsync
        params: {target: %q, types: {non_finite: "null"}}
        tables:
          - {name: users, where: active, exclude: [card], mask: {email: hash, phone: redact}, rename_columns: {plan: tier}}
`, p.Source.URL, p.Target.URL))
	p.Node.Command(t, "run", "-c", config, "--once").Expect(t, 0)
	p.Target.Exec(t, "ALTER TABLE users ADD COLUMN own text; UPDATE users SET own = 'mine'")
	verify := func(code int, flags ...string) findings {
		result := p.Node.Command(t, append([]string{"verify", "-c", config, "--json"}, flags...)...).Expect(t, code)
		if strings.Contains(result.Stdout+result.Stderr, "secret") {
			t.Fatalf("a hidden value was printed: %+v", result)
		}
		return parse(t, result)
	}
	verify(0).expect("users", "equal")

	want := testnode.Dump(t, p.Target, "users")
	key := func(tier string) string {
		return fmt.Sprintf(`{"email":%q}`, p.Target.Value(t, "SELECT email FROM users WHERE tier = '"+tier+"'"))
	}
	rows := []string{"changed " + key("pro") + " phone", "missing " + key("gone"), `extra {"email":"other"}`}
	p.Target.Exec(t, "UPDATE users SET phone = 'x' WHERE tier = 'pro'; UPDATE users SET email = 'other' WHERE tier = 'gone'")
	verify(1).expect("users", "differs", rows...)

	// Without the config, a repair would write what is masked.
	if result := p.command("--repair").Expect(t, 1, "other filters, masks", "-c FILE"); strings.Contains(result.Stdout+result.Stderr, "secret") {
		t.Fatalf("a hidden value was printed: %+v", result)
	}
	verify(0, "--repair", "--tables", "us*", "--listener", "replica").expect("users", "repaired", rows...)
	p.Target.Exec(t, "UPDATE users SET own = 'mine' WHERE tier = 'gone'")
	if got := testnode.Dump(t, p.Target, "users"); !reflect.DeepEqual(got, want) {
		t.Fatalf("the target holds %q, want %q", got, want)
	}
	p.Node.Command(t, "verify", "-c", config, "--tables", "nothing").Expect(t, 2, "--tables")
	p.Node.Command(t, "verify", "-c", config, "--listener", "file").Expect(t, 2, "nothing to verify")
}

func TestPrintsABoundedTableOfPlainText(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.SQLite)
	const table = "\"no\x1b[2Jtes\""
	p.Source.Exec(t, "CREATE TABLE "+table+` (id text PRIMARY KEY, body text);
		INSERT INTO `+table+` VALUES (char(27, 155) || '''; --', printf('%.*c', 100000, 'a') || 'source'), ('b', 'b'), ('c', 'c')`)
	p.Once().Expect(p, 0)
	p.Target.Exec(t, "UPDATE "+table+" SET body = replace(body, 'source', 'target'); DELETE FROM "+table+" WHERE body IN ('b', 'c')")
	for _, flags := range [][]string{nil, {"--json"}} {
		result := p.command(flags...).Expect(t, 1, "missing", "changed", "asource", "atarget", "1 table differs")
		if strings.ContainsAny(result.Stdout+result.Stderr, "\x1b\u009b") || len(result.Stdout) > 2000 {
			t.Fatalf("verify printed %q", result.Stdout)
		}
	}
	p.command("--limit", "1").Expect(t, 1, "and 2 more")
	p.command("--repair").Expect(t, 0, "repaired")
	testnode.Equal(t, p.Source, p.Target)
}

func TestLeavesTheRowsThatATargetKeeps(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.SQLite)
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')")
	p.Target.Exec(t, "CREATE TABLE T (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (2, 'own')")
	p.Node.Once(t, p.Source.URL, p.Target.URL, "--existing", "keep").Expect(t, 0)
	p.Target.Exec(t, "UPDATE t SET v = 'b' WHERE id = 1")
	if f := p.verify(0, "--repair").expect("t", "repaired", `changed {"id":1} v`); f.tables["t"].Kept != 1 {
		t.Fatalf("got %+v", f.tables)
	}
	p.Target.Await(t, "SELECT group_concat(v) FROM t", "a,own")
}

func TestSaysWhatItCannotCompareOrMend(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.Postgres)
	p.Source.Exec(t, `CREATE TABLE absent (id integer PRIMARY KEY); CREATE TABLE narrow (id integer PRIMARY KEY, v text);
		CREATE TABLE strict (id integer PRIMARY KEY, v text); INSERT INTO strict VALUES (1, 'too long'), (2, 'no'), (3, 'ok')`)
	p.Target.Exec(t, `CREATE TABLE narrow (id bigint PRIMARY KEY);
		CREATE TABLE strict (id bigint PRIMARY KEY, v varchar(3) CHECK (v <> 'no')); INSERT INTO strict VALUES (1, 'too')`)
	f := p.verify(1, "--repair").expect("absent", "failed").expect("narrow", "failed")
	f.expect("strict", "differs", `changed {"id":1} v`, `missing {"id":2}`, `missing {"id":3}`)
	testnode.Mentions(t, fmt.Sprint(f.tables), "no such table", "no such column", "too long for", "strict_v_check")
	p.Target.Await(t, "SELECT string_agg(v, ',' ORDER BY id) FROM strict", "too,ok")

	nowhere := filepath.Join(t.TempDir(), "typo.db")
	p.Node.Command(t, "verify", p.Source.URL, "sqlite:"+nowhere, "--repair").Expect(t, 1, "there is no SQLite file")
	p.Node.Command(t, "verify", p.Source.URL, p.Source.URL).Expect(t, 1, "the source itself")
	for _, flags := range [][]string{{"--tables", "nothing"}, {"--parallel", "0"}, {"--limit", "-1"}, {"--timeout", "0s"}, {"-c", "x.yaml"}} {
		p.command(flags...).Expect(t, 2)
	}
	p.Node.Command(t, "verify", p.Source.URL).Expect(t, 2)
	p.Node.Command(t, "verify", p.Source.URL, "postgres://a:b@c@d").Expect(t, 2)
	for _, path := range []string{nowhere, p.Node.DataDir()} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("verify made %s", path)
		}
	}
}

func TestFindsAnExtraRowWhoseKeyTheSourceCannotHold(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.SQLite)
	p.Source.Exec(t, "CREATE TABLE t (id smallint PRIMARY KEY)")
	p.Target.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (70000)")
	p.verify(0, "--repair").expect("t", "repaired", `extra {"id":70000}`)
}
