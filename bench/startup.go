package main

import (
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// startUp times the smallest jobs, in which only fixed costs count: a first sync of one row, and a
// later one of another.
func startUp(engine testdb.Engine) workload {
	return workload{"start-up/" + string(engine), func(t *trial) []result {
		source, target := t.anySource(engine), t.target(testdb.Postgres)
		source.exec(createMarker, "INSERT INTO marker VALUES (1)")
		first := t.syncOnce(source, target)
		source.exec("INSERT INTO marker VALUES (2)")
		later := t.syncOnce(source, target)
		t.requireEqual("sqlsync", target.value("SELECT sum(id) FROM marker"), "3")
		return []result{{variant: "first", sqlsync: first}, {variant: "later", sqlsync: later}}
	}}
}
