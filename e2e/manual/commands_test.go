// Package manual_test runs the commands of the README and the quick start, and follows the docs' links.
package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	prints     = regexp.MustCompile(`# prints: (.*)`)
)

// launcher stands in for sqlsync on the PATH, and moves it from the default port to a free one.
const launcher = `#!/usr/bin/env bash
case $1 in
  sync) set -- "$@" --http $ADDR ;;
  status | wait) set -- "$@" --addr $ADDR ;;
  init)
    "$BINARY" "$@" || exit
    sed -i "/^ *http:/d; s/^node:.*/&\n  http: $ADDR/" sqlsync.yaml
    grep -q $ADDR sqlsync.yaml
    exit ;;
esac
exec "$BINARY" "$@"
`

func read(t *testing.T, path string) string {
	t.Helper()
	return testnode.Read(t, "../..", path)
}

// paste runs a page's shell blocks in one shell, after replacing pairs of old and new text. Each
// command must succeed, and print what its comment says.
func paste(t *testing.T, page string, replacements ...string) testnode.Result {
	var script string
	for _, block := range shellBlock.FindAllStringSubmatch(read(t, page), -1) {
		script += strings.NewReplacer(replacements...).Replace(block[1])
	}
	sqlite, err := testdb.SQLite.Program("sqlite3")
	if err != nil {
		t.Skip(err)
	}
	bin := t.TempDir()
	testdb.Must(t, os.WriteFile(bin+"/sqlsync", []byte(launcher), 0o700))
	// The shell leads a process group, so that nothing outlives a script that fails.
	shell := &testnode.Node{Dir: t.TempDir(), Launcher: []string{"setsid"}, Binary: "bash", Env: []string{
		"BINARY=" + testnode.Binary(t), "ADDR=" + testdb.Ports(t).String(),
		fmt.Sprintf("PATH=%s:%s:%s", bin, filepath.Dir(sqlite), os.Getenv("PATH")),
	}}
	process := shell.Start(t, "-euc", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"+script)
	t.Cleanup(func() {
		if !process.Exited() {
			_ = syscall.Kill(-process.PID(), syscall.SIGKILL) // it may just have ended
		}
	})
	result := process.Exit(t).Expect(t, 0)
	for _, promised := range prints.FindAllStringSubmatch(script, -1) {
		testnode.Mentions(t, result.Stdout, promised[1]+"\n")
	}
	return result
}

func TestTheCommandsOfTheREADME(t *testing.T) {
	t.Parallel()
	paste(t, "README.md").Expect(t, 0, "tea")
}

func TestTheCommandsOfTheQuickStart(t *testing.T) {
	t.Parallel()
	source, target := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.MariaDB)
	source.Exec(t, "CREATE TABLE orders (id serial PRIMARY KEY, item text); INSERT INTO orders (item) VALUES ('tea'), ('milk')")
	paste(t, "docs/quick-start.md", "postgres://app:secret@db/shop", "'"+source.URL+"'", "mysql://app:secret@replica/shop", "'"+target.URL+"'",
		"=secret", "="+testdb.Password)
	testnode.Equal(t, source, target)
	if slots := source.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"); slots != "0" {
		t.Errorf("%s slots are left on the source", slots)
	}
}
