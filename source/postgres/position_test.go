package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestResumingIsExactAmongInterleavedTransactions(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, createKV)
		early, err := db.DB.Begin()
		must(t, err)
		_, err = early.Exec("INSERT INTO kv VALUES (1, 0)")
		must(t, err)
		r.run("INSERT INTO kv VALUES (2, 0)", "c kv (2,0)")
		r.stop()
		must(t, early.Commit())
		db.Exec(t, "INSERT INTO kv VALUES (3, 0)")
		r.start()
		barrier, err := r.Barrier(t.Context())
		must(t, err)
		r.reach(barrier)
		r.kill()
		same(t, r.lines, []string{"c kv (1,0)", "c kv (3,0)"})

		// Only the first was durable.
		r.written.Position, r.lines = r.positions[0], nil
		r.flushed = r.written
		r.start()
		r.expect("c kv (3,0)")
	})
}

func TestOnlyWhatIsSafeIsConfirmed(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	r.expect()
	safe := r.checkpoint()
	must(t, r.SaveCheckpoint(t.Context(), safe, false))
	r.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
	await(t, db, fmt.Sprintf("write_lsn >= '%s' FROM pg_stat_replication WHERE starts_with(application_name, '%s')", lsn(r.checkpoint().Position), r.name))
	same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn::text")), lsn(safe.Position))
	r.stop()
	same(t, db.Value(t, "SELECT "+r.slotHas("confirmed_flush_lsn || ' ' || active")), lsn(r.written.Position)+" false")
}

func TestAnIdleStreamReleasesTheLog(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	testdb.New(t, testdb.Postgres).Exec(t, "CREATE TABLE noise AS SELECT generate_series(1, 10000)")
	past := db.Value(t, "SELECT pg_current_wal_lsn()::text")
	testdb.Eventually(t, "the slot lets go", func() error {
		db.Exec(t, "CHECKPOINT")
		must(t, r.SaveCheckpoint(t.Context(), r.checkpoint(), false))
		if db.Value(t, "SELECT "+r.slotHas("restart_lsn >= '"+past+"'")) != "true" {
			return errors.New("it still holds the log")
		}
		return nil
	})
}

func TestAGapIsNeverJumped(t *testing.T) {
	for name, test := range map[string]struct{ harm, words string }{
		"slot dropped":        {"SELECT pg_drop_replication_slot('NAME')", "is not on the source"},
		"slot recreated":      {"SELECT pg_drop_replication_slot('NAME'); SELECT pg_create_logical_replication_slot('NAME', 'pgoutput')", "recreated or advanced"},
		"slot advanced":       {"SELECT pg_replication_slot_advance('NAME', pg_current_wal_lsn())", "recreated or advanced"},
		"publication dropped": {"DROP PUBLICATION NAME", "it was dropped"},
		"comment replaced":    {"COMMENT ON PUBLICATION NAME IS 'mine'", "was replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			db := testdb.New(t, testdb.Postgres)
			r := capture(t, db, createKV)
			r.expect()
			r.stop()
			db.Exec(t, "INSERT INTO kv VALUES (1, 0); CREATE TABLE keyless (id int)")
			db.Exec(t, strings.ReplaceAll(test.harm, "NAME", r.name))
			refused(t, r.init(), connection.IsFatal, test.words)
			same(t, db.Value(t, "SELECT relreplident::text FROM pg_class WHERE relname = 'keyless'"), "d")
			_, err := r.Teardown(t.Context())
			must(t, err)
			streams, err := r.Streams(t.Context())
			must(t, err)
			same(t, len(streams), 0)
		})
	}
}

func TestAnotherSourceIsRefused(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), createKV)
	r.stop()
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.OldestPostgres} {
		r.config.URL = testdb.New(t, engine).URL
		refused(t, r.init(), connection.IsFatal, "this data directory was made for another source")
	}
}

func TestThePositionMustLieInTheServersHistory(t *testing.T) {
	server := testdb.Start(t, testdb.Postgres, testdb.Options{})
	db := server.NewDatabase(t)
	r := capture(t, db, createKV)
	r.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
	must(t, r.SaveCheckpoint(t.Context(), r.checkpoint(), false))
	r.kill()
	beforePromotion := r.written

	server.Stop(t)
	must(t, os.WriteFile(filepath.Join(server.DataDir, "standby.signal"), nil, 0o644))
	server.Start(t)
	refused(t, r.init(), connection.IsRejected, "standby")
	await(t, db, "pg_promote()")
	db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
	r.start()
	r.expect("c kv (2,0)")
	r.kill()

	good := r.written
	r.written.State = beforePromotion.State // as if the old primary had gone on
	refused(t, r.init(), connection.IsFatal, "not in the history of this server")
	r.written = good
	r.written.Position += 1 << 30
	refused(t, r.init(), connection.IsFatal, "not in the history of this server")

	r.written = good
	db.Client(t, "ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf();")
	testdb.Eventually(t, "the slot is invalidated", func() error {
		db.Client(t, "INSERT INTO kv SELECT max(id) + 1 FROM kv; SELECT pg_switch_wal(); CHECKPOINT;")
		if status := db.Value(t, "SELECT "+r.slotHas("wal_status")); status != "lost" {
			return errors.New(status)
		}
		return nil
	})
	refused(t, r.init(), connection.IsFatal, "invalidated")
}

func TestACrashBeforeTheFirstCheckpointIsHarmless(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, createKV)
	r := newRig(t, db, "*")
	for _, undo := range []string{"SELECT pg_drop_replication_slot('" + r.name + "')", "SELECT 1"} {
		must(t, r.init())
		r.kill()
		r.written.Position = 0
		db.Exec(t, undo)
	}
	r.start()
	r.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
}

func TestAHalfOpenStreamIsDroppedAndAQuietOneIsNot(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	quiet := capture(t, db, createKV)
	proxy := testdb.NewProxy(t, db.Server.Addr)
	r := newRig(t, db, "*")
	r.config.URL = db.URLVia(proxy)
	r.start()
	r.expect()
	proxy.Freeze()
	if err := <-r.ended; !errors.Is(err, dialect.ErrHalfOpen) {
		t.Fatal(err)
	}
	r.kill()
	quiet.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
	r.start()
	r.expect("c kv (1,0)")
	same(t, r.logged("ended an earlier connection"), true)
}

func TestStatusUpdatesFlowWhileTheSinkBlocks(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET wal_sender_timeout = '500ms'")
	r := capture(t, db, createKV)
	r.expect()
	r.gate.Lock()
	db.Exec(t, "INSERT INTO kv SELECT generate_series(1, 100000), 0")
	since := db.Value(t, "SELECT now()::text")
	await(t, db, fmt.Sprintf("reply_time > '%s'::timestamptz + '3s' FROM pg_stat_replication WHERE starts_with(application_name, '%s')", since, r.name))
	r.gate.Unlock()
	same(t, len(r.take()), 100000)
}

func TestABlockedSinkDoesNotKeepTheServerFromStopping(t *testing.T) {
	server := testdb.Start(t, testdb.Postgres, testdb.Options{})
	db := server.NewDatabase(t)
	r := capture(t, db, createKV)
	r.expect()
	must(t, r.SaveCheckpoint(t.Context(), r.checkpoint(), false))
	r.gate.Lock()
	db.Exec(t, "INSERT INTO kv VALUES (1, 0)")
	await(t, db, "flush_lsn IS NOT NULL FROM pg_stat_replication")
	err := server.Instance.Stop()
	r.gate.Unlock()
	must(t, err)
	same(t, strings.Contains(server.Log(), "replication timeout"), false)
	same(t, <-r.ended != nil, true)
	r.kill()
	server.Start(t)
	r.start()
	r.expect("c kv (1,0)")
}
