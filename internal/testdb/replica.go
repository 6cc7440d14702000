package testdb

import (
	"fmt"
	"strings"
	"testing"
)

// StandbySlot is the physical slot through which a PostgreSQL replica follows its primary.
const StandbySlot = "standby"

// StartReplica gives a database on a server from [Start] one read-only, asynchronous replica, and
// returns the database there. On PostgreSQL 18 it keeps copies of failover slots.
func (d *Database) StartReplica(t testing.TB) *Database {
	t.Helper()
	if d.Engine.IsPostgres() {
		return d.startStandby(t).Database(t, d.Name)
	}
	server := Start(t, d.Engine, Options{Settings: map[string]string{"read-only": "ON", "log-slave-updates": "ON"}})
	follow := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='%s', SOURCE_PASSWORD='%s', SOURCE_AUTO_POSITION=1, SOURCE_SSL=1"
	if d.Engine == MariaDB {
		follow = "CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%d, MASTER_USER='%s', MASTER_PASSWORD='%s', MASTER_USE_GTID=slave_pos"
	}
	server.Database(t, "").Exec(t, fmt.Sprintf(follow, loopback, d.Server.Port, User, Password)+"; START REPLICA")
	replica := server.Database(t, d.Name)
	d.AwaitReplica(t, replica)
	return replica
}

func (d *Database) startStandby(t testing.TB) *Server {
	t.Helper()
	settings := map[string]string{"hot_standby_feedback": "on"}
	if d.Engine == Postgres {
		settings["sync_replication_slots"] = "on"
	}
	return start(t, d.Engine, Options{Settings: settings}, func(s *Instance, _ string) error {
		return s.runAsOwner("pg_basebackup", "--dbname", d.Server.URL("postgres"), "--pgdata", s.DataDir,
			"--write-recovery-conf", "--create-slot", "--slot", StandbySlot, "--checkpoint=fast", "--no-sync", "--no-manifest")
	})
}

// AwaitReplica returns once the replica has applied all that is committed.
func (d *Database) AwaitReplica(t testing.TB, replica *Database) {
	t.Helper()
	end, reached := "SELECT pg_current_wal_flush_lsn()::text", "SELECT (pg_last_wal_replay_lsn() >= '%s')::int"
	switch d.Engine {
	case MySQL:
		end, reached = "SELECT @@global.gtid_executed", "SELECT GTID_SUBSET('%s', @@global.gtid_executed)"
	case MariaDB:
		end, reached = "SELECT @@global.gtid_binlog_pos", "SELECT MASTER_GTID_WAIT('%s', 0) = 0"
	}
	replica.Await(t, fmt.Sprintf(reached, d.Value(t, end)), "1")
}

// Promote makes a replica a primary.
func (d *Database) Promote(t testing.TB) {
	t.Helper()
	if d.Engine.IsPostgres() {
		d.Await(t, "SELECT pg_promote()", "true")
	} else {
		d.Exec(t, "STOP REPLICA; SET GLOBAL read_only = OFF")
	}
}

// Demote makes a primary read-only, and leaves its sessions open.
func (d *Database) Demote(t testing.TB) {
	t.Helper()
	if d.Engine.IsMySQL() {
		d.Exec(t, "SET GLOBAL read_only = ON")
		return
	}
	d.Exec(t, "ALTER SYSTEM SET default_transaction_read_only = on")
	d.Exec(t, "SELECT pg_reload_conf()")
	d.Await(t, "SHOW transaction_read_only", "on")
}

// URLWith returns a URL that lists this database's server, and then another's.
func (d *Database) URLWith(other *Database) string {
	return strings.Replace(d.URL, d.Server.Addr, d.Server.Addr+","+other.Server.Addr, 1)
}
