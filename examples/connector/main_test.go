package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const asCommand = "SQLSYNC_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	testdb.Main(m)
}

func TestFilesBecomeRows(t *testing.T) {
	engines := []testdb.Engine{testdb.SQLite}
	if testdb.Full() {
		engines = append(engines, testdb.Postgres, testdb.MariaDB)
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { replicateFiles(t, testdb.New(t, engine)) })
	}
}

func replicateFiles(t *testing.T, target *testdb.Database) {
	dir := t.TempDir()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, content string) { must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)) }
	once := func() (string, error) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "run", "--once", "-c", filepath.Join(dir, "sqlsync.yaml"))
		cmd.Env = append(os.Environ(), asCommand+"=1")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	expect := func(want string) {
		t.Helper()
		if output, err := once(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		if got := fmt.Sprint(target.Rows(t, "SELECT name, body FROM documents ORDER BY name")); got != want {
			t.Fatalf("the target has %s, want %s", got, want)
		}
	}
	config, err := os.ReadFile("sqlsync.yaml")
	must(err)
	write("sqlsync.yaml", "node: {http: off}\n"+strings.Replace(string(config), "sqlite:library.db", target.URL, 1))
	must(os.Mkdir(filepath.Join(dir, "documents"), 0o700))
	write("documents/a.json", `{"n": 1}`)
	write("documents/b.json", `{"n": 2}`)
	write("documents/notes.txt", "not a row")
	expect(`[[a.json {"n": 1}] [b.json {"n": 2}]]`)

	must(os.Remove(filepath.Join(dir, "documents/a.json")))
	write("documents/b.json", `{"n": 3}`)
	write("documents/c.json", `{"n":`)
	output, err := once()
	if testnode.Mentions(t, output, "c.json"); err == nil {
		t.Error("a traversal that failed did not fail the run")
	}
	write("documents/c.json", `{"n": 4}`)
	expect(`[[b.json {"n": 3}] [c.json {"n": 4}]]`)
}
