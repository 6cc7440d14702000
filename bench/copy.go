package main

import (
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// copier is a peer that copies a table into PostgreSQL. It does what need not be timed, and
// returns the rest.
type copier struct {
	name    string
	prepare func(target *database) (job func())
}

func copyPostgres(t *trial) []result {
	source := t.source(testdb.Postgres)
	loadOrders(source, t.scaled(2_000_000))
	return raceCopy(t, source, orders,
		copier{"pg_dump | psql", func(target *database) func() {
			return func() { dumpInto(target, source) }
		}},
		copier{"native", func(target *database) func() {
			dumpInto(target, source, "--schema-only")
			subscribe(target, source, []table{orders}, true)
			enableSubscription(target)
			// The clock stops when the copy commits, before the table is handed to the apply worker.
			return func() { target.awaitRow("pg_subscription_rel WHERE srsubstate IN ('f', 's', 'r')", markerPoll) }
		}})
}

func copyMariaDBToPostgres(t *trial) []result {
	source, pgloader := t.source(testdb.MariaDB), t.program(testdb.MariaDB, "pgloader")
	sysbench(source, t.scaled(1_000_000), "oltp_insert", "prepare")
	return raceCopy(t, source, sbtest, copier{"pgloader", func(target *database) func() {
		// pgloader puts the table in a schema named after the source's database.
		target.exec("ALTER DATABASE " + databaseName + " SET search_path = public, " + databaseName)
		target.connect(databaseName)
		return func() {
			t.command(pgloader, "--root-dir", filepath.Dir(target.DataDir), source.url, target.url)
		}
	}})
}

func raceCopy(t *trial, source *database, copied table, peers ...copier) []result {
	want := source.digest(copied)
	source.settle(copied)
	turn := func(contender string, run func(target *database)) {
		target := t.target(testdb.Postgres)
		target.settle()
		run(target)
		t.requireEqual(contender, target.digest(copied), want)
		target.retire()
	}
	results := make([]result, len(peers))
	for i, peer := range peers {
		turn(peer.name, func(target *database) {
			results[i] = result{peer: peer.name, peerElapsed: timed(peer.prepare(target))}
		})
	}
	turn("sqlsync", func(target *database) {
		used := t.syncOnce(source, target)
		for i := range results {
			results[i].sqlsync = used
		}
	})
	return results
}
