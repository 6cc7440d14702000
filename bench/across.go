package main

import (
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// across catches up through one backlog from each of two engines into each. The peer of a run
// across them is the slower of the two runs within one.
func across(t *trial) (results []result) {
	engines := []testdb.Engine{testdb.Postgres, testdb.MariaDB}
	var within time.Duration
	for _, from := range engines {
		for _, to := range engines {
			used := catchUpOnce(t, from, to)
			if from == to {
				within = max(within, used.elapsed)
			} else {
				results = append(results, result{variant: fmt.Sprint(from, " to ", to), sqlsync: used, peer: "within one engine"})
			}
		}
	}
	for i := range results {
		results[i].peerElapsed = within
	}
	return results
}

func catchUpOnce(t *trial, from, to testdb.Engine) cost {
	source, target, tables := t.source(from), t.target(to), integerKeys.tables
	backlog := integerKeys.load(source)
	sync := func() cost {
		return t.start("sync", "--once", "--data-dir", fmt.Sprint(t.dataDir, "/", from, "-", to), source.url, target.url).wait()
	}
	sync()
	if to.IsPostgres() {
		target.exec("VACUUM (FREEZE, ANALYZE)")
	}
	target.digest(tables...)
	backlog()
	source.settle(tables...)
	target.settle(tables...)
	used := sync()
	t.requireEqual("sqlsync", target.digest(tables...), source.digest(tables...))
	source.retire()
	target.retire()
	return used
}
