package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// binlogCases change what a whole server does, so they take turns on one of their own.
var binlogCases = []struct {
	name string
	test func(*pair)
}{
	{"the number of the log file gains a digit", func(p *pair) {
		p.Source.Exec(p, map[testdb.Engine]string{my: "RESET BINARY LOGS AND GTIDS TO 999999", ma: "RESET MASTER TO 999999"}[p.Source.Engine])
		process := p.Follow()
		p.Change("INSERT INTO kv VALUES (3, 0); FLUSH BINARY LOGS; INSERT INTO kv VALUES (4, 0)")
		process.Kill()
		p.Source.Exec(p, "INSERT INTO kv VALUES (5, 0)")
		p.CatchUp()
	}},
	{"the connection is killed within a transaction", func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE log (v int); INSERT INTO log SELECT g FROM "+p.Source.Series(1, 100))
		process := p.Follow()
		reader := p.Source.Value(p, "SELECT max(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
		p.Source.Exec(p, fmt.Sprintf("BEGIN; UPDATE log SET v = v + 1; INSERT INTO log SELECT g FROM %s; COMMIT; KILL %s",
			p.Source.Series(1, testdb.UsualOr(20_000, 200_000)), reader))
		process.Wait(p)
		p.Equal()
	}},
	{"logs are purged while the tables are quiet", func(p *pair) {
		process := p.Follow("--tables", "kv")
		p.Source.Exec(p, "CREATE TABLE noise (v int); INSERT INTO noise VALUES (1); FLUSH BINARY LOGS")
		process.Settle(p)
		process.Stop(p)
		p.purgeLogs()
		p.Source.Exec(p, "DROP TABLE noise; INSERT INTO kv VALUES (3, 0)")
		p.CatchUp("--tables", "kv")
	}},
	{"a log is purged before it is read", func(p *pair) {
		p.CatchUp()
		p.Source.Exec(p, "INSERT INTO kv VALUES (3, 0); FLUSH BINARY LOGS")
		p.purgeLogs()
		p.Source.Exec(p, "INSERT INTO kv VALUES (4, 0)")
		p.expectGapNotJumped("purged")
	}},
	{"prepared transactions count once they commit", func(p *pair) {
		const prepare = "XA START 'g'; INSERT INTO kv VALUES (%d, 0); XA END 'g'; XA PREPARE 'g';"
		process := p.Follow()
		p.Change(fmt.Sprintf(prepare, 3) + "XA ROLLBACK 'g'")
		p.Change(fmt.Sprintf(prepare, 4))
		process.Kill()
		p.Follow()
		p.Expect("SELECT id FROM kv WHERE id > 2", "")
		p.Change("XA COMMIT 'g'")
		p.Expect("SELECT id FROM kv WHERE id > 2", "4")
	}},
	{"a transaction is prepared before the copy", func(p *pair) {
		p.Source.Exec(p, "XA START 'h'; INSERT INTO kv VALUES (3, 0); XA END 'h'; XA PREPARE 'h'")
		process := p.Sync()
		// This gives the copy time to go wrong. Both waiting for the commit and finishing are right.
		process.Command(p, "wait", "--timeout", "2s")
		p.Source.Exec(p, "XA COMMIT 'h'")
		process.Wait(p)
		p.Equal()
	}},
	{"events are compressed", func(p *pair) {
		p.Source.Exec(p, "CREATE TABLE cz (id int PRIMARY KEY, s text)")
		compress := map[testdb.Engine]string{my: "SET binlog_transaction_compression = ON;", ma: "SET GLOBAL log_bin_compress = ON;"}[p.Source.Engine]
		p.Follow()
		p.Change(compress + "INSERT INTO cz VALUES (1, repeat('k', 5000)); UPDATE cz SET id = 2")
	}},
	{"wrong settings are named with their remedy", func(p *pair) {
		p.Source.Exec(p, "SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = MINIMAL")
		p.expectRefusal("binlog_format = 'ROW'", "binlog_row_image = 'FULL'", "binlog_row_metadata = 'FULL'")
		p.Source.Exec(p, "SET GLOBAL binlog_format = 'ROW', GLOBAL binlog_row_image = 'FULL', GLOBAL binlog_row_metadata = 'FULL'")
		p.CatchUp()
	}},
	{"columns move while the log does not name them", func(p *pair) {
		p.CatchUp()
		p.Source.Exec(p, `SET GLOBAL binlog_row_metadata = MINIMAL; INSERT INTO kv VALUES (3, 30);
			ALTER TABLE kv MODIFY v int FIRST; INSERT INTO kv VALUES (40, 4); SET GLOBAL binlog_row_metadata = 'FULL'`)
		if result := p.Once(); result.Code != 0 {
			result.Expect(p, 1, "kv")
			p.Expect("SELECT id FROM kv WHERE v <> id * 10", "")
			p.startOver()
		}
		p.Equal()
	}},
}

func TestBinaryLog(t *testing.T) {
	testdb.OnEngines(t, mysqls, func(t *testing.T, engine testdb.Engine) {
		server := testdb.Start(t, engine, testdb.Options{})
		for _, c := range binlogCases {
			t.Run(c.name, func(t *testing.T) { c.test(kvPair(t, server)) })
		}
	})
}

// purgeLogs removes all of the source's binary logs but the newest.
func (p *pair) purgeLogs() {
	p.Helper()
	testdb.Eventually(p, "the logs to be purged", func() error {
		logs := p.Source.Rows(p, "SHOW BINARY LOGS")
		if len(logs) == 1 {
			return nil
		}
		// A log stays for as long as the thread of a reader that has gone is still on it.
		for thread := range strings.FieldsSeq(p.Source.Text(p, "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")) {
			_, _ = p.Source.Query("KILL " + thread) // it may have ended
		}
		p.Source.Exec(p, "PURGE BINARY LOGS TO '"+logs[len(logs)-1][0]+"'")
		return fmt.Errorf("there are %d", len(logs))
	})
}

func TestSessionThatOverridesTheLogsSettingsIsFollowedOrHolds(t *testing.T) {
	inDirections(t, []direction{{my, li}, {ma, li}}, func(p *pair) {
		p.Source.Exec(p, kvRows+`CREATE TABLE js (id int PRIMARY KEY, n int, j json); INSERT INTO js VALUES (1, 1, '{"f": 3, "long": "enough to stay"}')`)
		process := p.Follow()
		p.Change("SET binlog_row_image = MINIMAL; UPDATE js SET n = 5; UPDATE kv SET id = 3 WHERE id = 2; DELETE FROM kv WHERE id = 1")

		other := testdb.New(p, p.Source.Engine)
		other.Exec(p, kvRows+"SET binlog_format = STATEMENT; DELETE FROM kv")
		p.Change("INSERT INTO kv VALUES (4, 40)")

		overrides := map[string]string{"kv": "SET binlog_format = STATEMENT; DELETE FROM kv"}
		if p.Source.Engine == my {
			overrides["js"] = "SET binlog_row_value_options = PARTIAL_JSON; UPDATE js SET j = JSON_SET(j, '$.f', 4)"
		}
		for table, statements := range overrides {
			p.Source.Exec(p, statements)
			if !p.convergesOrHolds(process, table, "binlog_") {
				process.Kill()
				p.startOver()
				process = p.Follow()
			}
		}
	})
}

func TestFailoverResumesByGTID(t *testing.T) {
	t.Parallel()
	for engine, follow := range map[testdb.Engine]string{
		my: "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1",
		ma: "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos",
	} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			p := onOwnServer(t, engine, nil)
			primary := p.Source.Server
			replica := testdb.Start(t, engine, testdb.Options{Settings: map[string]string{"log-slave-updates": "ON"}})
			promoted := replica.Database(t, p.Source.Name)
			replica.Database(t, "").Exec(t, "FLUSH BINARY LOGS;"+fmt.Sprintf(follow, primary.Port, testdb.User, testdb.Password)+"; START REPLICA")
			proxy := testdb.NewProxy(t, primary.Addr)
			p.From = p.Source.URLVia(proxy)
			process := p.Follow()
			proxy.Cut()
			p.Source.Exec(t, "INSERT INTO kv VALUES (3, 0)")
			promoted.Await(t, "SELECT count(*) FROM kv", "3")
			promoted.Exec(t, "STOP REPLICA; RESET REPLICA ALL; INSERT INTO kv VALUES (4, 0)")
			proxy.Redirect(replica.Addr)
			proxy.Restore()
			process.Wait(t)
			p.Expect("SELECT id FROM kv ORDER BY id", "1 2 3 4")

			// The old primary lacks a transaction that has been applied.
			process.Kill()
			proxy.Redirect(primary.Addr)
			p.Source.Exec(t, "INSERT INTO kv VALUES (5, 0); INSERT INTO kv VALUES (6, 0)")
			p.Once().Expect(t, 1, "sqlsync teardown")
			p.Expect("SELECT id FROM kv ORDER BY id", "1 2 3 4")
		})
	}
}
