package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestBatchWithMoreValuesThanAStatementHasParameters(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, my}, {ma, ma}, {pg, li}}, func(p *pair) {
		columns := "id int PRIMARY KEY"
		for i := 1; i < 100; i++ {
			columns += fmt.Sprintf(", c%d int DEFAULT 1", i)
		}
		p.Source.Exec(p, "CREATE TABLE wd ("+columns+"); INSERT INTO wd (id) SELECT g FROM "+p.Source.Series(1, 700))
		p.Follow()
		p.Change("INSERT INTO wd (id) SELECT g FROM " + p.Source.Series(701, 1400) + "; UPDATE wd SET c1 = 2 WHERE id <= 700")
		p.Expect("SELECT c1, count(*) FROM wd GROUP BY c1 ORDER BY c1", "1,700 2,700")
	})
}

var anonymousMemory = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// boundMemory fails the test if the process ever takes more than the promised memory. It measures
// nothing under the race detector, which multiplies memory, or where there is no /proc.
func (p *pair) boundMemory(process *testnode.Process) {
	if testnode.Race() || runtime.GOOS != "linux" {
		return
	}
	const limit = 150 << 10
	var peak int
	var watching sync.WaitGroup
	watching.Go(func() {
		repeatUntil(p.Context().Done(), func() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID())) // it may have ended
			if match := anonymousMemory.FindSubmatch(status); match != nil {
				used, _ := strconv.Atoi(string(match[1]))
				peak = max(peak, used)
			}
		})
	})
	p.Cleanup(func() {
		if watching.Wait(); peak > limit {
			p.Errorf("the process took %d MiB, and may take %d", peak>>10, limit>>10)
		}
	})
}

func TestHugeTransactionArrivesWhole(t *testing.T) {
	inDirections(t, everySource, func(p *pair) {
		rows := testdb.UsualOr(30_000, 5_000_000)
		p.Source.Exec(p, kv)
		if p.Source.Engine.IsPostgres() {
			p.Source.Exec(p, prefixed("ALTER DATABASE @ SET wal_sender_timeout = '5s'; ALTER DATABASE @ SET logical_decoding_work_mem = '64kB'", p.Source.Name))
			p.Target.Exec(p, kv+slowTrigger("0.2"))
		}
		process := p.Follow()
		p.boundMemory(process)
		p.Source.Exec(p, fmt.Sprintf(`BEGIN; INSERT INTO kv SELECT g, g FROM %s;
			SAVEPOINT s; INSERT INTO kv SELECT -g, 0 FROM %s; ROLLBACK TO s; COMMIT`, p.Source.Series(1, rows), p.Source.Series(1, 5000)))
		done := make(chan struct{})
		var reader sync.WaitGroup
		defer reader.Wait()
		defer close(done)
		reader.Go(func() {
			repeatUntil(done, func() {
				seen, err := p.Target.Query(fmt.Sprintf("SELECT id FROM kv WHERE id IN (1, %d)", rows))
				if err != nil || len(seen) == 1 {
					p.Errorf("a reader of the target saw %v of the transaction's first and last row, %v", seen, err)
				}
			})
		})
		process.Settle(p)
		p.Expect("SELECT count(*), min(id), max(id) FROM kv WHERE v = id", fmt.Sprintf("%d,1,%[1]d", rows))
		p.Expect("SELECT count(*) FROM kv", strconv.Itoa(rows))
	})
}

func TestBacklogQueuedWhileTheTargetIsDownSurvivesARestart(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, pg}, {ma, ma}, {li, ma}}, func(p *pair) {
		transactions := testdb.UsualOr(100, 50_000)
		proxy := testdb.NewProxy(p, p.Target.Server.Addr)
		p.To = p.Target.URLVia(proxy)
		p.Source.Exec(p, paddedTable+"INSERT INTO kv VALUES (0, 0, '"+strings.Repeat("0123456789", 6400)+"')")
		process := p.Follow()
		p.boundMemory(process)
		proxy.Cut()
		for i := 1; i <= transactions; i++ {
			_, err := p.Source.DB.Exec(fmt.Sprintf("INSERT INTO kv SELECT %d, 0, pad FROM kv WHERE id = 0", i))
			testdb.Must(p, err)
		}
		process.WaitStatus(p, "the backlog to be queued", func(s testnode.Status) bool { return s.Listener().QueuedEvents >= transactions })
		process.Kill()

		process = p.Sync()
		p.boundMemory(process)
		process.WaitHolding(p)
		proxy.Restore()
		process.Wait(p)
		p.Equal()
	})
}
