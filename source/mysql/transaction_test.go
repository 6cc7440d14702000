package mysql

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

func TestRowChanges(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE other (id INT)")
		f := follow(t, db, "kv")
		db.Exec(t, `BEGIN; INSERT INTO kv VALUES (1, 10), (2, NULL); INSERT INTO other VALUES (1); UPDATE kv SET id = 3 WHERE id = 2; COMMIT;
			SET foreign_key_checks = 0; DELETE FROM kv WHERE id = 1; TRUNCATE kv`)
		events := f.expect("c kv 1,10", "c kv 2,NULL", "u kv 2,NULL>3,NULL", "d kv 1,10", "t kv")
		if events[0].Transaction != events[2].Transaction || events[0].Table != events[3].Table {
			t.Error("events do not share their transaction and definition")
		}
		if events[0].Cascades || !events[2].Cascades || events[3].Cascades {
			t.Error("only the change made with foreign-key checks cascades")
		}
	})
}

func TestRollbacksThatStayInTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV+"CREATE TABLE plain (id INT) ENGINE="+pick(db, "InnoDB", "MyISAM"))
		f := follow(t, db, "kv")
		db.Exec(t, `BEGIN; INSERT INTO kv VALUES (1, 0); SAVEPOINT a; INSERT INTO kv VALUES (10, 0); SAVEPOINT b;
			INSERT INTO kv VALUES (11, 0); INSERT INTO plain VALUES (1); ROLLBACK TO b; INSERT INTO kv VALUES (12, 0);
			ROLLBACK TO A; INSERT INTO kv VALUES (2, 0); SAVEPOINT a; INSERT INTO kv VALUES (13, 0); ROLLBACK TO a; COMMIT;
			BEGIN; INSERT INTO kv VALUES (14, 0); CREATE TEMPORARY TABLE scratch (id INT); INSERT INTO plain VALUES (2); ROLLBACK;
			BEGIN; SAVEPOINT c; INSERT INTO kv VALUES (15, 0); INSERT INTO plain VALUES (3); ROLLBACK TO c; INSERT INTO kv VALUES (3, 0); COMMIT`)
		f.expect("c kv 1,0", "c kv 2,0", "c kv 3,0")
	})
}

func prepare(id string, key int) string {
	return fmt.Sprintf("XA START %s; INSERT INTO kv VALUES (%d, 0); XA END %[1]s; XA PREPARE %[1]s;", id, key)
}

// settle ends an XA transaction, once the server has noticed that its session is gone.
func settle(t *testing.T, db *testdb.Database, statement string) {
	t.Helper()
	testdb.Eventually(t, statement, func() error {
		_, err := db.Query(statement)
		return err
	})
}

func TestXARowsArriveOnlyAtCommit(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, createKV)
		db.Exec(t, prepare("'early', 'é', 7", 1))
		db.Exec(t, "FLUSH BINARY LOGS")
		f := follow(t, db, "kv")
		db.Exec(t, prepare("'g'", 2)+"XA ROLLBACK 'g';"+prepare("'g'", 3))
		db.Exec(t, "XA START 'one'; INSERT INTO kv VALUES (4, 0); XA END 'one'; XA COMMIT 'one' ONE PHASE")
		f.expect("c kv 4,0")
		snapshot, rows := copyOf(t, f.Connector, "kv")
		if len(rows) != 1 {
			t.Errorf("the copy has %d rows", len(rows))
		}
		must(t, f.start())
		db.Exec(t, prepare("'live'", 5)+"XA COMMIT 'live'")
		settle(t, db, "XA COMMIT 'g'")
		settle(t, db, "XA COMMIT 'early', 'é', 7")
		for _, e := range f.expect("c kv 5,0", "c kv 3,0", "c kv 1,0") {
			if e.Transaction.Position <= snapshot.Position() {
				t.Error("a row that the copy lacks lies before its position")
			}
		}
	})
}

func TestCompressedEvents(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE kv (id INT PRIMARY KEY, v TEXT)")
		f := follow(t, db, "kv")
		long := strings.Repeat("k", 5000)
		db.Exec(t, pick(db, "SET binlog_transaction_compression = ON;", "SET GLOBAL log_bin_compress = ON;")+
			"INSERT INTO kv VALUES (1, '"+long+"'); UPDATE kv SET id = 2; DELETE FROM kv; TRUNCATE /*"+long+"*/ kv;"+
			"INSERT INTO kv VALUES (3, '"+long+"');"+pick(db, "DO 0", "SET GLOBAL log_bin_compress = OFF"))
		f.expect("c kv 1,"+long, "u kv 1,"+long+">2,"+long, "d kv 2,"+long, "t kv", "c kv 3,"+long)
		must(t, f.start())
		f.expect()
	})
}

func TestTransactionLargerThanMemory(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE kv (id INT PRIMARY KEY, v LONGTEXT); CREATE TABLE plain (id INT) ENGINE=MyISAM")
		f := follow(t, db, "kv")
		const rows = 3 * maxHeldBytes / 2 / 4000
		db.Exec(t, pick(db, "SET binlog_transaction_compression = ON;", "")+fmt.Sprintf(`XA START 'big';
			INSERT INTO kv SELECT n, REPEAT('x', 4000) FROM %s; SAVEPOINT s; DELETE FROM kv WHERE id < 9; %s ROLLBACK TO s;
			XA END 'big'; XA PREPARE 'big'; XA COMMIT 'big'`, numbers(rows), pick(db, "", "INSERT INTO plain VALUES (1);")))
		if events := f.drain(); len(events) != rows || events[rows-1].Op != event.OpInsert {
			t.Errorf("got %d events, want %d", len(events), rows)
		}
		db.Exec(t, "INSERT INTO kv VALUES (0, REPEAT('y', 9000000)); UPDATE kv SET id = -1 WHERE id = 0")
		if events := f.drain(); len(events) != 2 || len(events[1].After.At(1).Data) != 9000000 {
			t.Errorf("an event of several packets gave %d events", len(events))
		}
		if db.Engine == testdb.MariaDB { // which cannot itself find the GTIDs past such an event
			want, status := f.checkpoint().Position, db.Rows(t, "SHOW MASTER STATUS")[0]
			offset, err := strconv.ParseUint(status[1], 10, 64)
			must(t, err)
			db.Exec(t, "DELETE FROM kv WHERE id = 1")
			at, err := connected(t.Context(), f.Connector, func(conn *mysql.Conn) (*cursor.Cursor, error) {
				return mariadbPlace(t.Context(), conn, status[0], offset)
			})
			if must(t, err); at.Position() != want {
				t.Errorf("the place is at %d, not %d", at.Position(), want)
			}
		}
	})
}

func TestTransactionOutlivesBlockedSinkAndKilledDump(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE kv (id INT PRIMARY KEY, v TEXT); SET GLOBAL net_write_timeout = 1")
		defer db.Exec(t, "SET GLOBAL net_write_timeout = DEFAULT")
		f := newFollower(t, db.URL, "kv")
		adding, killed := make(chan struct{}), make(chan struct{})
		f.onAdd = sync.OnceFunc(func() { close(adding); <-killed })
		must(t, f.start())
		const rows = 1000 // and more bytes than sockets hold
		db.Exec(t, "INSERT INTO kv SELECT n, REPEAT('x', 40000) FROM "+numbers(rows))
		<-adding
		const dumps = "SELECT ID FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%' AND TIME > 3"
		release := sync.OnceFunc(func() { close(killed) })
		defer release()
		testdb.Eventually(t, "both readings to outlast the server's timeout", func() error {
			if threads := db.Rows(t, dumps); len(threads) < 2 {
				return fmt.Errorf("only %v have", threads)
			}
			return nil
		})
		for _, thread := range db.Rows(t, dumps) {
			_, _ = db.Query("KILL " + thread[0]) // one of an earlier test may have ended by itself
		}
		release()
		wantError(t, f.failure(), retriable)
		must(t, f.start())
		if events := f.drain(); len(events) != rows {
			t.Errorf("got %d events, want %d", len(events), rows)
		}
	})
}

func TestHalfOpenConnectionIsNoticed(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		t.Parallel()
		db.Exec(t, createKV)
		proxy := testdb.NewProxy(t, db.Server.Addr)
		f := newFollower(t, db.URLVia(proxy), "kv")
		must(t, f.start())
		db.Exec(t, "INSERT INTO kv VALUES (1, 0)")
		f.expect("c kv 1,0")
		proxy.Freeze()
		db.Exec(t, "CREATE TABLE other (filler LONGTEXT)")
		for range 16 { // more than the sockets hold, so that the server's end is stuck in a write
			db.Exec(t, "INSERT INTO other VALUES (REPEAT('x', 1 << 20))")
		}
		db.Exec(t, "INSERT INTO kv VALUES (2, 0)")
		wantError(t, f.failure(), retriable, "heartbeat")
		must(t, f.reconnect())
		f.expect("c kv 2,0")
	})
}

func TestPartialRowImages(t *testing.T) {
	onBoth(t, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, `CREATE TABLE kv (id INT PRIMARY KEY, v INT DEFAULT 4, b TEXT, u INT UNIQUE); INSERT INTO kv VALUES (1, 1, 'b', 1), (2, 2, 'b', 2);
			CREATE TABLE pa (id INT PRIMARY KEY, u INT NOT NULL UNIQUE); INSERT INTO pa VALUES (1, 1);
			CREATE TABLE ch (u INT, FOREIGN KEY (u) REFERENCES pa (u) ON DELETE CASCADE)`)
		f := follow(t, db, "*")
		db.Exec(t, `SET binlog_row_image = MINIMAL; UPDATE kv SET v = 5 WHERE id = 1; DELETE FROM kv WHERE id = 2; INSERT INTO kv (id) VALUES (3);
			DELETE FROM pa; SET binlog_row_image = NOBLOB; UPDATE kv SET v = 6 WHERE id = 1`)
		f.expect("u kv 1,?,?,?>1,5,?,?", "d kv 2,?,?,?", "s kv", "s pa", "u kv 1,5,?,1>1,6,?,1")
	})
}

func TestPartialJSON(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	db.Exec(t, `CREATE TABLE kv (id INT PRIMARY KEY, j JSON); INSERT INTO kv VALUES (1, JSON_OBJECT('f', 3, 'long', REPEAT('x', 99)))`)
	f := follow(t, db, "kv")
	db.Exec(t, `SET binlog_row_value_options = PARTIAL_JSON; UPDATE kv SET j = JSON_SET(j, '$.f', 4)`)
	if cause := f.expect("s kv")[0].Cause(); !strings.Contains(cause, "PARTIAL_JSON") {
		t.Error(cause)
	}
}
