package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

// insertedUpTo returns the rows that the stream gave up to a position, sorted.
func (r *rig) insertedUpTo(position event.Position) (rows []string) {
	r.reach(position)
	_ = r.with(func() {
		for i, line := range r.lines {
			if r.positions[i] <= position {
				rows = append(rows, line[strings.Index(line, "("):])
			}
		}
	})
	slices.Sort(rows)
	return rows
}

func TestASnapshotHoldsExactlyWhatPrecedesItsPosition(t *testing.T) {
	onEachVersion(t, func(t *testing.T, db *testdb.Database) {
		r := capture(t, db, "CREATE TABLE n (id serial PRIMARY KEY)")
		r.run("ALTER DATABASE " + db.Name + " SET idle_in_transaction_session_timeout = 1")
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for range 3 {
			writers.Go(func() {
				for ctx.Err() == nil {
					if _, err := db.DB.Exec("INSERT INTO n DEFAULT VALUES; SELECT pg_sleep(0.001)"); err != nil {
						t.Error(err)
					}
				}
			})
		}
		await(t, db, "count(*) > 10 FROM n")
		for range 3 {
			view := r.snapshot("n")
			same(t, readAll(t, view, view.Tables()[0]), r.insertedUpTo(view.Position()))
		}
	})
}

func TestACommitThatWaitsForAStandbyIsNotMissed(t *testing.T) {
	settings := map[string]string{"synchronous_standby_names": "absent", "synchronous_commit": "local"}
	db := testdb.Start(t, testdb.Postgres, testdb.Options{Settings: settings}).NewDatabase(t)
	r := capture(t, db, createParts)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	waiting.Go(func() {
		if _, err := db.DB.Exec(`SET LOCAL synchronous_commit = on; CREATE TABLE ev2 PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (20)`); err != nil {
			t.Error(err)
		}
	})
	await(t, db, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	var view source.Snapshot
	var err error
	waiting.Go(func() { view, err = r.Snapshot(t.Context(), []event.TableName{public("ev")}) })
	testdb.Eventually(t, "the snapshot waits", func() error {
		if !r.logged("waiting for older transactions") {
			return errors.New("it has not said so")
		}
		return nil
	})
	db.Exec(t, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	waiting.Wait()
	must(t, err)
	defer view.Close()
	same(t, readAll(t, view, view.Tables()[0]), []string{"(20,d)"})
	same(t, r.insertedUpTo(view.Position()), []string{"(20,d)"})
}

func TestASnapshotLiesPastTheReportOfAChangeThatItHolds(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	r := capture(t, db, createKV)
	altering, err := db.DB.Begin()
	must(t, err)
	_, err = altering.Exec("ALTER TABLE kv ADD w int")
	must(t, err)
	var view source.Snapshot
	var opening sync.WaitGroup
	opening.Go(func() { view, err = r.Snapshot(t.Context(), []event.TableName{public("kv")}) })
	await(t, db, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'transactionid' AND datname = current_database()")
	must(t, altering.Commit())
	opening.Wait()
	must(t, err)
	defer view.Close()
	same(t, len(view.Tables()[0].Columns), 3)
	r.expect("s kv = id v +w(NULL)")
	same(t, r.events[0].Transaction.Position <= view.Position(), true)
}

func TestATableThatChangesUnderASnapshotIsNotReadAsEmpty(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, createKV+createParts)
	r := newRig(t, db, "*")
	for _, statements := range []string{"TRUNCATE kv", "ALTER TABLE kv ALTER v TYPE bigint", "ALTER TABLE kv RENAME TO old;" + createKV, "TRUNCATE ev1", "DROP TABLE ev1"} {
		anchor, err := r.server.Connect(t.Context(), "test")
		must(t, err)
		view := &snapshot{anchor: anchor, parts: map[event.TableName][]string{}}
		must(t, view.beginNow(t.Context()))
		view.tables = []*event.Table{{TableName: public("kv")}, {TableName: public("ev")}}
		_, err = anchor.ExecContext(t.Context(), pg.SetLocal(pg.CatalogSettings...))
		must(t, err)
		db.Exec(t, statements)
		same(t, view.lockAndSplit(t.Context()), errOvertaken)
		must(t, anchor.Close())
	}
}

func TestLargeTablesAreReadInParts(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	db.Exec(t, "CREATE TABLE sparse (id int, pad char(500) DEFAULT '') WITH (fillfactor = 10); INSERT INTO sparse SELECT generate_series(1, 6500)")
	r := newRig(t, db, "*")
	r.config.CopyOnly = true
	r.renew()
	view := r.snapshot("sparse")
	db.Exec(t, "DELETE FROM sparse WHERE id < 10")
	table := view.Tables()[0]
	same(t, view.Parts(table), 3)
	failure := errors.New("the target is full")
	same(t, view.Read(t.Context(), table, 0, func([]event.Row) error { return failure }), failure)
	rows := readAll(t, view, table)
	same(t, []int{len(rows), len(slices.Compact(rows))}, []int{6500, 6500})
}
