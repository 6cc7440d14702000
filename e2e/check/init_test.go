package check

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestInitWritesAConfigThatRuns(t *testing.T) {
	t.Parallel()
	source, node := testdb.New(t, testdb.Postgres), testnode.New(t)
	source.Exec(t, `CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2); ANALYZE orders;
		CREATE SCHEMA billing; CREATE TABLE billing.orders (v int); INSERT INTO billing.orders VALUES (7)`)
	node.Command(t, "init", source.URL).Expect(t, 0, "2 tables", "export SOURCE_PASSWORD=")
	text := testnode.Read(t, node.Dir, "sqlsync.yaml")
	testnode.Mentions(t, text, "orders, about 2 rows", "billing.orders, no key", ":${SOURCE_PASSWORD}@")
	if strings.Contains(text, testdb.Password) || source.Value(t, "SELECT count(*) FROM pg_publication") != "0" {
		t.Errorf("it wrote the password, or changed the source:\n%s", text)
	}
	unchanged(t, func() string { return files(t, node.Dir) }, func() {
		node.Command(t, "init", source.URL).Expect(t, 2, "already there")
		node.Command(t, "init", source.URL, "-c", "b.yaml", "--tables", "ordres").Expect(t, 2, `did you mean`)
		node.Command(t, "init", source.URL, "mysql://nobody", "-c", "b.yaml").Expect(t, 2, "invalid MySQL URL")
		node.Command(t, "init", "sqlite:missing.db", "-c", "b.yaml").Expect(t, 1, "no SQLite file")
	})
	node.Env = []string{"SOURCE_PASSWORD=" + testdb.Password}
	node.Command(t, "run", "-c", "sqlsync.yaml", "--once").Expect(t, 0)
	node.Command(t, "check", "sqlite:"+source.Name+"-replica.db", "--tables", "orders,billing_orders", "--data-dir", "other").Expect(t, 0, "2 tables")
	node.Command(t, "teardown", "-c", "sqlsync.yaml", "--yes", "--json").Expect(t, 0, `{"group":"`+source.Name, `"done":["`)
}

func TestInitKeepsTheMeaningOfPaths(t *testing.T) {
	t.Parallel()
	source, target, node := shop(t), testdb.New(t, testdb.SQLite), testnode.New(t)
	testdb.Must(t, os.Mkdir(filepath.Join(node.Dir, "etc"), 0o700))
	testdb.Must(t, os.Symlink(source.Name, filepath.Join(node.Dir, "my ${shop} #1.db")))
	node.Command(t, "init", "sqlite:my ${shop} #1.db", target.URL, "-c", "etc/node.yaml", "--data-dir", "data", "--tables", "ord*").Expect(t, 0)
	node.Command(t, "run", "-c", "etc/node.yaml", "--once").Expect(t, 0)
	testnode.Equal(t, source, target, "orders")
	testnode.Read(t, node.Dir, "data/groups/default/stream.json")

	node.Command(t, "init").Expect(t, 0, "export SOURCE_URL=")
	node.Env = []string{"SOURCE_URL=" + source.URL, "TARGET_URL=sqlite:second.db"}
	node.Command(t, "run", "-c", "sqlsync.yaml", "--once").Expect(t, 0)
}

func TestAwkwardPasswordsInAFileFromWindows(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w#rd$é ü%41+?&:${x}"
	source, target, node := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.MariaDB), testnode.New(t)
	user := "user_" + source.Name
	source.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN SUPERUSER PASSWORD '%s'; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", user, password))
	target.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT ALL ON %s.* TO %[1]s", user, password, target.Name))
	with := func(db *testdb.Database, written string) string {
		return strings.Replace(db.URLAs(user, "PLACE"), "PLACE", written, 1)
	}
	save := func(from, to, more string) {
		testnode.Write(t, node.Dir, "node.yaml", "\ufeff"+strings.ReplaceAll(fmt.Sprintf(`node: {http: off}
groups:
  shop:
    source: %s
    max_queue_disk: 1.5 GiB
    max_queue_memory: 512MB
    retention: 7d
    listeners:
      replica:
        type: dbsync
        params:
          target: %s
          %s
`, from, to, more), "\n", "\r\n"))
	}
	node.Env = []string{"PW=" + password}
	escaped := strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
	save(with(source, "${PW}"), with(target, "${PW}"), "")
	node.Command(t, "run", "-c", "node.yaml", "--once").Expect(t, 0)
	testnode.Equal(t, source, target)
	save(with(source, escaped), with(target, ""), "password: "+strings.Replace(password, "${", "$${", 1))
	check(t, node, 0, "-c", "node.yaml")

	// Written into a URL as it is, a password works or is refused by its line.
	for _, bare := range []string{"a@b", "a/b", "a#b", "a$b", "aéb", "a b", "a?b", "a%b"} {
		source.Exec(t, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", user, bare))
		target.Exec(t, fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", user, bare))
		save(with(source, bare), with(target, bare), "")
		result := node.Command(t, "check", "-c", "node.yaml")
		for line := range strings.Lines(result.Stdout) {
			if strings.Contains(line, bare) || strings.Contains(line, "problem:") && !strings.Contains(line, "node.yaml:4: ") && !strings.Contains(line, "node.yaml:12: ") {
				t.Errorf("with %s: %s", bare, line)
			}
		}
	}

	source.Exec(t, fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", user, password))
	target.Exec(t, fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", user, password))
	node.Env = []string{"SQLSYNC_KEY=" + crypto.GenerateKey().Reveal()}
	node.Command(t, "init", with(source, "")+"?password="+escaped, with(target, escaped)).Expect(t, 0)
	text := testnode.Read(t, node.Dir, "sqlsync.yaml")
	if strings.Count(text, "enc:") != 2 || strings.Contains(text, "p%40ss") {
		t.Errorf("the passwords are not encrypted:\n%s", text)
	}
	testnode.Write(t, node.Dir, "sqlsync.yaml", strings.Replace(text, "# existing", "existing", 1))
	testdb.Must(t, os.RemoveAll(node.DataDir()))
	node.Command(t, "run", "-c", "sqlsync.yaml", "--once").Expect(t, 0)
}

func TestTerminalEscapesStayText(t *testing.T) {
	t.Parallel()
	const hostile = "x\x1b[2J\x1b]0;title\a\u009b31m\u202e\r\nok    forged"
	source, node := testdb.New(t, testdb.SQLite), testnode.New(t)
	source.Exec(t, fmt.Sprintf(`CREATE TABLE "%s" ("%[1]s" TEXT)`, hostile))
	expectText := func(text string) {
		t.Helper()
		if !strings.Contains(text, "[2J") || strings.Contains(text, "\nok    forged") ||
			strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("the name is missing, or is not text: %q", text)
		}
	}
	for _, args := range [][]string{
		{"check", source.URL}, {"check", source.URL, "--json"}, {"check", source.URL, "--tables", "x"},
		{"sync", source.URL, "sqlite:a.db", "--once", "--tables", "x"}, {"run", "-c", hostile}, {"teardown", "sqlite:" + hostile},
	} {
		result := node.Command(t, args...)
		expectText(result.Stdout + result.Stderr)
	}
	node.Command(t, "init", source.URL).Expect(t, 0)
	expectText(testnode.Read(t, node.Dir, "sqlsync.yaml"))
	node.Command(t, "run", "-c", "sqlsync.yaml", "--once").Expect(t, 0)
	for _, flags := range [][]string{{}, {"--json"}} {
		tail := node.Start(t, append([]string{"tail", source.URL, "-n", "1"}, flags...)...)
		tail.WaitLog(t, "waiting for changes")
		source.Exec(t, fmt.Sprintf(`INSERT INTO "%s" VALUES ('%[1]s')`, hostile))
		expectText(tail.Exit(t).Expect(t, 0).Stdout)
	}
}
