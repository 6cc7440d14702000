package main

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/sqlsync-io/sqlsync/internal/node"
)

// deadTarget returns the URL of a server of the test's own, which hangs up on every connection.
func (f folder) deadTarget() string {
	socket, err := net.Listen("tcp", anyPort)
	f.must(err)
	f.Cleanup(func() { _ = socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			_ = conn.Close()
		}
	}()
	return "postgres://app:" + password + "@" + socket.Addr().String() + "/shop?sslmode=disable"
}

func TestSyncFollowsUntilItIsStopped(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	sync := f.run("sync", source.URL, target.URL, "--http", anyPort, "--token", password)
	address := sync.address()
	for range 2 {
		source.Exec(t, trade)
		f.run("wait", "--addr", address, "--token", password).exits(0)
		f.expectEqual(source, target, "orders", "visits")
	}
	f.run("status", "--addr", address).exits(1, "--token")
	f.run("status", "--addr", address, "--token", password).exits(0, "default/target  running  alive")
	f.run("sync", source.URL, target.URL, "--once").exits(1, "is in use")
	f.run("teardown", source.URL, "--yes").exits(1, "is in use")
	f.run("sync", source.URL, "sqlite:other.db", "--data-dir", "other", "--http", address).exits(1, "cannot serve HTTP")

	if printed := sync.terminate().exits(0).stdout.String(); printed != "" {
		t.Errorf("logs belong on standard error: %s", printed)
	}
	info, err := os.Stat(filepath.Join(f.path, "sqlsync-data"))
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory is not private: %v, %v", info, err)
	}
}

func TestOnceCanBeRunAgain(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	for _, changes := range []string{"SELECT 1", trade, "SELECT 1"} {
		source.Exec(t, changes)
		f.run("sync", source.URL, target.URL, "--once").exits(0)
		f.expectEqual(source, target, "orders", "visits")
	}
}

func TestCopyOnlyLeavesNothingBehind(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	f.run("sync", source.URL, target.URL, "--copy-only", "--tables", "orders").exits(0)
	f.expectEqual(source, target, "orders")
	f.expectTouched(source, false)
	if _, err := target.Query("SELECT * FROM visits"); err == nil {
		t.Error("a table that was not selected was copied")
	}
	if left, err := os.ReadDir(f.path); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestFailedFirstStartLeavesSourceAndDataDirectoryUsable(t *testing.T) {
	f := newFolder(t)
	source, target, occupied := f.shop(), f.emptyDatabase(), f.shop()
	f.run("sync", f.deadTarget(), target.URL, "--once").exits(1, "source of group default")
	f.run("sync", "sqlite:missing.db", target.URL, "--http", "off").exits(1, "missing.db")
	f.run("sync", f.emptyDatabase().URL, target.URL, "--http", "off").exits(2, "has no table")
	f.run("sync", source.URL, target.URL, "--http", "off", "--tables", "order").exits(2, `did you mean "orders"`)
	f.run("sync", source.URL, target.URL, "--once", "--existing", "drop").exits(2, "replace")
	f.run("sync", source.URL, occupied.URL, "--http", "off").exits(1, "existing")
	f.run("sync", source.URL, f.deadTarget(), "--once").exits(1, "listener default/target")

	retrying := f.run("sync", source.URL, f.deadTarget(), "--http", anyPort)
	f.awaitStatus(retrying.address(), "the listener to hold", func(s node.Status) bool {
		l := s.Groups[0].Listeners[0]
		return l.State == "holding" && l.Connection == "polling" && l.Error != ""
	})
	f.run("wait", "--addr", retrying.address(), "--timeout", "200ms").exits(1, "timed out", "default/target is holding")
	retrying.terminate().exits(0)
	f.expectTouched(source, false)

	f.run("sync", source.URL, target.URL, "--once").exits(0)
	f.expectEqual(source, target, "orders", "visits")
}

func TestDataDirectoryRefusesAnotherSourceOrTarget(t *testing.T) {
	f := newFolder(t)
	source, target, other := f.shop(), f.emptyDatabase(), f.shop()
	f.run("sync", source.URL, target.URL, "--once").exits(0)
	f.run("sync", f.deadTarget(), target.URL, "--once").exits(1, "made for another source")
	f.run("sync", other.URL, target.URL, "--http", "off").exits(1, "source of group default")
	f.run("sync", source.URL, f.emptyDatabase().URL, "--http", "off").exits(1, "listener default/target")
	f.run("teardown", other.URL, "--yes").exits(1, "made for another source")
	f.expectTouched(other, false)
	source.Exec(t, trade)
	f.run("sync", source.URL, target.URL, "--once").exits(0)
	f.expectEqual(source, target, "orders", "visits")

	const streamFile = "sqlsync-data/groups/default/stream.json"
	f.write(streamFile, `{"version": 2}`)
	f.run("sync", source.URL, target.URL, "--once").exits(1, "run a newer sqlsync")
	f.write(streamFile, `{"vers`)
	f.run("sync", source.URL, target.URL, "--once").exits(1, "is damaged")
}

func TestHoldEndsOnceButNotSync(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	f.run("sync", source.URL, target.URL, "--once").exits(0)
	target.Exec(t, "CREATE UNIQUE INDEX strict ON orders (note)")
	source.Exec(t, "INSERT INTO orders VALUES (3, 'a')")
	f.run("sync", source.URL, target.URL, "--once").exits(1, "listener default/target", "orders")

	address := f.run("sync", source.URL, target.URL, "--http", anyPort).address()
	wait := f.run("wait", "--addr", address)
	f.awaitStatus(address, "the listener to hold", func(s node.Status) bool {
		l := s.Groups[0].Listeners[0]
		return l.State == "holding" && l.QueuedEvents == 1
	})
	target.Exec(t, "DROP INDEX strict")
	wait.exits(0)
	f.expectEqual(source, target, "orders")
}

func TestInterruptedOnceFails(t *testing.T) {
	f := newFolder(t)
	f.write("node.yaml", "groups: {shop: {source: '"+f.shop().URL+"', reconnect: {delay: 1h}, listeners: {a: {type: dbsync, params: {target: '"+f.deadTarget()+"'}}}}}")
	once := f.run("run", "-c", "node.yaml", "--once")
	once.prints("will retry")
	once.terminate().exits(1, "interrupted")
}

func TestTeardown(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	f.run("sync", source.URL, target.URL, "--once").exits(0)
	f.run("teardown", source.URL).exits(1, "[y/N]", "--yes")
	f.expectTouched(source, true)
	agreed := f.command("teardown", source.URL)
	agreed.cmd.Stdin = strings.NewReader("y\n")
	agreed.start().exits(0)
	f.expectTouched(source, false)
	f.run("teardown", source.URL, "--yes").exits(0, "holds no streams")

	source.Exec(t, trade)
	f.run("sync", source.URL, target.URL, "--once", "--existing", "replace").exits(0)
	f.expectEqual(source, target, "orders", "visits")

	f.must(os.RemoveAll(filepath.Join(f.path, "sqlsync-data")))
	stream := f.run("teardown", source.URL).exits(0).prints(`(?m)^  ([0-9a-f]{16})$`)
	f.run("teardown", source.URL, "--yes").exits(1, "--stream")
	f.run("teardown", source.URL, "--yes", "--stream", "0123456789abcdef").exits(1, "holds nothing")
	f.expectTouched(source, true)
	f.run("teardown", source.URL, "--yes", "--stream", stream).exits(0)
	f.expectTouched(source, false)
	if f.has("sqlsync-data") {
		t.Error("teardown made a data directory")
	}
}

func TestCopyShowsABarOnlyOnATerminal(t *testing.T) {
	f := newFolder(t)
	source, target := f.shop(), f.emptyDatabase()
	// A slow check on the target makes the copy last long enough to be seen on any machine.
	target.Exec(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT CHECK (length(randomblob(4000000)) > 0))`)
	source.Exec(t, "WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 60) INSERT INTO orders SELECT i, 'x' FROM n")
	screen, terminal, err := pty.Open()
	f.must(err)
	defer screen.Close()
	sync := f.command("sync", source.URL, target.URL, "--http", "off")
	sync.cmd.Stderr = terminal
	sync.start()
	f.must(terminal.Close())
	go func() { _, _ = io.Copy(&sync.stderr, screen) }()
	sync.prints(`copying: \d/2 tables, \d+ rows +\d+% \|`)
	sync.prints(`\r\x1b\[K[\d :-]+ INFO copied`)
	sync.terminate().exits(0)

	plain := f.run("sync", source.URL, f.emptyDatabase().URL, "--copy-only").exits(0, "INFO copied")
	if strings.ContainsAny(plain.stderr.String(), "\r\x1b") {
		t.Errorf("control characters in a log: %q", &plain.stderr)
	}
}
