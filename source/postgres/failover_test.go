package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// successor is another node's rig for the same stream, which has all that r has written.
func (r *rig) successor() *rig {
	next := newRig(r.t, r.db, "*")
	next.config.Stream, next.written = r.config.Stream, r.checkpoint()
	return next
}

func TestATakeoverEndsAllThatAFrozenNodeHolds(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE wide (pad text); INSERT INTO kv VALUES (1, 0)")
		bystander, proxy, old := capture(t, db, "SELECT 1"), testdb.NewProxy(t, db.Server.Addr), newRig(t, db, "kv", "wide")
		bystander.halt()
		old.config.URL = db.URLVia(proxy)
		old.start()
		old.expect()
		view, s := old.snapshot("kv"), old.session.Load()
		readAll(t, view, view.Tables()[0])
		bulk, err := s.newChunkReader(t.Context())
		must(t, err)
		defer bulk.close()
		must(t, bulk.copySlot(t.Context(), s.name))
		sender, err := old.connectSender(t.Context())
		must(t, err)
		defer hangUp(sender)
		_, err = old.createSlot(t.Context(), sender, old.temporaryName("copy"), true)
		must(t, err)
		watcher, err := s.connectControl(t.Context())
		must(t, err)
		defer watcher.Close()
		_, err = watcher.ExecContext(t.Context(), "BEGIN; ALTER PUBLICATION "+old.name+" DROP TABLE public.kv")
		must(t, err)

		proxy.Freeze()
		db.Exec(t, "INSERT INTO wide SELECT repeat('x', 1 << 20) FROM generate_series(1, 32)")
		ofStream := " FROM pg_stat_activity WHERE starts_with(application_name, '" + old.name + "')"
		await(t, db, "count(*) > 0"+ofStream+" AND wait_event = 'WalSenderWriteData'")
		frozen := db.Value(t, "SELECT string_agg(pid::text, ',')"+ofStream)

		next, began := old.successor(), time.Now()
		next.start()
		t.Logf("took over in %v", time.Since(began))
		same(t, db.Value(t, "SELECT count(*)"+ofStream+" AND pid IN ("+frozen+")"), "0")
		same(t, db.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE temporary AND database = current_database()"), "0")
		same(t, len(next.take()), 32)
		_, err = bystander.Barrier(t.Context())
		must(t, err)
		proxy.Cut()
		same(t, <-old.ended != nil, true)
	})
}

func TestReconnectingSparesTheOwnSnapshot(t *testing.T) {
	r := capture(t, testdb.New(t, testdb.Postgres), createKV+"INSERT INTO kv VALUES (1, 0)")
	view := r.snapshot("kv")
	readAll(t, view, view.Tables()[0])
	r.kill()
	must(t, r.Init(t.Context(), r.written, r.recorder))
	for range 4 { // the reader that is open, and those that are not
		same(t, readAll(t, view, view.Tables()[0]), []string{"(1,0)"})
	}
}

// captureWithStandby starts a stream on a primary, and returns once its standby could take over.
func captureWithStandby(t *testing.T, statements string) (r *rig, standby *testdb.Database) {
	primary := testdb.Start(t, testdb.Postgres, testdb.Options{}).NewDatabase(t)
	primary.Exec(t, statements)
	standby = primary.StartReplica(t)
	r = newRig(t, primary, "*")
	r.config.URL = standby.URLWith(primary)
	r.start()
	testdb.Eventually(t, "the standby has the slot", func() error {
		primary.Exec(t, "SELECT pg_log_standby_snapshot()")
		r.expect()
		must(t, r.SaveCheckpoint(t.Context(), r.checkpoint(), false))
		if standby.Value(t, "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") != "1" {
			return errors.New("it has none that lasts")
		}
		return nil
	})
	return r, standby
}

func TestTheStreamFollowsAPromotion(t *testing.T) {
	r, standby := captureWithStandby(t, createKV)
	primary := r.db
	r.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
	primary.Demote(t)
	same(t, errors.Is(<-r.ended, errMoved), true)
	r.kill()
	err := r.init()
	same(t, errors.Is(err, dialect.ErrNotPrimary) && !connection.IsRejected(err), true)

	primary.Exec(t, "BEGIN READ WRITE; INSERT INTO kv VALUES (2, 0); COMMIT")
	primary.AwaitReplica(t, standby)
	standby.Promote(t)
	standby.Exec(t, "INSERT INTO kv VALUES (3, 0)")
	r.config.URL, r.db = primary.URLWith(standby), standby
	r.start()
	r.expect("c kv (2,0)", "c kv (3,0)")
	view := r.snapshot("kv")
	same(t, len(readAll(t, view, view.Tables()[0])), 3)
	same(t, standby.Value(t, "SELECT "+r.slotHas("failover")), "true")
	r.kill()

	primary.Client(t, "SET default_transaction_read_only = off; ALTER SYSTEM RESET ALL;")
	primary.Server.Restart(t)
	refused(t, r.init(), connection.IsFatal, "former primary")
}

func TestAStandbyThatLacksCapturedChangesIsRefused(t *testing.T) {
	r, standby := captureWithStandby(t, createKV)
	standby.Server.Stop(t)
	r.run("INSERT INTO kv VALUES (1, 0)", "c kv (1,0)")
	r.db.Server.Crash(t)
	same(t, <-r.ended != nil, true)
	r.kill()
	standby.Server.Start(t)
	standby.Promote(t)
	standby.Exec(t, "INSERT INTO kv SELECT generate_series(2, 10000), 0")
	refused(t, r.init(), connection.IsFatal, "promoted while it lagged")
}

func TestAStandbyWithoutTheSlotIsRefused(t *testing.T) {
	primary := testdb.Start(t, testdb.OldestPostgres, testdb.Options{}).NewDatabase(t)
	r := capture(t, primary, createKV)
	r.stop()
	standby := primary.StartReplica(t)
	primary.Server.Stop(t)
	standby.Promote(t)
	r.config.URL = primary.URLWith(standby)
	refused(t, r.init(), connection.IsFatal, "sync_replication_slots")
}

func TestNothingRunsAheadOfASynchronizedStandby(t *testing.T) {
	r, standby := captureWithStandby(t, createPadded)
	primary := r.db
	primary.Client(t, "ALTER SYSTEM SET synchronized_standby_slots = '"+testdb.StandbySlot+"'; SELECT pg_reload_conf();")
	r.expect()
	r.kill()
	primary.Exec(t, backlog)
	primary.AwaitReplica(t, standby)
	standby.Server.Stop(t)
	primary.Exec(t, backlog)

	r.start()
	testdb.Eventually(t, "capture stalls", func() error {
		if !r.logged("capture waits for a standby") {
			return errors.New("it has not said so")
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	opened := make(chan error)
	go func() {
		_, err := r.Snapshot(ctx, []event.TableName{public("padded")})
		opened <- err
	}()
	_, err := r.Barrier(ctx)
	same(t, []bool{err != nil, <-opened != nil, r.logged(inBulk)}, []bool{true, true, true})
	await(t, primary, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'WaitForStandbyConfirmation'")

	primary.Server.Crash(t)
	same(t, <-r.ended != nil, true)
	r.kill()
	standby.Server.Start(t)
	standby.Promote(t)
	r.start()
	same(t, len(r.take()), backlogEvents)
}
