package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const steadyRate = 2000 // transactions a second

// commitToVisible measures how long a commit takes to show on the target, beside a steady load. Its times
// are the 99th percentiles. A busy machine may not reach the rate, so the one reached is shown.
func commitToVisible(engine testdb.Engine) workload {
	return workload{"latency/" + string(engine), func(t *trial) []result {
		source := t.oltpSource(engine, 1_000_000)
		source.exec("DROP TABLE marker")
		replica, resume := nativeReplica(source.database, source.tables, 0)
		probes, next := t.scaled(1500), 0
		measure := func(target *database) (waits []time.Duration, rate float64) {
			source.settle(source.tables...)
			before, began := source.commits(), time.Now()
			defer source.keepBusy(steadyRate)()
			for range probes {
				time.Sleep(5 * time.Millisecond)
				next++
				source.exec(fmt.Sprintf("INSERT INTO marker VALUES (%d)", next))
				waits = append(waits, timed(func() { target.awaitRow(fmt.Sprint("marker WHERE id = ", next), 500*time.Microsecond) }))
			}
			slices.Sort(waits)
			return waits, float64(source.commits()-before) / time.Since(began).Seconds()
		}
		resume()
		native, nativeRate := measure(replica)
		replica.retire()

		target := t.target(engine)
		t.syncOnce(source.database, target)
		target.digest(source.tables...)
		target.settle(source.tables...)
		running := t.startSync(source.database, target, "--http", "off")
		next++
		source.exec(fmt.Sprintf("INSERT INTO marker VALUES (%d)", next))
		target.awaitRow(fmt.Sprint("marker WHERE id = ", next), markerPoll)
		ours, rate := measure(target)
		used := running.stop()
		t.syncOnce(source.database, target)
		t.requireEqual("sqlsync", target.digest(source.tables...), source.digest(source.tables...))

		at := func(waits []time.Duration, percent int) time.Duration {
			return waits[len(waits)*percent/100].Round(100 * time.Microsecond)
		}
		used.elapsed = at(ours, 99)
		return []result{{sqlsync: used, peer: "native", peerElapsed: at(native, 99), note: fmt.Sprintf(
			"median %s and p99 %s at %.0f transactions a second; native %s and %s at %.0f",
			at(ours, 50), at(ours, 99), rate, at(native, 50), at(native, 99), nativeRate)}}
	}}
}
