package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// repeatUntil calls work at a pace that leaves the processor to others, until done is closed.
func repeatUntil(done <-chan struct{}, work func()) {
	for pace := time.Tick(10 * time.Millisecond); ; work() {
		select {
		case <-done:
			return
		case <-pace:
		}
	}
}

const paddedTable = "CREATE TABLE kv (id int PRIMARY KEY, v int, pad text);"

// fillPadded inserts rows that are long enough for a few thousand to make several chunks.
func (p *pair) fillPadded(rows int) {
	p.Source.Exec(p, fmt.Sprintf("INSERT INTO kv SELECT g, 0, '%s' FROM %s", strings.Repeat("x", 400), p.Source.Series(1, rows)))
}

func TestCommitsDuringTheCopyArriveExactlyOnce(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		rows := testdb.UsualOr(5000, 500_000)
		p.Source.Exec(p, paddedTable+"CREATE TABLE log (writer int, n int)")
		p.fillPadded(rows)
		done := make(chan struct{})
		var writers sync.WaitGroup
		stop := sync.OnceFunc(func() { close(done); writers.Wait() })
		defer stop()
		for writer := range 3 {
			writers.Go(func() {
				n := 0
				repeatUntil(done, func() {
					n++
					// The update moves a row from the end of the table, which is copied last, to its start.
					_, err := p.Source.DB.Exec(fmt.Sprintf("INSERT INTO log VALUES (%d, %d); UPDATE kv SET id = -id WHERE id = %d", writer, n, rows-3*n-writer))
					if err != nil {
						p.Errorf("a write to the source failed: %v", err)
					}
				})
			})
		}
		process := p.Follow()
		stop()
		process.Settle(p)
		p.Equal()
		p.expectNoConflicts(process)
	})
}

func TestInterruptedCopyEndsEqual(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, pg}, {ma, ma}, {li, pg}}, func(p *pair) {
		rows := testdb.UsualOr(12_000, 500_000)
		p.Source.Exec(p, paddedTable)
		p.fillPadded(rows)
		// The check stops the copy at a known row, after others have been committed.
		p.Target.Exec(p, fmt.Sprintf("%s ALTER TABLE kv ADD CONSTRAINT halt CHECK (id <> %d)", paddedTable, rows))
		process := p.Sync()
		process.WaitHolding(p, "halt")
		process.Kill()
		p.Target.Exec(p, "ALTER TABLE kv DROP CONSTRAINT halt")
		p.Source.Exec(p, fmt.Sprintf("DELETE FROM kv WHERE id = 1; UPDATE kv SET v = 1 WHERE id IN (2, %d)", rows-1))
		p.CatchUp()
	})
}

func TestCopyOutlastsTheSourcesTimeouts(t *testing.T) {
	t.Parallel()
	p := newPair(t, pg, pg)
	p.Source.Exec(t, paddedTable)
	p.fillPadded(testdb.UsualOr(12_000, 200_000))
	p.Source.Exec(t, prefixed("ALTER DATABASE @ SET idle_in_transaction_session_timeout = '200ms'", p.Source.Name))
	p.Target.Exec(t, paddedTable+slowTrigger("0.4"))
	p.CatchUp()
}

// slowTrigger makes every insert into a PostgreSQL target's kv take some seconds longer.
func slowTrigger(seconds string) string {
	return `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(` + seconds + `); RETURN NULL; END';
		CREATE TRIGGER slow AFTER INSERT ON kv EXECUTE FUNCTION slow(); ALTER TABLE kv ENABLE ALWAYS TRIGGER slow`
}

func TestCommitThatIsLoggedButNotYetVisibleIsNotMissed(t *testing.T) {
	t.Parallel()
	for engine, c := range map[testdb.Engine]struct {
		settings                       map[string]string
		delay, session, waiting, letGo string
	}{
		pg: {
			settings: map[string]string{"synchronous_standby_names": "absent", "synchronous_commit": "local"},
			delay:    "SELECT 1", session: "SET synchronous_commit = on;",
			waiting: "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
			letGo:   "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
		},
		my: {
			settings: map[string]string{"plugin-load-add": "semisync_source.so"},
			delay:    "SET GLOBAL rpl_semi_sync_source_timeout = 600000, rpl_semi_sync_source_enabled = ON",
			waiting:  "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'",
			letGo:    "SET GLOBAL rpl_semi_sync_source_enabled = OFF",
		},
		ma: {
			delay:   "SET GLOBAL rpl_semi_sync_master_timeout = 6000, GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_enabled = ON",
			waiting: "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'",
			letGo:   "SET GLOBAL rpl_semi_sync_master_enabled = OFF",
		},
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			p := pairOf(t, testdb.Start(t, engine, testdb.Options{Settings: c.settings}).NewDatabase(t), testdb.New(t, li))
			p.Source.Exec(t, kvRows+"CREATE TABLE late (v int)")
			if engine.IsPostgres() {
				p.Source.Exec(t, "ALTER TABLE late REPLICA IDENTITY FULL")
				p.Once("--tables", "kv").Expect(t, 0)
			}
			p.Source.Exec(t, c.delay)
			committed := make(chan error, 1)
			go func() {
				_, err := p.Source.DB.Exec(c.session + "INSERT INTO late VALUES (1)")
				committed <- err
			}()
			p.Source.Await(t, c.waiting, "1")
			process := p.Sync()
			// This gives the copy time to go wrong. Both waiting for the commit and finishing are right.
			process.Command(t, "wait", "--timeout", "2s")
			p.Source.Exec(t, c.letGo)
			testdb.Must(p, <-committed)
			process.Wait(t)
			p.Equal()
		})
	}
}
