package copy

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// stageNarrow begins a slow new copy of a table whose column is narrower on the target, and then queues a value that does not fit.
func (p *pair) stageNarrow() {
	p.Helper()
	p.Source.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 1)")
	p.Target.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v smallint)")
	p.runUntilEqual()
	p.Process.Stop(p)
	p.run("2B/s")
	p.resync("kv")
	p.awaitStage(1)
}

func TestMendingTheTargetLetsAStageGoOn(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.stageNarrow()
	p.Source.Exec(t, "UPDATE kv SET v = 99999")
	p.Process.WaitHolding(t, "99999")
	p.Target.Exec(t, "ALTER TABLE kv ALTER v TYPE int")
	p.Process.Wait(t)
	p.Equal()
}

func TestPassingBadValueDoesNotHoldTheStageOfAListenerThatParks(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.options = "on_error: dead_letter, "
	p.stageNarrow()
	p.Source.Exec(t, "UPDATE kv SET v = 99999")
	p.Source.Exec(t, "UPDATE kv SET v = 2")
	p.Process.Wait(t)
	p.Equal()
}

func TestResyncDiscardsWhatAnEarlierCopyHasLoaded(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.fillKV()
	p.runUntilEqual()
	p.proxy.StallAfter(firstChunk)
	p.resync("kv")
	p.killWhenStalled()
	p.run(crawl)
	p.Process.WaitLog(t, wentOn)
	p.Command("listener", "resync", "g/replica").Expect(t, 0)
	p.Target.Await(t, "SELECT count(*) FROM sqlsync_spans", "0")
	p.Process.Kill()
	p.runUntilEqual()
	p.expectLog(wentOn, false)
}

func TestOnceGivesUpOnNewRowsThatTheTableRefuses(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, pg)
	p.Source.Exec(t, "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 1)")
	p.Once().Expect(t, 0)
	p.Target.Exec(t, "ALTER TABLE kv ADD CONSTRAINT small CHECK (v < 5)")
	p.Source.Exec(t, "DROP TRIGGER "+p.Source.Value(t, "SELECT name FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%AFTER UPDATE%'")+"; UPDATE kv SET v = 9")
	log := p.Once().Expect(t, 1, "small").Stderr
	if tries := strings.Count(log, "will retry"); tries > 4 {
		t.Errorf("it tried %d times", tries)
	}
	p.Expect("SELECT v FROM kv", "1")
}

func TestNewCopyDoesNotUndoWritesThatTheTargetSendsBack(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.Source.Exec(t, "CREATE TABLE kv (id int PRIMARY KEY); INSERT INTO kv VALUES (1)")
	p.runUntilEqual()
	back := testnode.New(t)
	sendBack := func() { back.Once(t, p.Target.URL, p.Source.URL, "--no-copy").Expect(t, 0) }
	sendBack()
	p.Target.Exec(t, "INSERT INTO kv VALUES (2)")
	p.resync("kv")
	p.Process.WaitHolding(t, "streamed back")
	p.Process.Stop(t)
	sendBack()
	p.run("")
	p.Process.Wait(t)
	p.Equal()
	p.Expect("SELECT count(*) FROM kv", "2")
}
