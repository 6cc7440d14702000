package builtins_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const tailIsReady = "waiting for changes"

func TestTailPrintsChangesAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	leftovers := map[testdb.Engine]string{
		testdb.SQLite: "SELECT count(*) FROM sqlite_master WHERE name LIKE 'sqlsync%'",
		testdb.Postgres: `SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()) + (SELECT count(*) FROM pg_publication) +
			(SELECT count(*) FROM pg_class WHERE relreplident = 'f')`,
	}
	for engine, query := range leftovers {
		t.Run(string(engine), func(t *testing.T) {
			db, node, temporary := testdb.New(t, engine), testnode.New(t), t.TempDir()
			node.Env = []string{"TMPDIR=" + temporary}
			db.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, pad text); CREATE TABLE keyless (id int); INSERT INTO items VALUES (1, 'old')")
			clean := func() error {
				files, err := os.ReadDir(temporary)
				if left := db.Value(t, query); left != "0" || len(files) > 0 {
					return fmt.Errorf("%s objects are left on the source, and these files: %v", left, files)
				}
				return err
			}
			requireClean := func() {
				t.Helper()
				testdb.Must(t, clean())
			}

			p := node.Start(t, "tail", db.URL, "--count", "3")
			p.WaitLog(t, tailIsReady)
			db.Exec(t, "INSERT INTO items VALUES (2, 'a\x1bb'); UPDATE items SET id = 3 WHERE id = 1; DELETE FROM items")
			table := regexp.MustCompile(`^COMMITTED .*\n\S+ +insert +items +id=2  pad="a\\u001bb"\n\S+ +update +items +id=1 → 3  pad="old"\n\S+ +delete +items +id=\d.*\n$`)
			if out := p.Exit(t).Expect(t, 0).Stdout; !table.MatchString(out) {
				t.Errorf("tail printed:\n%s", out)
			}
			requireClean()

			p = node.Start(t, "tail", db.URL)
			p.WaitLog(t, tailIsReady)
			if signal.Ignored(syscall.SIGHUP) { // the tests run under nohup, and so does tail
				p.Signal(t, syscall.SIGTERM)
			} else {
				p.Signal(t, syscall.SIGHUP)
			}
			p.Exit(t).Expect(t, 0)
			requireClean()

			p = node.Start(t, "tail", db.URL)
			p.WaitLog(t, tailIsReady)
			p.Kill()
			testdb.Eventually(t, "a killed tail to be cleaned up", clean)

			node.Command(t, "tail", db.URL, "--tables", "itms").Expect(t, 2, "items")
			requireClean()

			node.Launcher = []string{"bash", "-c", `exec "$@" > >(read -r line; printf "%s\n" "$line")`, "bash"}
			p = node.Start(t, "tail", db.URL, "--json", "--tables", "items")
			p.WaitLog(t, tailIsReady)
			id := 10
			testdb.Eventually(t, "tail to end with its reader", func() error {
				if id++; !p.Exited() {
					db.Exec(t, fmt.Sprintf("INSERT INTO keyless VALUES (0); INSERT INTO items VALUES (%d, '')", id))
					return errors.New("it runs")
				}
				return nil
			})
			requireIDs(t, []envelope{parse[envelope](t, []byte(p.Exit(t).Expect(t, 0).Stdout))}, 11, 11)
			requireClean()
		})
	}
}

func TestTailFollowsAGroup(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.attach("jsonl", newFileSink(t))
	s.config += "    retention: 1h\n    subscribers: {tables: [items]}\n"
	s.start()
	s.process.Wait(t)
	s.commit(5, "a")
	tail := func(flags ...string) testnode.Result {
		return s.node.Command(t, append([]string{"tail", "--addr", s.process.Addr(t)}, flags...)...)
	}
	first := parse[envelope](t, []byte(tail("--group", "shop", "--from", "start", "--json", "-n", "1").Expect(t, 0).Stdout))
	requireIDs(t, []envelope{first}, 1, 1)
	tail("--group", "shop", "--from", first.ID, "-n", "1").Expect(t, 0, "insert", `id=2  pad="a"`)
	tail("--group", "shop", "--from", "start", "--tables", "items", "--where", "id > 3", "-n", "1").Expect(t, 0, "id=4")
	tail("--group", "shop", "--from", "nonsense").Expect(t, 2, "--from")
	tail("--group", "other").Expect(t, 1, "other")
	tail().Expect(t, 2, "--group")
}
