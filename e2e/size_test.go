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
		p.source.Exec(p, "CREATE TABLE wd ("+columns+"); INSERT INTO wd (id) SELECT g FROM "+series(p.source, 1, 700))
		p.apply(p.follow(), "INSERT INTO wd (id) SELECT g FROM "+series(p.source, 701, 1400)+"; UPDATE wd SET c1 = 2 WHERE id <= 700")
		p.expect("SELECT c1, count(*) FROM wd GROUP BY c1 ORDER BY c1", "1,700 2,700")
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
		rows := size(30_000, 5_000_000)
		p.source.Exec(p, kv)
		if p.source.Engine.IsPostgres() {
			p.source.Exec(p, prefixed("ALTER DATABASE @ SET wal_sender_timeout = '5s'; ALTER DATABASE @ SET logical_decoding_work_mem = '64kB'", p.source.Name))
			p.target.Exec(p, kv+slowTrigger("0.2"))
		}
		process := p.follow()
		p.boundMemory(process)
		p.source.Exec(p, fmt.Sprintf(`BEGIN; INSERT INTO kv SELECT g, g FROM %s;
			SAVEPOINT s; INSERT INTO kv SELECT -g, 0 FROM %s; ROLLBACK TO s; COMMIT`, series(p.source, 1, rows), series(p.source, 1, 5000)))
		done := make(chan struct{})
		var reader sync.WaitGroup
		defer reader.Wait()
		defer close(done)
		reader.Go(func() {
			repeatUntil(done, func() {
				seen, err := p.target.Query(fmt.Sprintf("SELECT id FROM kv WHERE id IN (1, %d)", rows))
				if err != nil || len(seen) == 1 {
					p.Errorf("a reader of the target saw %v of the transaction's first and last row, %v", seen, err)
				}
			})
		})
		process.Settle(p)
		p.expect("SELECT count(*), min(id), max(id) FROM kv WHERE v = id", fmt.Sprintf("%d,1,%[1]d", rows))
		p.expect("SELECT count(*) FROM kv", strconv.Itoa(rows))
	})
}

func TestBacklogQueuedWhileTheTargetIsDownSurvivesARestart(t *testing.T) {
	inDirections(t, []direction{{pg, pg}, {my, pg}, {ma, ma}, {li, ma}}, func(p *pair) {
		transactions := size(100, 50_000)
		proxy := testdb.NewProxy(p, p.target.Server.Addr)
		p.to = p.target.URLVia(proxy)
		p.source.Exec(p, paddedTable+"INSERT INTO kv VALUES (0, 0, '"+strings.Repeat("0123456789", 6400)+"')")
		process := p.follow()
		p.boundMemory(process)
		proxy.Cut()
		for i := 1; i <= transactions; i++ {
			_, err := p.source.DB.Exec(fmt.Sprintf("INSERT INTO kv SELECT %d, 0, pad FROM kv WHERE id = 0", i))
			p.must(err)
		}
		process.WaitStatus(p, "the backlog to be queued", func(s testnode.Status) bool { return s.Listener().QueuedEvents >= transactions })
		process.Kill()

		process = p.sync()
		p.boundMemory(process)
		process.WaitHolding(p)
		proxy.Restore()
		process.Wait(p)
		p.equal()
	})
}
