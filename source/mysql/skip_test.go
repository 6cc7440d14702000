package mysql

import (
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestAMarkSkipsItsOwnTransactionAlone(t *testing.T) {
	const mark = "INSERT INTO sqlsync_skip () VALUES ();"
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE sqlsync_skip (id SERIAL PRIMARY KEY)")
		f := follow(t, db, "*")
		db.Exec(t, "BEGIN; INSERT INTO kv VALUES (1, 1);"+mark+"INSERT INTO kv VALUES (2, 2); COMMIT;"+
			mark+"INSERT INTO kv VALUES (3, 3);"+
			"BEGIN; DELETE FROM sqlsync_skip; INSERT INTO kv VALUES (4, 4); COMMIT;"+
			// A temporary table makes the server log the rollback, instead of leaving out what it undoes.
			"BEGIN; INSERT INTO kv VALUES (5, 5); SAVEPOINT s;"+mark+"CREATE TEMPORARY TABLE scratch (a INT); ROLLBACK TO s; COMMIT;"+
			"XA START 'skipped';"+mark+"INSERT INTO kv VALUES (6, 6); XA END 'skipped'; XA PREPARE 'skipped'; XA COMMIT 'skipped'")
		f.expect("c kv 3,3", "c kv 4,4", "c kv 5,5")
	})
}

func TestTheLongestTrailPassesThroughTheLog(t *testing.T) {
	trail := event.NewTrail(slices.Repeat([]event.Hop{{Stream: event.HopName("stream"), Source: event.HopName("source")}}, event.MaxHops)...)
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV)
		f := follow(t, db, "*")
		db.Exec(t, "BEGIN; INSERT INTO kv VALUES (1, 1); SAVEPOINT "+trail.Mark()+"; COMMIT; INSERT INTO kv VALUES (2, 2)")
		events := f.expect("c kv 1,1", "c kv 2,2")
		if first, second := events[0].Transaction.Trail, events[1].Transaction.Trail; len(first.Hops()) != event.MaxHops || !second.IsZero() {
			t.Errorf("the trails are %q and %q", first.Mark(), second.Mark())
		}
	})
}

func TestAFilteredTableNeedsWholeOldRows(t *testing.T) {
	db := testdb.New(t, testdb.MariaDB)
	db.Exec(t, createKV+"INSERT INTO kv VALUES (1, 1)")
	f := newFollower(t, db.URL, "*")
	f.config.FullRows = f.config.Tables
	must(t, f.start())
	db.Exec(t, "UPDATE kv SET v = 2; SET SESSION binlog_row_image = MINIMAL; UPDATE kv SET v = 3")
	f.expect("u kv 1,1>1,2", "s kv")
}
