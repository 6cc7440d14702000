package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
)

// checkExact checks that a copy holds just the inserts up to its position.
func checkExact(t *testing.T, events []event.Event, snapshot source.Snapshot, rows []event.Row) {
	t.Helper()
	var want, got []string
	for _, e := range events {
		if e.Transaction.Position <= snapshot.Position() {
			want = append(want, string(e.After))
		}
	}
	for _, row := range rows {
		got = append(got, string(row))
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the copy has %d rows, the stream %d up to its position", len(got), len(want))
	}
}

func TestSnapshotPositionIsExact(t *testing.T) {
	onEachScheme(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV)
		f := follow(t, db, "kv")
		var key atomic.Int64
		underLoad := func(t *testing.T, insert string) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var writers sync.WaitGroup
			for range 3 {
				writers.Go(func() {
					for connection.Sleep(ctx, time.Millisecond) == nil {
						if _, err := db.DB.Exec(fmt.Sprintf(insert, key.Add(1))); err != nil {
							t.Error(err)
						}
					}
				})
			}
			copies := map[source.Snapshot][]event.Row{}
			for range 4 {
				snapshot, rows := copyOf(t, f.Connector, "kv")
				copies[snapshot] = rows
			}
			stop()
			writers.Wait()
			events := f.drain()
			for snapshot, rows := range copies {
				checkExact(t, events, snapshot, rows)
			}
			db.Exec(t, "TRUNCATE kv")
			f.drain()
		}
		const insert = "INSERT INTO kv VALUES (%[1]d, 0);"
		underLoad(t, insert)
		underLoad(t, "XA START '%[1]d';"+insert+"XA END '%[1]d'; XA PREPARE '%[1]d'; XA COMMIT '%[1]d'")
		if db.Engine == testdb.MySQL {
			db.Exec(t, "SET GLOBAL binlog_order_commits = OFF")
			underLoad(t, insert)
			db.Exec(t, "SET GLOBAL binlog_order_commits = ON")
		}

		// With no replica to acknowledge it, a commit is in the log for a while before it is visible.
		db.Exec(t, pick(db,
			"INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'; SET GLOBAL rpl_semi_sync_source_timeout = 2000, GLOBAL rpl_semi_sync_source_enabled = ON",
			"SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = 2000, GLOBAL rpl_semi_sync_master_enabled = ON"))
		status := pick(db, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")
		before := db.Rows(t, status)[0][1]
		var writer sync.WaitGroup
		writer.Go(func() {
			if _, err := db.DB.Exec("INSERT INTO kv VALUES (1, 0)"); err != nil {
				t.Error(err)
			}
		})
		testdb.Eventually(t, "the commit to be logged", func() error {
			if db.Rows(t, status)[0][1] == before {
				return errors.New("the log has not grown")
			}
			return nil
		})
		late := follow(t, db, "kv")
		snapshot, rows := copyOf(t, late.Connector, "kv")
		writer.Wait()
		checkExact(t, f.drain(), snapshot, rows)
		streamed := slices.DeleteFunc(late.drain(), func(e event.Event) bool { return e.Transaction.Position <= snapshot.Position() })
		if len(rows)+len(streamed) != 1 {
			t.Errorf("a stream begun in the window copied %d rows and streamed %d", len(rows), len(streamed))
		}
	})
}

func TestLargeTablesAreSplit(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		const count = partRows + 10_000
		f := follow(t, db, "none*")
		for name, key := range map[string][2]string{
			"numbered": {"BIGINT UNSIGNED", "18446744073709551615 - n * 3"},
			"worded":   {pick(db, "VARCHAR(32)", "UUID"), pick(db, "CONCAT(ELT(n % 3 + 1, 'a', 'B', 'é'), n)", "UUID()")},
		} {
			db.Exec(t, fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY); INSERT INTO %[1]s SELECT %[3]s FROM %s", name, key[0], key[1], numbers(count)))
			snapshot, rows := copyOf(t, f.Connector, name)
			distinct := map[string]bool{}
			for _, row := range rows {
				distinct[string(row)] = true
			}
			if parts := snapshot.Parts(snapshot.Tables()[0]); parts < 2 || len(rows) != count || len(distinct) != count {
				t.Errorf("%s: %d parts gave %d rows, %d of them distinct", name, parts, len(rows), len(distinct))
			}
		}
	})
}

func TestCopyOnlyNeedsNoLog(t *testing.T) {
	db := testdb.Start(t, testdb.MariaDB, testdb.Options{Settings: map[string]string{"skip-log-bin": ""}}).NewDatabase(t)
	db.Exec(t, createKV+`INSERT INTO kv VALUES (1, 1); CREATE TABLE plain (id INT) ENGINE=MyISAM;
		CREATE USER reader IDENTIFIED BY 'pw'; GRANT SELECT ON *.* TO reader`)
	wantError(t, newFollower(t, db.URL, "kv").start(), connection.IsRejected, "log_bin is OFF")
	for _, url := range []string{db.URL, db.URLAs("reader", "pw")} {
		config := newFollower(t, url, "kv").config
		config.CopyOnly = true
		c, err := New(config)
		must(t, err)
		if tables, err := c.Tables(t.Context()); err != nil || len(tables) != 1 {
			t.Errorf("got the tables %v, %v", tables, err)
		}
		if _, rows := copyOf(t, c, "kv"); len(rows) != 1 {
			t.Errorf("copied %d rows", len(rows))
		}
		_, err = c.Snapshot(t.Context(), []event.TableName{{Name: "plain"}, {Name: "gone"}})
		wantError(t, err, connection.IsRejected, "ENGINE=InnoDB")
	}
}
