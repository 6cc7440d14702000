package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// marker gets its only row at the end of a backlog, which tells when a peer has caught up.
var marker = table{"marker", []string{"id"}}

const (
	createMarker = "CREATE TABLE marker (id int PRIMARY KEY)"
	markerPoll   = 10 * time.Millisecond
)

// conditions are what a race is run under.
type conditions struct {
	// distance is the time of a round trip from sqlsync to its target, and from the replica to its source.
	distance time.Duration
	// checked gives sqlsync a PostgreSQL user who may not switch off foreign-key checks.
	checked bool
}

// way returns the target as sqlsync is to reach it.
func (c conditions) way(target *database) *database {
	way := target.away(c.distance)
	if c.checked {
		target.exec("CREATE USER plain PASSWORD '"+testdb.Password+"'", "ALTER DATABASE "+databaseName+" OWNER TO plain")
		way.url = strings.Replace(way.url, testdb.User+":", "plain:", 1)
	}
	return way
}

// nativeReplica adds the marker to a source, and returns a paused replica with what resumes it.
// That returns when the replica's clock should start.
func nativeReplica(source *database, tables []table, distance time.Duration) (replica *database, resume func()) {
	source.exec(createMarker)
	if source.Engine.IsPostgres() {
		return subscriber(source, tables, distance)
	}
	return binlogReplica(source, distance)
}

// relaxFlushing spares a backlog the wait for its source's disk, until the result is called.
func (d *database) relaxFlushing() (restore func()) {
	undo := []string{"ALTER SYSTEM RESET synchronous_commit", "SELECT pg_reload_conf()"}
	if d.Engine.IsPostgres() {
		d.exec("ALTER SYSTEM SET synchronous_commit = off", "SELECT pg_reload_conf()")
	} else {
		undo = []string{d.value("SELECT concat('SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL sync_binlog = ', @@sync_binlog)")}
		d.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 2, GLOBAL sync_binlog = 0")
	}
	return func() { d.exec(undo...) }
}

// race has sqlsync and a native replica each catch up through one backlog.
func race(source *database, loaded []table, backlog func(), under conditions) []result {
	t, tables := source.t, append(slices.Clone(loaded), marker)
	replica, resume := nativeReplica(source, tables, under.distance)
	before := source.digest(tables...)
	target := t.target(source.Engine)
	way := under.way(target)
	t.syncOnce(source, way)
	for name, d := range map[string]*database{"native": replica, "sqlsync": target} {
		if d.Engine.IsPostgres() {
			d.exec("VACUUM (FREEZE, ANALYZE)")
		}
		t.requireEqual(name, d.digest(tables...), before)
	}

	backlog()
	source.exec("INSERT INTO marker VALUES (1)")
	for _, d := range []*database{source, replica, target} {
		d.settle(tables...)
	}

	resume()
	native := timed(func() { replica.awaitRow(marker.name, markerPoll) })
	replicated := replica.digest(tables...)
	replica.retire()

	target.settle(tables...)
	used := t.syncOnce(source, way)

	// Reading the source prunes its pages, which lengthens its log, so this waits for both timings.
	after := source.digest(tables...)
	t.requireEqual("native", replicated, after)
	t.requireEqual("sqlsync", target.digest(tables...), after)
	return []result{{sqlsync: used, peer: "native", peerElapsed: native}}
}

// shapeWorkloads race each shape on an engine, and some under harder conditions too.
func shapeWorkloads(engine testdb.Engine) (all []workload) {
	add := func(name string, s shape, under conditions) {
		all = append(all, workload{fmt.Sprintf("%s-shapes/%s", engine, name), func(t *trial) []result {
			source := t.source(engine)
			return race(source, s.tables, s.load(source), under)
		}})
	}
	for _, s := range shapes {
		add(s.name, s, conditions{})
	}
	if engine.IsPostgres() {
		add("foreign-keys-checked", related, conditions{checked: true})
	}
	add("20-ms-away", integerKeys, conditions{distance: 20 * time.Millisecond})
	return all
}
