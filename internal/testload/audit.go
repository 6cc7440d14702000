package testload

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// totals is one statement, so that it sees one state of the database.
const totals = `SELECT a.n, a.total,
	(SELECT coalesce(sum(tbalance), 0) FROM pgbench_tellers),
	(SELECT coalesce(sum(bbalance), 0) FROM pgbench_branches),
	(SELECT coalesce(sum(delta), 0) FROM pgbench_history)
	FROM (SELECT count(*) AS n, coalesce(sum(abalance), 0) AS total FROM pgbench_accounts) a`

// Audit is a reader that checks a replica's totals again and again. It ends with the test.
type Audit struct {
	background *repeater
	reads      atomic.Int64
}

// Audit begins to read a replica whose copy is over, and fails the test at the first read in which
// accounts are missing or the totals disagree. A read that the replica does not answer is not counted.
func (b *Bank) Audit(t testing.TB, replica *testdb.Database) *Audit {
	a := &Audit{background: newRepeater(t)}
	a.background.repeat(func(context.Context) (time.Duration, error) {
		began := time.Now()
		var count, accounts, tellers, branches, history int
		err := replica.DB.QueryRow(totals).Scan(&count, &accounts, &tellers, &branches, &history)
		if err == nil {
			a.reads.Add(1)
			if count != b.accounts || accounts != tellers || accounts != branches || accounts != history {
				t.Errorf("the replica has %d of %d accounts, and the totals of accounts, tellers, branches and history are %d, %d, %d and %d",
					count, b.accounts, accounts, tellers, branches, history)
				a.background.cancel()
			}
		}
		// Resting in proportion leaves most of a small machine to what is being tested.
		return min(10*time.Millisecond+8*time.Since(began), time.Second), err
	})
	return a
}

// Advance waits until another read has been answered.
func (a *Audit) Advance(t testing.TB) {
	t.Helper()
	a.background.awaitGrowth(t, "another read of the replica", func() (int64, error) {
		if a.background.ctx.Err() != nil {
			t.Fatal("the audit has ended")
		}
		return a.reads.Load(), nil
	})
}

// Stop ends the audit, and returns how many reads were answered.
func (a *Audit) Stop() int64 {
	a.background.stop()
	return a.reads.Load()
}
