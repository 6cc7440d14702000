package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Listeners race the server's own decoding of a backlog, which no reader of its log can pass. Each
// has a stream of its own, and is checked to have received every change.
var listenerWorkloads = append(
	onPostgresLoads("listeners", func(t *trial, load postgresLoad) []result {
		results := raceDecoding(t, load, countingOutlet("nothing", 1), countingOutlet("ten", 10), jsonlOutlet)
		one, ten := results[0].sqlsync.cpu, results[1].sqlsync.cpu
		results[1].note = fmt.Sprintf("ten listeners take %.2f times the CPU of one", ten.Seconds()/one.Seconds())
		return results
	}),
	workload{"listeners/others", func(t *trial) []result {
		return raceDecoding(t, pgbenchLoad(t), webhookOutlet, execOutlet, natsOutlet, kafkaOutlet)
	}},
)

// outlet is a group's listeners, and what they deliver to.
type outlet struct {
	name, binary string
	listeners    int
	// definition is the YAML of a listener's type and parameters.
	definition string
	// received counts the events of all listeners.
	received func() int
}

// newOutlet sets up an outlet for a node whose config file is in dir.
type newOutlet func(t *trial, dir string) outlet

func raceDecoding(t *trial, load postgresLoad, makers ...newOutlet) (results []result) {
	var outlets []outlet
	var runs []func() cost
	for i, maker := range makers {
		dir := filepath.Join(t.dataDir, fmt.Sprint(i))
		t.check(os.MkdirAll(dir, 0o700))
		o := maker(t, dir)
		config := fmt.Sprintf("groups:\n  bench:\n    source: %q\n    listeners:\n", load.source.url)
		for n := range o.listeners {
			config += fmt.Sprintf("      l%d: {snapshot: never, %s}\n", n, o.definition)
		}
		path := filepath.Join(dir, "sqlsync.yaml")
		t.check(os.WriteFile(path, []byte(config), 0o600))
		run := func() cost { return t.startProgram(o.binary, "run", "-c", path, "--once").wait() }
		run()
		outlets, runs = append(outlets, o), append(runs, run)
	}
	load.source.exec("CREATE PUBLICATION peer FOR ALL TABLES", "SELECT pg_create_logical_replication_slot('peer', 'pgoutput')")
	load.backlog()
	load.source.settle()

	decode := func() {
		load.source.value("SELECT count(*) FROM pg_logical_slot_peek_binary_changes('peer', NULL, NULL, 'proto_version', '1', 'publication_names', 'peer')")
	}
	decode() // so that everyone finds the log in memory
	decoding := timed(decode)
	for i, o := range outlets {
		syscall.Sync()
		results = append(results, result{variant: o.name, sqlsync: runs[i](), peer: "decoding", peerElapsed: decoding})
		if got, want := o.received(), o.listeners*load.changes; got != want {
			t.check(fmt.Errorf("%s received %d events of %d", o.name, got, want))
		}
	}
	return results
}
