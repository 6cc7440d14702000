package main

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	// password fails any test in whose output it appears.
	password = testdb.Password
	anyPort  = "127.0.0.1:0"
	trade    = `INSERT INTO orders (note) VALUES ('new'); UPDATE orders SET note = note || '+'; INSERT INTO visits VALUES ('/', 1)`
)

func TestMain(m *testing.M) { testnode.Main(m) }

// newNode returns a node that keeps its temporary files in its own directory.
func newNode(t *testing.T) *testnode.Node {
	t.Parallel()
	n := testnode.New(t)
	n.Env = []string{"TMPDIR=" + n.Dir}
	return n
}

// redirected returns the node with a shell's redirection on its commands.
func redirected(n *testnode.Node, redirection string) *testnode.Node {
	return &testnode.Node{Dir: n.Dir, Env: n.Env, Launcher: []string{"sh", "-c", `exec "$@" ` + redirection, "sh"}}
}

var must = testdb.Must

func write(t *testing.T, n *testnode.Node, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(n.Dir, name)), 0o700))
	must(t, os.WriteFile(filepath.Join(n.Dir, name), []byte(content), 0o600))
}

func expectNoFiles(t *testing.T, n *testnode.Node) {
	t.Helper()
	if left, err := os.ReadDir(n.Dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func empty(t *testing.T) *testdb.Database { return testdb.New(t, testdb.SQLite) }

func shop(t *testing.T) *testdb.Database {
	db := empty(t)
	db.Exec(t, `PRAGMA journal_mode = WAL;
		CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO orders VALUES (1, 'a'), (2, NULL);
		CREATE TABLE visits (page TEXT, n INTEGER); INSERT INTO visits VALUES ('/', 1), ('/', 1)`)
	return db
}

// brokenServer returns the URL of a server that hangs up on every connection.
func brokenServer(t *testing.T) string {
	socket, err := net.Listen("tcp", anyPort)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			_ = conn.Close()
		}
	}()
	return "postgres://app:" + password + "@" + socket.Addr().String() + "/shop?sslmode=disable"
}

// expectTouched checks whether sqlsync has left anything in a database.
func expectTouched(t *testing.T, db *testdb.Database, want bool) {
	t.Helper()
	if own := db.Rows(t, "SELECT name FROM sqlite_master WHERE name LIKE 'sqlsync%'"); len(own) > 0 != want {
		t.Fatalf("sqlsync's objects in the database: %v", own)
	}
}
