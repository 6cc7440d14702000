package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var polled = table{"polled", []string{"id", "version", "payload"}}

// Polling is timed at two sizes, to show that its memory does not grow.
var pollWorkloads = []workload{
	{"poll/1m", func(t *trial) []result { return pollAndCount(t, t.scaled(1_000_000)) }},
	{"poll/10m", func(t *trial) []result { return pollAndCount(t, t.scaled(10_000_000)) }},
	{"poll/dbsync-1m", func(t *trial) []result { return pollAndApply(t, t.scaled(1_000_000)) }},
	{"poll/dbsync-10m", func(t *trial) []result { return pollAndApply(t, t.scaled(10_000_000)) }},
}

// pollAndCount races the server's reading of the table, with a listener that does nothing.
func pollAndCount(t *trial, rows int) []result {
	source := loadPolled(t, rows)
	counter := countingOutlet("nothing", 1)(t, t.dataDir)
	results, changes := traverseTwice(t, source, rows, counter.binary, counter.definition)
	if got := counter.received(); got != rows+changes {
		t.check(fmt.Errorf("the listener received %d events of %d", got, rows+changes))
	}
	reading := timed(func() {
		t.command(t.program(testdb.Postgres, "psql"), "-c", `\copy polled TO '`+os.DevNull+`'`, source.url)
	})
	for i := range results {
		results[i].peer, results[i].peerElapsed = `psql \copy`, reading
	}
	return results
}

func pollAndApply(t *trial, rows int) []result {
	source, target := loadPolled(t, rows), t.target(testdb.Postgres)
	results, _ := traverseTwice(t, source, rows, t.binary, fmt.Sprintf("type: dbsync, params: {target: %q}", target.url))
	t.requireEqual("sqlsync", target.digest(polled), source.digest(polled))
	return results
}

func loadPolled(t *trial, rows int) *database {
	t.check(os.MkdirAll(t.dataDir, 0o700))
	source := t.source(testdb.Postgres)
	source.exec(
		fmt.Sprintf("CREATE UNLOGGED TABLE polled AS SELECT id::bigint, 0 AS version, repeat(id::text, 8) AS payload FROM generate_series(1, %d) id", rows),
		"ALTER TABLE polled ADD PRIMARY KEY (id)", "VACUUM ANALYZE polled")
	return source
}

// traverseTwice times the first traversal, and another after a row in a hundred has changed or gone.
func traverseTwice(t *trial, source *database, rows int, binary, listener string) (results []result, changes int) {
	path := filepath.Join(t.dataDir, "sqlsync.yaml")
	t.check(os.WriteFile(path, fmt.Appendf(nil, "groups:\n  bench:\n    source: {type: poll, params: {url: %q}}\n    listeners:\n      l: {%s}\n", source.url, listener), 0o600))
	traverse := func(variant string) result {
		source.settle()
		spent := t.startProgram(binary, "run", "-c", path, "--once").wait()
		return result{variant: variant, sqlsync: spent, note: fmt.Sprintf("%.0f rows a second; %.0f MiB of fingerprints",
			float64(rows)/spent.elapsed.Seconds(), mebibytes(allocatedSize(filepath.Join(t.dataDir, "sqlsync-data/groups/bench/source"))))}
	}
	first := traverse("first")
	source.exec("UPDATE polled SET version = 1 WHERE id % 200 = 100", "DELETE FROM polled WHERE id % 200 = 0")
	return []result{first, traverse("again")}, rows / 100
}
