package verify

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// patient is a timeout that an overloaded machine does not reach.
const patient = "--timeout=5m"

// churn commits the statements in turn, again and again, until stop is called.
func (p *pair) churn(statements ...string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() {
		err := p.Source.Session(func(conn *sql.Conn) error {
			for i := 0; ctx.Err() == nil; i++ {
				if _, err := conn.ExecContext(context.Background(), statements[i%len(statements)]); err != nil {
					return err
				}
				time.Sleep(2 * time.Millisecond)
			}
			return nil
		})
		if err != nil {
			p.Errorf("a write to the source failed: %v", err)
		}
	})
	stop = func() { cancel(); writing.Wait() }
	p.Cleanup(stop)
	return stop
}

func TestUnderWritesFindsOnlyRealDifferencesAndMendsThem(t *testing.T) {
	inTurn(t, func(p *pair) {
		p.Source.Exec(p.T, `
			CREATE TABLE hot (id integer PRIMARY KEY, n integer); INSERT INTO hot VALUES (1, 0), (2, 0), (3, 0);
			CREATE TABLE bag (name varchar(9), n integer); INSERT INTO bag VALUES ('counter', 0), ('switch', 0), ('cold', 0), ('lost', 0)`)
		stream := p.Follow()
		stop := p.churn("UPDATE hot SET n = n + 1 WHERE id = 1", "INSERT INTO hot VALUES (4, 0)", "UPDATE bag SET n = n + 1 WHERE name = 'counter'",
			"DELETE FROM hot WHERE id = 4", "UPDATE bag SET n = 1 - n WHERE name = 'switch'", "INSERT INTO bag SELECT 'history', n FROM hot WHERE id = 1")
		p.verify(0, patient).expect("hot", "equal").expect("bag", "equal")

		p.Target.Exec(p.T, "UPDATE hot SET n = 5 WHERE id = 2")
		p.Target.Exec(p.T, "UPDATE hot SET id = 9 WHERE id = 3")
		p.Target.Exec(p.T, "UPDATE bag SET name = 'cold' WHERE name = 'lost'")
		f := p.verify(0, patient, "--repair")
		f.expect("hot", "repaired", `changed {"id":2} n`, `missing {"id":3}`, `extra {"id":9}`)
		f.expect("bag", "repaired", `missing {"name":"lost","n":0}`, `extra {"name":"cold","n":0}`)
		stop()
		stream.Settle(p.T)
		testnode.Equal(p.T, p.Source, p.Target)
		if l := stream.Status(p.T).Listener(); l.Conflicts > 0 || len(f.tables["bag"].Notes) > 0 {
			p.Fatalf("the repair got in the stream's way: %+v, %q", l, f.tables["bag"].Notes)
		}
	}, direction{testdb.Postgres, testdb.MariaDB}, direction{testdb.SQLite, testdb.SQLite})
}

func TestARepairBesideTransfersKeepsTheBooksBalanced(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.Postgres)
	bank := testload.NewBank(t, p.Source, 1500)
	stream := p.Follow()
	audit, load := bank.Audit(t, p.Target), bank.Start(t, 50)
	load.Advance(t)
	p.Target.Exec(t, "UPDATE sqlsync_checkpoints SET applied = applied; UPDATE pgbench_accounts SET filler = 'spoiled'")
	if f := p.verify(0, patient, "--repair"); f.tables["pgbench_accounts"].State != "repaired" || f.tables["pgbench_branches"].State != "equal" {
		t.Fatalf("got %+v", f.tables)
	}
	audit.Advance(t)
	load.Stop(t)
	stream.Settle(t)
	audit.Stop()
	testnode.Equal(t, p.Source, p.Target)
}

// PostgreSQL leaves a large value out of an update that keeps it, so the stream never mends it.
func TestFindsAWrongColumnInARowThatNeverRests(t *testing.T) {
	p := newPair(t, testdb.Postgres, testdb.SQLite)
	p.Source.Exec(t, `CREATE TABLE docs (id int PRIMARY KEY, views int, body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
		INSERT INTO docs VALUES (1, 0, repeat('x', 9000))`)
	stream := p.Follow()
	p.Target.Exec(t, "UPDATE docs SET body = 'spoiled'")
	stop := p.churn("UPDATE docs SET views = views + 1")
	p.verify(0, patient, "--repair").expect("docs", "repaired", `changed {"id":1} body`)
	stop()
	stream.Settle(t)
	testnode.Equal(t, p.Source, p.Target)
}

const ledgerAndBag = `
	CREATE TABLE seats (id integer PRIMARY KEY, seat integer UNIQUE); INSERT INTO seats VALUES (1, 1), (2, 2);
	CREATE TABLE plain (id integer PRIMARY KEY, n integer); INSERT INTO plain VALUES (1, 1);
	CREATE TABLE bag (n integer); INSERT INTO bag VALUES (1)`

func (p *pair) makeBacklog() {
	for _, statement := range []string{
		"UPDATE seats SET seat = 3 WHERE id = 1", "UPDATE seats SET seat = 4 WHERE id = 1", "UPDATE seats SET seat = 3 WHERE id = 2",
		"UPDATE plain SET n = 2", "INSERT INTO plain VALUES (2, 2)", "INSERT INTO bag VALUES (1), (2)",
	} {
		p.Source.Exec(p.T, statement)
	}
}

func TestALaggingStreamIsWaitedForAndNeverCalledEqualOrDifferent(t *testing.T) {
	inTurn(t, func(p *pair) {
		p.Source.Exec(p.T, ledgerAndBag)
		stream := p.Follow()
		// A SQLite source is locked now and then, and would stay so by a frozen node.
		release := func() { stream.Signal(p.T, syscall.SIGCONT) }
		if p.Source.Engine == testdb.SQLite {
			release = p.lockCheckpoint()
		} else {
			stream.Signal(p.T, syscall.SIGSTOP)
		}
		p.makeBacklog()
		for name, r := range p.verify(1, "--timeout", "1s", "--repair").tables {
			if r.State != "unsettled" || r.Missing+r.Extra+r.Changed+r.Repaired > 0 {
				p.Errorf("table %s: %+v", name, r)
			}
			testnode.Mentions(p.T, fmt.Sprint(r.Notes, r.Error), "did not catch up")
		}
		waiting := p.Node.Start(p.T, "verify", p.Source.URL, p.Target.URL, patient)
		waiting.WaitLog(p.T, "comparing")
		release()
		waiting.Exit(p.T).Expect(p.T, 0)
		testnode.Equal(p.T, p.Source, p.Target)
	}, direction{testdb.MariaDB, testdb.Postgres}, direction{testdb.SQLite, testdb.SQLite})
}

// lockCheckpoint keeps the stream from writing.
func (p *pair) lockCheckpoint() (release func()) {
	tx, err := p.Target.DB.Begin()
	if err == nil {
		_, err = tx.Exec("UPDATE sqlsync_checkpoints SET applied = applied")
	}
	testdb.Must(p, err)
	release = func() { _ = tx.Rollback() } // fails only the second time
	p.Cleanup(release)
	return release
}

func TestARepairLeavesRowsToAStoppedStreamsBacklog(t *testing.T) {
	inTurn(t, func(p *pair) {
		p.Source.Exec(p.T, ledgerAndBag)
		p.Once().Expect(p, 0)
		p.makeBacklog()
		f := p.verify(1, "--repair").expect("bag", "differs", `missing {"n":1}`, `missing {"n":2}`)
		for name, r := range f.tables {
			testnode.Mentions(p.T, fmt.Sprint(r.Notes), "start the stream")
			if r.Repaired > 0 {
				p.Errorf("table %s: %+v", name, r)
			}
		}
		p.Target.Await(p.T, "SELECT sum(n) FROM plain", "1")
		p.Once().Expect(p, 0)

		// Another database's changes are no backlog.
		testdb.New(p.T, p.Source.Engine).Exec(p.T, "CREATE TABLE bag (n integer); INSERT INTO bag VALUES (1)")
		p.Target.Exec(p.T, "DELETE FROM bag WHERE n = 2")
		p.verify(0, "--repair").expect("bag", "repaired", `missing {"n":2}`)
		testnode.Equal(p.T, p.Source, p.Target)
	}, direction{testdb.Postgres, testdb.SQLite}, direction{testdb.MariaDB, testdb.SQLite}, direction{testdb.SQLite, testdb.Postgres})
}

func TestATableThatIsCopiedAgainMeanwhileIsNotCalledDifferent(t *testing.T) {
	p := newPair(t, testdb.SQLite, testdb.Postgres)
	p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 1)")
	p.Once().Expect(p, 0)
	p.Target.Exec(t, "UPDATE t SET n = 0")
	tx, err := p.Target.DB.Begin()
	if err == nil {
		_, err = tx.Exec("LOCK t; UPDATE sqlsync_tables SET record = jsonb_set(record::jsonb, '{phase}', '\"loading\"')")
	}
	testdb.Must(t, err)
	verifying := p.Node.Start(t, "verify", p.Source.URL, p.Target.URL)
	p.Target.Await(t, "SELECT count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted", "true")
	testdb.Must(t, tx.Commit())
	verifying.Exit(t).Expect(t, 1, "unsettled")
}
