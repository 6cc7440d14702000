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
	p.source.Exec(t, kvRows)
	return p
}

// expectGapNotJumped checks a source that has lost the log of row 3 and has that of row 4: the
// next run must end equal, or stop and give a remedy that works.
func (p *pair) expectGapNotJumped(cause string) {
	p.Helper()
	result := p.once()
	if result.Code == 0 {
		p.equal()
		return
	}
	result.Expect(p, 1, cause, "sqlsync teardown")
	p.expect("SELECT id FROM kv WHERE id > 2", "")
	p.startOver()
}

// startOver follows the remedy for a stream that cannot go on.
func (p *pair) startOver() {
	p.Helper()
	p.node.Command(p, "teardown", p.from, "--yes").Expect(p, 0)
	p.catchUp("--existing", "replace")
}

func TestTransactionThatBeganBeforeTheResumePointArrives(t *testing.T) {
	t.Parallel()
	p := onOwnServer(t, pg, nil)
	process := p.follow()
	early, err := p.source.DB.Begin()
	p.must(err)
	_, err = early.Exec("INSERT INTO kv VALUES (3, 0)")
	p.must(err)
	p.apply(process, "INSERT INTO kv VALUES (4, 0)")
	process.Kill()
	process = p.follow()
	p.must(early.Commit())
	// COPY logs many rows under one position.
	p.source.Client(t, "COPY kv (id) FROM STDIN;\n"+strings.ReplaceAll(rowsOf(t, p.source, "SELECT generate_series(10, 5009)"), " ", "\n")+"\n\\.\n")
	process.Kill()
	p.catchUp()
	p.expect("SELECT count(*) FROM kv", "5004")
}

func TestIdleStreamDoesNotPinTheLog(t *testing.T) {
	t.Parallel()
	p := onOwnServer(t, pg, nil)
	p.follow("--tables", "kv")
	for _, busy := range []*testdb.Database{p.source.Server.NewDatabase(t), p.source} {
		busy.Exec(t, "CREATE TABLE noise AS SELECT g FROM "+series(busy, 1, size(10_000, 1_000_000)))
		end := busy.Value(t, "SELECT pg_current_wal_flush_lsn()")
		awaitValue(t, p.source, "SELECT confirmed_flush_lsn >= '"+end+"' FROM pg_replication_slots", "true")
		// The restart position moves only at a record that the server otherwise writes every 15 seconds.
		awaitValue(t, p.source, "SELECT restart_lsn >= '"+end+"' FROM pg_replication_slots WHERE pg_log_standby_snapshot() IS NOT NULL", "true")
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
			p.catchUp()
			awaitValue(t, p.source, "SELECT active FROM pg_replication_slots", "false")
			slot := p.source.Value(t, "SELECT slot_name FROM pg_replication_slots")
			p.source.Exec(t, "INSERT INTO kv VALUES (3, 0)")
			for _, statement := range statements {
				p.source.Exec(t, prefixed(statement, slot))
			}
			p.source.Exec(t, "INSERT INTO kv VALUES (4, 0)")
			p.expectGapNotJumped("slot")
		})
	}
}
