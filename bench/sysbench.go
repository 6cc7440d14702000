package main

import (
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var sbtest = table{"sbtest1", []string{"id", "k", "c", "pad"}}

// replicas holds, for each engine, the tuning of its native replica and the statement that points
// the replica at a port, with a user and password.
var replicas = map[testdb.Engine]struct {
	tuning settings
	follow string
}{
	testdb.MariaDB: {
		settings{"slave_parallel_threads": "4", "innodb_flush_log_at_trx_commit": "2", "sync_binlog": "0"},
		`CHANGE MASTER TO master_host = '127.0.0.1', master_port = %d, master_user = '%s', master_password = '%s',
			master_use_gtid = slave_pos`,
	},
	testdb.MySQL: {
		settings{"replica_parallel_workers": "4", "innodb_flush_log_at_trx_commit": "2", "sync_binlog": "0"},
		`CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = %d, source_user = '%s', source_password = '%s',
			source_auto_position = 1, get_source_public_key = 1`,
	},
}

// sysbenchCatchUps returns the workloads of one engine, each with a backlog of so many row changes.
func sysbenchCatchUps(engine testdb.Engine, changes int) []workload {
	backlog := func(name, script string, transactions int) workload {
		return workload{string(engine) + "/" + name, func(t *trial) []result {
			return raceReplica(t, engine, script, t.scaled(transactions))
		}}
	}
	return []workload{
		backlog("write-only", "oltp_write_only", changes/4),
		backlog("updates", "oltp_update_non_index", changes),
		backlog("inserts", "oltp_insert", changes),
	}
}

func raceReplica(t *trial, engine testdb.Engine, script string, transactions int) []result {
	source, rows := t.source(engine), t.scaled(500_000)
	sysbench(source, rows, script, "prepare")
	return race(source, []table{sbtest}, func() { sysbenchBacklog(source, rows, script, transactions) }, conditions{})
}

// binlogReplica returns a paused replica of a source whose last statement made the marker, and what
// resumes it. It gets the tables by replaying the source's log from its start, CREATE DATABASE included.
func binlogReplica(source *database, distance time.Duration) (replica *database, resume func()) {
	kind := replicas[source.Engine]
	replica = source.t.target(source.Engine, kind.tuning)
	replica.connect("")
	replica.exec("SET sql_log_bin = 0", "DROP DATABASE "+databaseName,
		fmt.Sprintf(kind.follow, source.away(distance).Port, testdb.User, testdb.Password), "START REPLICA")
	replica.awaitRow("information_schema.tables WHERE table_name = 'marker'", 10*markerPoll)
	replica.exec("STOP REPLICA")
	replica.connect(databaseName)
	return replica, func() { replica.exec("START REPLICA") }
}

func sysbenchBacklog(source *database, rows int, script string, transactions int) {
	defer source.relaxFlushing()()
	sysbench(source, rows, script, "--threads=4", "--time=0", fmt.Sprint("--events=", transactions), "run")
}

func sysbench(d *database, rows int, script string, args ...string) {
	d.t.command(d.t.program(testdb.MariaDB, "sysbench"), sysbenchArguments(d, rows, script, args...)...)
}

func sysbenchArguments(d *database, rows int, script string, args ...string) []string {
	return append([]string{script,
		"--db-driver=mysql", "--mysql-host=127.0.0.1", fmt.Sprint("--mysql-port=", d.Port), "--mysql-db=" + databaseName,
		"--mysql-user=" + testdb.User, "--mysql-password=" + testdb.Password,
		"--tables=1", fmt.Sprint("--table-size=", rows), "--rand-type=uniform"}, args...)
}
