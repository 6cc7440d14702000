package e2e

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// onOwnServer returns a pair whose source has a server that no other test uses, and holds kv.
func onOwnServer(t *testing.T, engine testdb.Engine, settings map[string]string) *pair {
	return kvPair(t, testdb.Start(t, engine, testdb.Options{Settings: settings}))
}

func kvPair(t *testing.T, server *testdb.Server) *pair {
	p := pairOf(t, server.NewDatabase(t), testdb.New(t, li))
	p.Source.Exec(t, kvRows)
	return p
}

// expectGapNotJumped checks a source that has lost the log of row 3 and has that of row 4: the
// next run must end equal, or stop and give a remedy that works.
func (p *pair) expectGapNotJumped(cause string) {
	p.Helper()
	result := p.Once()
	if result.Code == 0 {
		p.Equal()
		return
	}
	result.Expect(p, 1, cause, "sqlsync teardown")
	p.Expect("SELECT id FROM kv WHERE id > 2", "")
	p.startOver()
}

// startOver follows the remedy for a stream that cannot go on.
func (p *pair) startOver() {
	p.Helper()
	p.Node.Command(p, "teardown", p.From, "--yes").Expect(p, 0)
	p.CatchUp("--existing", "replace")
}

func TestTransactionThatBeganBeforeTheResumePointArrives(t *testing.T) {
	t.Parallel()
	p := onOwnServer(t, pg, nil)
	process := p.Follow()
	early, err := p.Source.DB.Begin()
	testdb.Must(p, err)
	_, err = early.Exec("INSERT INTO kv VALUES (3, 0)")
	testdb.Must(p, err)
	p.Change("INSERT INTO kv VALUES (4, 0)")
	process.Kill()
	process = p.Follow()
	testdb.Must(p, early.Commit())
	// COPY logs many rows under one position.
	p.Source.Client(t, "COPY kv (id) FROM STDIN;\n"+strings.ReplaceAll(p.Source.Text(t, "SELECT generate_series(10, 5009)"), " ", "\n")+"\n\\.\n")
	process.Kill()
	p.CatchUp()
	p.Expect("SELECT count(*) FROM kv", "5004")
}

func TestIdleStreamDoesNotPinTheLog(t *testing.T) {
	t.Parallel()
	p := onOwnServer(t, pg, nil)
	p.Follow("--tables", "kv")
	for _, busy := range []*testdb.Database{p.Source.Server.NewDatabase(t), p.Source} {
		busy.Exec(t, "CREATE TABLE noise AS SELECT g FROM "+busy.Series(1, testdb.UsualOr(10_000, 1_000_000)))
		end := busy.Value(t, "SELECT pg_current_wal_flush_lsn()")
		p.Source.Await(t, "SELECT confirmed_flush_lsn >= '"+end+"' FROM pg_replication_slots", "true")
		// The restart position moves only at a record that the server otherwise writes every 15 seconds.
		p.Source.Await(t, "SELECT restart_lsn >= '"+end+"' FROM pg_replication_slots WHERE pg_log_standby_snapshot() IS NOT NULL", "true")
	}
}

func TestLostSlotIsNoticed(t *testing.T) {
	t.Parallel()
	const drop = "SELECT pg_drop_replication_slot('@')"
	for name, statements := range map[string][]string{
		"dropped":     {drop},
		"made again":  {drop, "SELECT pg_create_logical_replication_slot('@', 'pgoutput')"},
		"advanced":    {"SELECT pg_replication_slot_advance('@', pg_current_wal_flush_lsn())"},
		"invalidated": {"SELECT pg_switch_wal()", "CHECKPOINT", "SELECT pg_switch_wal()", "CHECKPOINT"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := onOwnServer(t, pg, map[string]string{"max_slot_wal_keep_size": "1MB"})
			p.CatchUp()
			p.Source.Await(t, "SELECT active FROM pg_replication_slots", "false")
			slot := p.Source.Value(t, "SELECT slot_name FROM pg_replication_slots")
			p.Source.Exec(t, "INSERT INTO kv VALUES (3, 0)")
			for _, statement := range statements {
				p.Source.Exec(t, prefixed(statement, slot))
			}
			p.Source.Exec(t, "INSERT INTO kv VALUES (4, 0)")
			p.expectGapNotJumped("slot")
		})
	}
}
