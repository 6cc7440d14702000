package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

func resetLog(t *testing.T, db *testdb.Database, to string) {
	t.Helper()
	settle(t, db, pick(db, "RESET BINARY LOGS AND GTIDS", "RESET MASTER")+to)
}

// rotate starts a new file, and returns its name.
func rotate(t *testing.T, db *testdb.Database) string {
	db.Exec(t, "FLUSH BINARY LOGS")
	files := db.Rows(t, "SHOW BINARY LOGS")
	return files[len(files)-1][0]
}

func purgeTo(t *testing.T, db *testdb.Database, file string) {
	testdb.Eventually(t, "the purge", func() error {
		if db.Exec(t, "PURGE BINARY LOGS TO '"+file+"'"); len(db.Rows(t, "SHOW BINARY LOGS")) > 1 {
			return errors.New("older files are in use")
		}
		return nil
	})
}

func TestHistory(t *testing.T) {
	onEachScheme(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE other (id INT)")
		run := func(name string, test func(*testing.T, *follower)) {
			t.Run(name, func(t *testing.T) {
				db.Exec(t, "TRUNCATE kv")
				resetLog(t, db, " TO 999999")
				f := follow(t, db, "kv")
				db.Exec(t, "INSERT INTO kv VALUES (1, 0)")
				f.expect("c kv 1,0")
				test(t, f)
			})
		}
		run("a quiet stream survives rotation, purge and restart", func(t *testing.T, f *follower) {
			db.Exec(t, "INSERT INTO other VALUES (1)")
			file := rotate(t, db)
			f.await("the new file", func(at source.Checkpoint) bool { return bytes.HasSuffix(at.State, []byte(file)) })
			f.stop()
			purgeTo(t, db, file)
			must(t, f.start())
			db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
			f.expect("c kv 2,0")
			db.Server.Crash(t)
			wantError(t, f.failure(), retriable)
			db.Server.Start(t)
			db.Exec(t, "INSERT INTO kv VALUES (3, 0)")
			must(t, f.start())
			f.expect("c kv 3,0")
		})
		run("a purged change is not skipped", func(t *testing.T, f *follower) {
			f.stop()
			db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
			purgeTo(t, db, rotate(t, db))
			wantBroken(t, f.start(), "purged")
		})
		run("a purged first phase is reported", func(t *testing.T, f *follower) {
			db.Exec(t, prepare("'g'", 2))
			file := rotate(t, db)
			f.await("the new file", func(at source.Checkpoint) bool { return bytes.HasSuffix(at.State, []byte(file)) })
			purgeTo(t, db, file)
			must(t, f.start())
			settle(t, db, "XA COMMIT 'g'")
			f.expect("s kv")
		})
		run("a reset log is refused, even once it has grown", func(t *testing.T, f *follower) {
			f.stop()
			resetLog(t, db, " TO 999999")
			wantBroken(t, f.start(), "reset")
			db.Exec(t, "INSERT INTO kv VALUES (2, 0); INSERT INTO kv VALUES (3, 0)")
			wantBroken(t, f.start(), "reset")
		})
		run("a reset under a running stream stops it", func(t *testing.T, f *follower) {
			resetLog(t, db, " TO 999999")
			db.Exec(t, "INSERT INTO kv VALUES (2, 0); INSERT INTO kv VALUES (3, 0)")
			if err := f.failure(); retriable(err) {
				wantBroken(t, f.start(), "reset")
			}
			if len(f.events) > 0 {
				t.Errorf("the new log gave %d events", len(f.events))
			}
		})
		run("a replica is refused until it has all that was read", func(t *testing.T, f *follower) { testPromotion(t, db, f) })
	})
}

func testPromotion(t *testing.T, db *testdb.Database, f *follower) {
	replica := testdb.Start(t, db.Engine, testdb.Options{Settings: maps.Clone(db.Server.Options.Settings)}).NewDatabase(t)
	replica.Exec(t, "CREATE DATABASE "+db.Name+"; USE "+db.Name+";"+createKV)
	resetLog(t, replica, "")
	f.stop()
	f.config.URL = replica.Server.URL(db.Name)
	wantBroken(t, f.start(), "another server")
	if db.Server.Options.Settings["gtid-mode"] == "OFF" {
		return
	}
	db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
	replica.Exec(t, fmt.Sprintf(pick(db,
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%d, SOURCE_USER='%s', SOURCE_PASSWORD='%s', SOURCE_AUTO_POSITION=1, SOURCE_SSL=1",
		"CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%d, MASTER_USER='%s', MASTER_PASSWORD='%s', MASTER_USE_GTID=slave_pos",
	)+"; FLUSH LOCAL BINARY LOGS; START REPLICA", db.Server.Port, testdb.User, testdb.Password))
	testdb.Eventually(t, "the replica", func() error {
		if replica.Value(t, "SELECT COUNT(*) FROM "+db.Name+".kv") != "2" {
			return errors.New("it lags")
		}
		return nil
	})
	replica.Exec(t, "STOP REPLICA; INSERT INTO "+db.Name+".kv VALUES (3, 0)")
	must(t, f.start())
	f.expect("c kv 2,0", "c kv 3,0")
	must(t, f.start())

	f.stop()
	replica.Server.Options.Settings["log-slave-updates"] = "OFF"
	replica.Server.Options.Settings["binlog-ignore-db"] = db.Name
	replica.Server.Restart(t)
	wantError(t, f.start(), connection.IsRejected, "_updates is OFF", "binlog-ignore-db")
}

func TestTaggedGTIDs(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	db.Exec(t, createKV)
	f := follow(t, db, "kv")
	for key, next := range []string{"AUTOMATIC:tag", "AUTOMATIC", "11111111-1111-1111-1111-111111111111:5"} {
		db.Exec(t, fmt.Sprintf("SET gtid_next = '%s'; INSERT INTO kv VALUES (%d, 0)", next, key))
		f.expect(fmt.Sprintf("c kv %d,0", key))
		rotate(t, db)
		must(t, f.start())
	}
	f.expect()
}

func TestMariaDBDomains(t *testing.T) {
	db := testdb.Start(t, testdb.MariaDB, testdb.Options{}).NewDatabase(t)
	db.Exec(t, createKV)
	f := follow(t, db, "kv")
	db.Exec(t, "SET gtid_domain_id = 7, gtid_seq_no = 100; INSERT INTO kv VALUES (1, 0); SET gtid_domain_id = 0; INSERT INTO kv VALUES (2, 0)")
	f.expect("c kv 1,0", "c kv 2,0")
	must(t, f.start())
	db.Exec(t, "SET gtid_domain_id = 7, gtid_seq_no = 50; INSERT INTO kv VALUES (3, 0)")
	wantBroken(t, f.failure(), "gtid_strict_mode")
}

func TestIncidentStopsTheStream(t *testing.T) {
	db := testdb.New(t, testdb.MariaDB)
	db.Exec(t, "CREATE TABLE kv (v LONGTEXT) ENGINE=MyISAM")
	f := follow(t, db, "kv")
	db.Exec(t, "SET GLOBAL max_binlog_stmt_cache_size = 4096, GLOBAL binlog_stmt_cache_size = 4096")
	defer db.Exec(t, "SET GLOBAL max_binlog_stmt_cache_size = DEFAULT, GLOBAL binlog_stmt_cache_size = DEFAULT")
	if _, err := db.Query("INSERT INTO kv SELECT REPEAT('x', 9000) FROM " + numbers(10)); err == nil {
		t.Fatal("the rows fit the cache")
	}
	wantBroken(t, f.failure(), "incident")
	follow(t, db, "kv").expect() // a new stream starts after it
	rotate(t, db)
	wantBroken(t, f.start(), "incident")
}
