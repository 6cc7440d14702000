package deadletters_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestParkShowReplayAndDiscard(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	n := &node{t: t, home: testnode.New(t)}
	n.Process = n.home.Run(t, s.groups())
	n.Wait(t)
	n.letters("list").Expect(t, 0, "has no dead letters")

	rows := testdb.UsualOr(1200, 300_000) // more than a block
	s.Source.Exec(t, `INSERT INTO orders VALUES (2, 2, 'good', 'hidden card'), (3, -3, E'\x1b[2J\u009b\u202e', 'hidden card'), (4, 4, 'deleted later', NULL)`)
	s.Source.Exec(t, "INSERT INTO orders VALUES (5, 5, 'between', NULL)")
	s.Source.Exec(t, fmt.Sprintf("INSERT INTO orders SELECT 100 + i, %d - i, repeat('x', 1000) FROM generate_series(1, %d) i", rows-1, rows))
	s.Source.Exec(t, "INSERT INTO orders VALUES (6, -6, 'unwanted', NULL)")
	n.Wait(t)
	parked := n.awaitLetters(3)
	if ids := s.Target.Value(t, "SELECT string_agg(id::text, ',' ORDER BY id) FROM orders"); ids != "1,5" || n.Status(t).Listener().DeadLetters != 3 {
		t.Fatalf("the target has %s, and the status is %+v", ids, n.Status(t))
	}
	if parked[0].EventCount != 3 || parked[1].EventCount != rows || !strings.Contains(parked[0].Cause, "positive") || parked[0].ParkedAt.IsZero() {
		t.Fatalf("%+v", parked)
	}

	n.Kill()
	n.Process = n.home.Run(t, s.groups())
	if again := n.awaitLetters(3); !slices.Equal(again, parked) {
		t.Fatalf("after a kill: %+v", again)
	}
	printed := n.letters("list").Expect(t, 0, parked[1].ID).Stdout +
		n.letters("list", "--json").Expect(t, 0, `{"dead_letters":[{"id":"`+parked[0].ID).Stdout +
		n.letters("show", parked[0].ID).Expect(t, 0, "positive", `"amount":-3`, `"transaction":{"id":"`+parked[0].ID).Stdout +
		n.letters("show", "--all", "--json").Expect(t, 0, `"more":true`, "unwanted").Stdout +
		n.letters("replay", "--all").Expect(t, 1, parked[2].ID+" stays parked", "positive", "refused 3 again").Stdout
	if strings.ContainsAny(printed, "\x1b\u009b\u202e") || strings.Contains(printed, "hidden card") {
		t.Errorf("a control character or an excluded column is in %.2000q", printed)
	}
	n.letters("show", parked[1].ID, "--skip", fmt.Sprint(rows-2), "--limit", "1").Expect(t, 0, `"amount":0`, fmt.Sprint("--skip ", rows-1))
	n.letters("discard").Expect(t, 2, "either an ID or --all")
	n.letters("discard", "17").Expect(t, 1, "no dead letter with that id")

	// Newer changes, some of them parked in their turn, come before the replay.
	s.Source.Exec(t, "UPDATE orders SET note = 'newer' WHERE id IN (2, 101)")
	s.Source.Exec(t, "DELETE FROM orders WHERE id IN (4, 6)")
	s.Source.Exec(t, "UPDATE orders SET amount = -1 WHERE id = 1")
	n.awaitLetters(4)
	s.Source.Exec(t, "UPDATE orders SET amount = 11 WHERE id = 1")
	n.Wait(t)
	n.letters("discard", parked[2].ID).Expect(t, 0, "discarded "+parked[2].ID)
	s.Mend()
	n.letters("replay", "--all").Expect(t, 0, "replayed "+parked[0].ID, "replayed "+parked[1].ID)
	n.awaitLetters(0)
	n.Wait(t)
	s.equal()
	n.Stop(t)
}

// holding returns a file that has the text. It reads only the start of each, since an open
// database's files are huge and empty beyond that.
func holding(t *testing.T, dir, text string) (found string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		data, err := io.ReadAll(io.LimitReader(f, 1<<20))
		if bytes.Contains(data, []byte(text)) {
			found = path
		}
		return err
	})
	testdb.Must(t, err)
	return found
}

func TestEncryptedQueueHoldsNoPlaintext(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	n := &node{t: t, home: testnode.New(t)}
	park := func(id int) {
		n.Wait(t)
		s.Source.Exec(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, -1, 'confidential', NULL)", id))
		n.awaitLetters(id - 1)
		n.Kill()
	}
	run := func(keys ...string) *testnode.Process {
		n.home.Env = []string{"SQLSYNC_KEY=" + strings.Join(keys, ",")}
		return n.home.Run(t, "  encrypt_queue: true\n"+s.groups())
	}
	n.Process = n.home.Run(t, s.groups())
	if park(2); holding(t, n.home.DataDir(), "confidential") == "" {
		t.Fatal("the search does not find a row in a queue that is not encrypted")
	}

	first, second := testnode.NewKey(t), testnode.NewKey(t)
	n.Process = run(first)
	park(3)
	for _, text := range []string{"confidential", "orders", "positive"} {
		if path := holding(t, n.home.DataDir(), text); path != "" {
			t.Errorf("%q is in %s", text, path)
		}
	}

	run(second).Exit(t).Expect(t, 1, "wrong key", "nothing is lost")
	n.home.Env = nil
	n.home.Run(t, s.groups()).Exit(t).Expect(t, 1, "no key", "SQLSYNC_KEY")
	n.Process = run(second, first)
	n.Wait(t)
	n.Stop(t)
	n.Process = run(second)
	n.Wait(t)
	s.Mend()
	n.letters("replay", "--all").Expect(t, 0)
	s.equal()
}
