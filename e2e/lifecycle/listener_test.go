package lifecycle_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestAListenerThatIsTakenOutKeepsItsEventsUntilItIsRemoved(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	stays, goes := s.jsonl("stays", "tables: [a]"), s.jsonl("goes", "tables: [b]")
	s.run(stays, goes)
	s.expect("goes", "r:b1")
	s.command("listener remove shop/goes").Expect(t, 1, "is in the configuration")

	s.reload(stays).Expect(t, 0, "sqlsync listener remove shop/goes")
	s.insert("b", 2)
	s.process.Stop(t)
	s.run(stays)
	s.insert("b", 3)
	s.process.WaitListener(s, "goes", "to have two events queued", stoppedWith(2))
	s.command("listener start shop/goes").Expect(t, 1, "not in the configuration")
	s.reload(stays, goes).Expect(t, 0)
	s.expect("goes", "r:b1 c:b2 c:b3")

	s.reload(stays).Expect(t, 0)
	s.insert("b", 4)
	s.command("listener remove shop/goes").Expect(t, 0)
	if listeners := s.process.Status(t).Groups[0].Listeners; len(listeners) != 1 {
		t.Fatalf("the listeners are %+v", listeners)
	}
	s.reload(stays, goes).Expect(t, 0)
	s.expect("goes", "r:b1 c:b2 c:b3 r:b1 r:b2 r:b3 r:b4")
}

func TestManualStartWaitsForTheOperatorOnce(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	manual := s.jsonl("manual", "tables: [a], manual_start: true, snapshot: never")
	s.run(manual)
	s.expect("manual", "")
	s.insert("a", 2)
	s.process.WaitListener(s, "manual", "to have an event queued", stoppedWith(1))
	s.command("listener start shop/manual").Expect(t, 0)
	s.expect("manual", "c:a2")

	s.process.Stop(t)
	s.run(manual)
	s.insert("a", 3)
	s.expect("manual", "c:a2 c:a3")
}

func TestResyncAndRewind(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	target := testdb.New(t, testdb.SQLite)
	s.settings = "    retention: 1h\n"
	s.run(s.jsonl("log", "tables: [a]"), dbsync("replica", target, ""))
	s.process.Wait(t)
	s.insert("a", 2)
	s.expect("log", "r:a1 c:a2")
	between := time.Now().Add(2 * time.Millisecond)
	time.Sleep(5 * time.Millisecond) // SQLite's commit times have milliseconds
	s.insert("a", 3)
	s.process.Wait(t) // or SQLite shows both as one transaction
	s.insert("a", 4)
	have := "r:a1 c:a2 c:a3 c:a4"
	s.expect("log", have)

	first := s.lines("log")
	for to, again := range map[string]string{first[3].ID: " c:a4", between.Format(time.RFC3339Nano): " c:a3 c:a4", "start": " c:a2 c:a3 c:a4"} {
		s.command("listener rewind shop/log --to "+to).Expect(t, 0)
		have += again
		s.expect("log", have)
	}
	for _, l := range s.lines("log")[len(first):] {
		if !l.Duplicate || !slices.ContainsFunc(first, func(original line) bool { return original.ID == l.ID }) {
			t.Errorf("a repeat has another id, or no flag: %+v", l)
		}
	}
	s.command("listener rewind shop/log --to yesterday").Expect(t, 2, "a time with its zone")
	s.command("listener rewind shop/log --to "+first[0].ID).Expect(t, 2, "copied row")
	s.command("listener rewind shop/replica --to start").Expect(t, 1, "sqlsync listener resync shop/replica")
	s.command("listener resync shop/log --tables b").Expect(t, 1, `no table that matches "b"`)
	s.command("listener resync shop/log").Expect(t, 0)
	s.expect("log", have+" r:a1 r:a2 r:a3 r:a4")

	target.Exec(t, "DELETE FROM a WHERE id = 2; DELETE FROM b")
	s.command("listener resync shop/replica --tables a").Expect(t, 0)
	s.process.Wait(t)
	testnode.Equal(t, s.source, target, "a")
	if testnode.Diff(s.source, target, "b") == nil {
		t.Error("a table that was not named was copied")
	}
	s.command("listener resync shop/replica").Expect(t, 0)
	s.process.Wait(t)
	testnode.Equal(t, s.source, target, "a", "b")
}

func TestAWrongKeyHoldsItsListenerUntilAReload(t *testing.T) {
	s := newSite(t, testdb.SQLite)
	right, keyFile := crypto.GenerateKey(), s.put("key", crypto.GenerateKey().Reveal())
	secret := fmt.Sprintf("secret: {type: jsonl, tables: [a], params: {path: %q}}", crypto.NewKeyring(right).Encrypt(s.put("secret", "")))
	s.process = s.home.Run(t, s.config(secret), "--key-file", keyFile)
	s.process.WaitHolding(t, "key")

	s.put("key", right.Reveal())
	s.command("reload").Expect(t, 0)
	s.expect("secret", "r:a1")
}
