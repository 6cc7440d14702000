package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	takeoverRounds = 7
	// takeoverLoad is in transactions a second.
	takeoverLoad = 500
	takeoverPoll = 2 * time.Millisecond
)

func clusterWorkloads(engine testdb.Engine) []workload {
	prefix := "cluster/" + string(engine) + "-"
	after := func(name string, signal syscall.Signal) workload {
		return workload{prefix + name, func(t *trial) []result { return takeovers(t, engine, signal) }}
	}
	return []workload{
		after("sigkill", syscall.SIGKILL), after("sigstop", syscall.SIGSTOP), after("sigterm", syscall.SIGTERM),
		{prefix + "catch-up", func(t *trial) []result { return catchUpWithStandby(t, engine) }},
	}
}

// startCluster returns once the nodes, with every setting at its default, have copied a source.
func (t *trial) startCluster(engine testdb.Engine, nodes int) (f *fleet, source oltp, target *database) {
	source, target = t.oltpSource(engine, 200_000), t.target(engine)
	f = t.newFleet(nodes, source.database, target)
	f.start(f.members...)
	f.wait()
	return f, source, target
}

// finish stops the nodes, once the target is seen to equal the source.
func (f *fleet) finish(source oltp, target *database) {
	f.wait()
	f.t.requireEqual("sqlsync", target.digest(source.tables...), source.digest(source.tables...))
	f.stop()
}

// takeovers signals the active of two nodes under load, again and again. The clock runs from the
// signal until the target shows a row that was committed after it, and that the successor wrote.
func takeovers(t *trial, engine testdb.Engine, signal syscall.Signal) []result {
	f, source, target := t.startCluster(engine, 2)
	stopLoad := source.keepBusy(takeoverLoad)
	var times []time.Duration
	markers := 0
	// probe commits a marker, and returns the target's epoch at the moment that it shows there.
	probe := func() (epoch string) {
		markers++
		source.exec(fmt.Sprintf("INSERT INTO marker VALUES (%d)", markers))
		t.await("a marker", takeoverPoll, func() bool {
			epoch = target.value(fmt.Sprintf("SELECT coalesce(max(epoch), 0) FROM sqlsync_checkpoints, marker WHERE id = %d", markers))
			return epoch != "0"
		})
		return epoch
	}
	// An odd number of rounds has a median.
	for range t.scaled(takeoverRounds) | 1 {
		f.awaitRedundancy()
		// The signal may come at any point between two renewals of the lease.
		time.Sleep(2*time.Second + rand.N(time.Second))
		active, _ := f.awaitRedundancy()
		before := probe()
		times = append(times, timed(func() {
			t.check(active.cmd.Process.Signal(signal))
			// A node that drains may still deliver a marker itself.
			t.await("a successor", 0, func() bool { return probe() != before })
		}))
		if signal == syscall.SIGSTOP {
			t.check(active.cmd.Process.Signal(syscall.SIGCONT))
			f.awaitActive("the woken node to be the standby", func(g testnode.Group) bool { return g.Standby == active.name && g.Redundant })
		} else {
			f.collect(active)
			f.start(active)
		}
	}
	stopLoad()
	f.finish(source, target)

	slices.Sort(times)
	f.used.elapsed = times[len(times)/2]
	return []result{{sqlsync: f.used, note: fmt.Sprintf("%d takeovers at %d transactions a second: best %.2f s, median %.2f s, worst %.2f s",
		len(times), takeoverLoad, times[0].Seconds(), f.used.elapsed.Seconds(), slices.Max(times).Seconds())}}
}

// catchUpWithStandby has a single node, and then an active with its standby, work through one
// backlog. Each is started while the source is down, and retries it every 10 ms. The clock runs
// from the moment that the source is up again until the backlog's last row is on the target. So
// that the standby is connected by then, the lease is kept on the target's server.
func catchUpWithStandby(t *trial, engine testdb.Engine) []result {
	const retry = "reconnect: {strategy: fixed, delay: 10ms}"
	source := t.oltpSource(engine, 1_000_000)
	targets := []*database{t.target(engine), t.target(engine)}
	fleets := []*fleet{
		t.newFleet(1, source.database, targets[0], retry),
		t.newFleet(2, source.database, targets[1], retry, fmt.Sprintf("arbiter: %q", targets[1].url)),
	}
	for i, f := range fleets {
		f.start(f.members...)
		f.wait()
		f.awaitRedundancy()
		f.stop()
		f.used = cost{}
		if engine.IsPostgres() {
			targets[i].exec("VACUUM (FREEZE, ANALYZE)")
		}
	}
	transactions := t.scaled(200_000)
	source.backlog(transactions)
	source.exec("INSERT INTO marker VALUES (1)")

	digests := make([]string, len(fleets))
	var mirrored time.Duration
	for i, f := range fleets {
		target := targets[i]
		target.digest(source.tables...)
		t.check(source.Stop())
		target.settle(source.tables...)
		f.start(f.members...)
		_, before := f.awaitRedundancy()
		t.check(source.Start())
		f.used.elapsed = timed(func() { target.awaitRow(marker.name, markerPoll) })
		mirrored = timed(func() {
			if _, after := f.awaitRedundancy(); after.Epoch != before.Epoch {
				t.check(fmt.Errorf("the epoch went from %d to %d while catching up", before.Epoch, after.Epoch))
			}
		})
		f.stop()
		digests[i] = target.digest(source.tables...)
		target.retire()
	}

	source.connect(databaseName)
	want := source.digest(source.tables...)
	t.requireEqual("the single node", digests[0], want)
	t.requireEqual("the cluster", digests[1], want)
	return []result{{sqlsync: fleets[1].used, peer: "single node", peerElapsed: fleets[0].used.elapsed,
		note: fmt.Sprintf("%d transactions; the group was redundant %.2f s after the last", transactions, mirrored.Seconds())}}
}

// saturated counts the takeovers among three nodes, while pgbench runs as fast as it can and two
// busy loops compete for each core.
func saturated(t *trial) []result {
	f, source, target := t.startCluster(testdb.Postgres, 3)
	_, before := f.awaitRedundancy()
	stops := []func(){source.keepBusy(0)}
	for range 2 * runtime.NumCPU() {
		stops = append(stops, t.background("sh", "-c", "while :; do :; done"))
	}
	length := time.Duration(t.scaled(600)) * time.Second
	end := time.Now().Add(length)
	t.await("the end of the run", time.Second, func() bool { return time.Now().After(end) })
	for _, stop := range stops {
		stop()
	}
	_, after := f.awaitRedundancy()
	f.finish(source, target)
	f.used.elapsed = length
	return []result{{sqlsync: f.used, note: fmt.Sprintf("%d takeovers in %s, over %s transactions",
		after.Epoch-before.Epoch, length, source.value("SELECT count(*) FROM pgbench_history"))}}
}
