package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestSyncFollowsUntilItIsStopped(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	must(t, os.Mkdir(n.DataDir(), 0o755))
	sync := n.Start(t, "sync", source.URL, target.URL, "--http", anyPort, "--token", password)
	address := sync.Addr(t)
	for range 2 {
		source.Exec(t, trade)
		n.Command(t, "wait", "--addr", address, "--token", password).Expect(t, 0)
		testnode.Equal(t, source, target, "orders", "visits")
	}
	n.Command(t, "status", "--addr", address).Expect(t, 1, "--token")
	n.Command(t, "status", "--addr", address, "--token", password).Expect(t, 0, "default/target  running  alive")
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 1, "is in use")
	n.Command(t, "teardown", source.URL, "--yes").Expect(t, 1, "is in use")
	n.Command(t, "sync", source.URL, "sqlite:other.db", "--data-dir", "other", "--http", address).Expect(t, 1, "cannot serve HTTP")

	sync.Stop(t)
	if printed := sync.Exit(t).Stdout; printed != "" {
		t.Errorf("logs belong on standard error: %s", printed)
	}
	info, err := os.Stat(n.DataDir())
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory is not private: %v, %v", info, err)
	}
}

func TestOnceCanBeRunAgain(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	for _, changes := range []string{"SELECT 1", trade, "SELECT 1"} {
		source.Exec(t, changes)
		n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
		testnode.Equal(t, source, target, "orders", "visits")
	}
}

func TestCopyOnlyLeavesNothingBehind(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	n.Command(t, "sync", source.URL, target.URL, "--copy-only", "--tables", "orders").Expect(t, 0)
	testnode.Equal(t, source, target, "orders")
	expectTouched(t, source, false)
	if _, err := target.Query("SELECT * FROM visits"); err == nil {
		t.Error("a table that was not selected was copied")
	}
	expectNoFiles(t, n)
}

func TestFailedFirstStartLeavesSourceAndDataDirectoryUsable(t *testing.T) {
	n := newNode(t)
	source, target, occupied := shop(t), empty(t), shop(t)
	n.Command(t, "sync", brokenServer(t), target.URL, "--once").Expect(t, 1, "source of group default")
	n.Command(t, "sync", "sqlite:missing.db", target.URL, "--http", "off").Expect(t, 1, "missing.db")
	n.Command(t, "sync", empty(t).URL, target.URL, "--http", "off").Expect(t, 2, "has no table")
	n.Command(t, "sync", source.URL, target.URL, "--http", "off", "--tables", "order").Expect(t, 2, `did you mean "orders"`)
	n.Command(t, "sync", source.URL, target.URL, "--once", "--existing", "drop").Expect(t, 2, "replace")
	n.Command(t, "sync", source.URL, occupied.URL, "--http", "off").Expect(t, 1, "existing")
	n.Command(t, "sync", source.URL, brokenServer(t), "--once").Expect(t, 1, "listener default/target")

	retrying := n.Start(t, "sync", source.URL, brokenServer(t), "--http", anyPort)
	retrying.WaitStatus(t, "the listener to hold", func(s testnode.Status) bool {
		l := s.Groups[0].Listeners[0]
		return l.State == "holding" && l.Connection == "polling" && l.Error != ""
	})
	n.Command(t, "wait", "--addr", retrying.Addr(t), "--timeout", "200ms").Expect(t, 1, "timed out", "default/target is holding")
	retrying.Stop(t)
	expectTouched(t, source, false)

	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
	testnode.Equal(t, source, target, "orders", "visits")
}

func TestDataDirectoryRefusesAnotherSourceOrTarget(t *testing.T) {
	n := newNode(t)
	source, target, other := shop(t), empty(t), shop(t)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
	n.Command(t, "sync", brokenServer(t), target.URL, "--once").Expect(t, 1, "made for another source")
	n.Command(t, "sync", other.URL, target.URL, "--http", "off").Expect(t, 1, "source of group default")
	n.Command(t, "sync", source.URL, empty(t).URL, "--http", "off").Expect(t, 1, "listener default/target")
	n.Command(t, "teardown", other.URL, "--yes").Expect(t, 1, "made for another source")
	expectTouched(t, other, false)
	source.Exec(t, trade)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
	testnode.Equal(t, source, target, "orders", "visits")

	const streamFile = "sqlsync-data/groups/default/stream.json"
	write(t, n, streamFile, `{"version": 2}`)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 1, "run a newer sqlsync")
	write(t, n, streamFile, `{"vers`)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 1, "is damaged")
}

func TestHoldEndsOnceButNotSync(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
	target.Exec(t, "CREATE UNIQUE INDEX strict ON orders (note)")
	source.Exec(t, "INSERT INTO orders VALUES (3, 'a')")
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 1, "listener default/target", "orders")

	sync := n.Sync(t, source.URL, target.URL)
	wait := n.Start(t, "wait", "--addr", sync.Addr(t))
	sync.WaitStatus(t, "the listener to hold", func(s testnode.Status) bool {
		l := s.Groups[0].Listeners[0]
		return l.State == "holding" && l.QueuedEvents == 1
	})
	target.Exec(t, "DROP INDEX strict")
	wait.Exit(t).Expect(t, 0)
	testnode.Equal(t, source, target, "orders")
}

func TestListenerDrainsTheQueueOfADeadSource(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	n.Once(t, source.URL, target.URL).Expect(t, 0)
	source.Exec(t, trade)
	queueing := n.Sync(t, source.URL, brokenServer(t))
	queueing.WaitStatus(t, "the changes to queue", func(s testnode.Status) bool { return s.Listener().QueuedEvents == 5 })
	queueing.Stop(t)

	n.Sync(t, shop(t).URL, target.URL).Exit(t).Expect(t, 1, "made for another source")
	testnode.Equal(t, source, target)
}

func TestSlotExistsOnlyFromAGoodStartUntilTeardown(t *testing.T) {
	n := newNode(t)
	source, target := testdb.New(t, testdb.Postgres), empty(t)
	source.Exec(t, "CREATE SCHEMA billing; CREATE TABLE billing.orders (id int PRIMARY KEY); INSERT INTO billing.orders VALUES (1)")
	expectSlots := func(want string) {
		t.Helper()
		if got := source.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"); got != want {
			t.Fatalf("the source has %s slots, want %s", got, want)
		}
	}
	n.Once(t, source.URL, shop(t).URL).Expect(t, 1, "not empty")
	n.Once(t, source.URL, empty(t).URL, "--copy-only").Expect(t, 0)
	expectSlots("0")
	n.Once(t, source.URL, target.URL).Expect(t, 0)
	expectSlots("1")
	if rows := target.Value(t, "SELECT count(*) FROM orders"); rows != "1" {
		t.Errorf("a table outside the public schema has %s rows on the target", rows)
	}
	n.Command(t, "teardown", source.URL, "--yes").Expect(t, 0)
	expectSlots("0")
}

func TestInterruptedOnceFails(t *testing.T) {
	n := newNode(t)
	write(t, n, "node.yaml", "groups: {shop: {source: '"+shop(t).URL+"', reconnect: {delay: 1h}, listeners: {a: {type: dbsync, params: {target: '"+brokenServer(t)+"'}}}}}")
	once := n.Start(t, "run", "-c", "node.yaml", "--once")
	once.WaitLog(t, "will retry")
	once.Signal(t, os.Interrupt)
	once.Exit(t).Expect(t, 1, "interrupted")
}

func TestTeardown(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	n.Command(t, "sync", source.URL, target.URL, "--once").Expect(t, 0)
	n.Command(t, "teardown", source.URL).Expect(t, 1, "[y/N]", "--yes")
	expectTouched(t, source, true)
	write(t, n, "answer", "y\n")
	redirected(n, "<answer").Command(t, "teardown", source.URL).Expect(t, 0)
	expectTouched(t, source, false)
	n.Command(t, "teardown", source.URL, "--yes").Expect(t, 0, "holds no streams")

	source.Exec(t, trade)
	n.Command(t, "sync", source.URL, target.URL, "--once", "--existing", "replace").Expect(t, 0)
	testnode.Equal(t, source, target, "orders", "visits")

	must(t, os.RemoveAll(n.DataDir()))
	listed := strings.Fields(n.Command(t, "teardown", source.URL).Expect(t, 0).Stdout)
	stream := listed[len(listed)-1]
	n.Command(t, "teardown", source.URL, "--yes").Expect(t, 1, "--stream")
	n.Command(t, "teardown", source.URL, "--yes", "--stream", "0123456789abcdef").Expect(t, 1, "holds nothing")
	expectTouched(t, source, true)
	n.Command(t, "teardown", source.URL, "--yes", "--stream", stream).Expect(t, 0)
	expectTouched(t, source, false)
	if _, err := os.Stat(n.DataDir()); err == nil {
		t.Error("teardown made a data directory")
	}
}

func TestCopyShowsABarOnlyOnATerminal(t *testing.T) {
	n := newNode(t)
	source, target := shop(t), empty(t)
	// A slow check on the target makes the copy last until it is stopped.
	target.Exec(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT CHECK (length(randomblob(1000000)) > 0))`)
	source.Exec(t, "WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) INSERT INTO orders SELECT i, 'x' FROM n")
	screen, terminal, err := pty.Open()
	must(t, err)
	defer screen.Close()
	defer terminal.Close()
	sync := redirected(n, "2>"+terminal.Name()).Start(t, "sync", source.URL, target.URL, "--http", "off")
	defer time.AfterFunc(time.Minute, func() { sync.Kill(); _ = terminal.Close() }).Stop()
	printed := ""
	expectShown := func(expression string) {
		t.Helper()
		for buffer := make([]byte, 4096); !regexp.MustCompile(expression).MatchString(printed); {
			size, err := screen.Read(buffer)
			if printed += string(buffer[:size]); err != nil {
				t.Fatalf("%s does not match what the terminal showed: %q", expression, printed)
			}
		}
	}
	expectShown(`copying: \d/2 tables, \d+ rows`)
	sync.Stop(t)
	// A log line erases the bar, and draws it again below.
	expectShown(`\r\x1b\[K[\d :-]+ INFO stopping.*\r\n.*copying: `)

	plain := n.Command(t, "sync", shop(t).URL, empty(t).URL, "--copy-only").Expect(t, 0, "INFO copied")
	if strings.ContainsAny(plain.Stderr, "\r\x1b") {
		t.Errorf("control characters in a log: %q", plain.Stderr)
	}
}
