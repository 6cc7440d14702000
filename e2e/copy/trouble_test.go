package copy

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// stageNarrow begins a slow new copy of a table whose column is narrower on the target, and then queues a value that does not fit.
func (p *pair) stageNarrow() {
	p.Helper()
	p.source.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 1)")
	p.target.Exec(p, "CREATE TABLE kv (id int PRIMARY KEY, v smallint)")
	p.converge()
	p.process.Stop(p)
	p.run("2B/s")
	p.resync("kv")
	p.awaitStage(1)
}

func TestMendingTheTargetLetsAStageGoOn(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, pg})
	p.stageNarrow()
	p.source.Exec(t, "UPDATE kv SET v = 99999")
	p.process.WaitHolding(t, "99999")
	p.target.Exec(t, "ALTER TABLE kv ALTER v TYPE int")
	p.process.Wait(t)
	testnode.Equal(t, p.source, p.target)
}

func TestPassingBadValueDoesNotHoldTheStageOfAListenerThatParks(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, pg})
	p.options = "on_error: dead_letter, "
	p.stageNarrow()
	p.source.Exec(t, "UPDATE kv SET v = 99999")
	p.source.Exec(t, "UPDATE kv SET v = 2")
	p.process.Wait(t)
	testnode.Equal(t, p.source, p.target)
}

func TestResyncDiscardsWhatAnEarlierCopyHasLoaded(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, pg})
	p.fillKV()
	p.converge()
	p.proxy.StallAfter(firstChunk)
	p.resync("kv")
	p.killWhenStalled()
	p.run(crawl)
	p.process.WaitLog(t, wentOn)
	p.node.Command(t, "listener", "resync", "g/replica", "--addr", p.process.Addr(t)).Expect(t, 0)
	p.target.Await(t, "SELECT count(*) FROM sqlsync_spans", "0")
	p.process.Kill()
	p.converge()
	p.expectLog(wentOn, false)
}

func TestOnceGivesUpOnNewRowsThatTheTableRefuses(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, pg})
	p.source.Exec(t, "CREATE TABLE kv (id int PRIMARY KEY, v int); INSERT INTO kv VALUES (1, 1)")
	p.node.Once(t, p.source.URL, p.to).Expect(t, 0)
	p.target.Exec(t, "ALTER TABLE kv ADD CONSTRAINT small CHECK (v < 5)")
	p.source.Exec(t, "DROP TRIGGER "+p.source.Value(t, "SELECT name FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%AFTER UPDATE%'")+"; UPDATE kv SET v = 9")
	log := p.node.Once(t, p.source.URL, p.to).Expect(t, 1, "small").Stderr
	if tries := strings.Count(log, "will retry"); tries > 4 {
		t.Errorf("it tried %d times", tries)
	}
	p.expect("SELECT v FROM kv", "1")
}

func TestNewCopyDoesNotUndoWritesThatTheTargetSendsBack(t *testing.T) {
	t.Parallel()
	p := newPair(t, direction{li, li})
	p.source.Exec(t, "CREATE TABLE kv (id int PRIMARY KEY); INSERT INTO kv VALUES (1)")
	p.converge()
	back := testnode.New(t)
	sendBack := func() { back.Once(t, p.target.URL, p.source.URL, "--no-copy").Expect(t, 0) }
	sendBack()
	p.target.Exec(t, "INSERT INTO kv VALUES (2)")
	p.resync("kv")
	p.process.WaitHolding(t, "streamed back")
	p.process.Stop(t)
	sendBack()
	p.run("")
	p.process.Wait(t)
	testnode.Equal(t, p.source, p.target)
	p.expect("SELECT count(*) FROM kv", "2")
}
