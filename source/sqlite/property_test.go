package sqlite

import (
	"flag"
	"maps"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Each schema has a table t with the columns id, a, b and n.
var schemas = map[string]string{
	"rowid":   "CREATE TABLE t(id INTEGER PRIMARY KEY, a UNIQUE, b REAL, n DEFAULT 0, UNIQUE (b, n))",
	"keyless": "CREATE TABLE t(id, a TEXT UNIQUE ON CONFLICT REPLACE, b NOT NULL DEFAULT 2 UNIQUE, n DEFAULT 0)",
	"without rowid": `CREATE TABLE t(a TEXT, id int, b, n DEFAULT 0, PRIMARY KEY (id, a COLLATE NOCASE)) WITHOUT ROWID;
		CREATE UNIQUE INDEX i ON t(b COLLATE NOCASE)`,
	"expressions": `CREATE TABLE t(id int NOT NULL PRIMARY KEY, a TEXT, b int, n DEFAULT 0, g AS (id + b) UNIQUE);
		CREATE UNIQUE INDEX i ON t(lower(a) DESC) WHERE t.id > 1; CREATE UNIQUE INDEX j ON t(b) WHERE id < 3`,
	"cascades": `CREATE TABLE t(id INTEGER PRIMARY KEY, a UNIQUE, b int REFERENCES t ON DELETE SET NULL ON UPDATE CASCADE, n DEFAULT 0);
		CREATE TABLE child(id int REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TRIGGER adopt AFTER INSERT ON t BEGIN INSERT INTO child VALUES (NEW.id); END`,
	"before triggers": `CREATE TABLE t(id INTEGER PRIMARY KEY, a UNIQUE, b, n DEFAULT 0);
		CREATE TRIGGER demote BEFORE INSERT ON t BEGIN UPDATE t SET n = n + 1 WHERE b = NEW.b; DELETE FROM t WHERE n > 3; END`,
}

// Temporary triggers always fire ahead of the connector's.
const touch = `CREATE TEMP TRIGGER ti AFTER INSERT ON main.t BEGIN UPDATE t SET n = n + 1 WHERE id = NEW.id; END;
	CREATE TEMP TRIGGER tu AFTER UPDATE OF id, a, b ON main.t BEGIN UPDATE t SET n = n + 1 WHERE id = NEW.id; END;`

var (
	templates = []string{
		"INSERT {or} INTO t(id, a, b) VALUES ({id}, {value}, {value})",
		"INSERT {or} INTO t(id, a, b) VALUES ({id}, {value}, {id}), ({id}, {value}, {id}), ({id}, {value}, {value})",
		"INSERT {or} INTO t(id, a, b) VALUES ({id}, {value}, {id}) ON CONFLICT DO UPDATE SET b = excluded.b",
		"UPDATE {or} t SET {column} = {id} WHERE id = {id}",
		"UPDATE {or} t SET a = {value}, b = {value} WHERE id >= {id}",
		"UPDATE {or} t SET id = id + 1",
		"DELETE FROM t WHERE {column} = {id}",
		"SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; RELEASE s",
		"REPLACE INTO t(id, a, b, n) SELECT id, a, b, n FROM t WHERE id = {id}",
	}
	choices = map[string][]string{
		"{or}":     {"OR REPLACE", "OR REPLACE", "", "OR IGNORE", "OR FAIL"},
		"{id}":     {"1", "2", "3", "4", "-1", "NULL"},
		"{value}":  {"'x'", "'X'", "1", "'1'", "2", "2.5", "NULL"},
		"{column}": {"id", "a", "b"},
	}
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

func drawScript(t *rapid.T, hasBeforeTriggers bool) []string {
	script := []string{"PRAGMA foreign_keys = ON", "PRAGMA synchronous = OFF"}
	if rapid.Bool().Draw(t, "recursive") {
		script = append(script, "PRAGMA recursive_triggers = ON")
	}
	touches := rapid.Bool().Draw(t, "touch")
	if touches {
		script = append(script, touch)
	}
	templates := templates
	if touches && hasBeforeTriggers {
		// When a row is replaced by its twin, and triggers on both sides change it, nothing tells
		// which of them ran first: the last event has the right new row, but not the right old one.
		templates = templates[:len(templates)-1]
	}
	return append(script, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return placeholder.ReplaceAllStringFunc(rapid.SampledFrom(templates).Draw(t, "template"), func(name string) string {
			choice := rapid.SampledFrom(choices[name]).Draw(t, name)
			if touches && choice == "OR FAIL" {
				return "" // a failure in a trigger ahead of the connector's would keep the row, unseen
			}
			return choice
		})
	}), 10, 40).Draw(t, "statements")...)
}

// run goes on after statements that break a constraint, in the client or in the driver's SQLite.
func (s *stream) run(t *rapid.T, script []string) {
	if rapid.Bool().Draw(t, "client") {
		program, err := testdb.SQLite.Program("sqlite3")
		must(t, err)
		client := exec.Command(program, "-init", "/dev/null", "-cmd", ".timeout 60000", s.db.Name)
		client.Stdin = strings.NewReader(strings.Join(script, ";\n") + ";\n")
		if output, _ := client.CombinedOutput(); strings.Contains(string(output), "Parse error") {
			t.Fatalf("%s", output)
		}
		return
	}
	conn, err := sqlite.Open(t.Context(), s.db.Name)
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	for _, statement := range script {
		if _, err := conn.ExecContext(t.Context(), statement); sqlite.Code(err) == 1 {
			t.Fatalf("%v", err)
		}
	}
}

// useChecks sets rapid's options for one test, unless the command line does.
func useChecks(t *testing.T, checks, inFullRun string) {
	if testdb.Full() {
		checks = inFullRun
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if option := flag.Lookup(name); option.Value.String() == option.DefValue {
			must(t, option.Value.Set(value))
			t.Cleanup(func() { must(t, option.Value.Set(option.DefValue)) })
		}
	}
}

func TestReplayedEventsGiveTheTable(t *testing.T) {
	useChecks(t, "6", "200")
	for name, schema := range schemas {
		t.Run(name, func(t *testing.T) {
			s := capture(t, schema)
			rapid.Check(t, func(t *rapid.T) {
				s.db.Exec(s.t, "DELETE FROM t")
				s.drain()
				replayed, _ := s.copyAll(t)
				s.run(t, drawScript(t, strings.Contains(schema, "BEFORE")))
				keys := map[string]bool{}
				for _, e := range s.drain() {
					t.Log(showEvent(e))
					replayed.apply(t, e, keys)
				}
				if actual, _ := s.copyAll(t); !maps.Equal(replayed, actual) {
					t.Fatalf("replayed %v\nactual   %v", replayed, actual)
				}
			})
		})
	}
}
