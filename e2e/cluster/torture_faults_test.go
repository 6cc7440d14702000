package cluster_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// fault breaks something. It returns what mends it, unless sqlsync must get over it by itself.
type fault struct {
	name   string
	strike func(*torture) (mend func())
	// alone is set for a fault that begins from a redundant group, and has its round to itself.
	alone bool
}

var commitRequest = regexp.MustCompile(`(?i)\bcommit\b`)

var faults = []fault{
	{name: "a node is killed", strike: mortal(func(r *torture, n *node) { r.kill(n) })},
	{name: "a node is stopped", alone: true, strike: mortal(func(r *torture, n *node) { r.stop(n) })},
	{name: "a node loses power", strike: mortal(func(r *torture, n *node) { r.cutPower(n) })},
	{name: "a node loses its data directory", alone: true, strike: mortal(func(r *torture, n *node) {
		r.kill(n)
		r.disks[n].erase()
	})},
	{name: "a node's segment is damaged", alone: true, strike: mortal(func(r *torture, n *node) {
		r.kill(n)
		r.missed = !r.disks[n].damage(r.random)
	})},
	{name: "a node freezes", strike: onNode(func(_ *torture, n *node) func() {
		n.freeze()
		return n.wake
	})},
	{name: "a node's disk is full", strike: onNode(func(r *torture, n *node) func() { return r.disks[n].fill() })},
	{name: "members cannot reach a node", strike: onNode(func(_ *torture, n *node) func() {
		n.inbound.block()
		return n.inbound.restore
	})},
	{name: "a node is cut off from everything", strike: onNode(func(r *torture, n *node) func() {
		n.inbound.block()
		n.toSource.Stall(testdb.BothWays)
		n.toTarget.Stall(testdb.BothWays)
		return r.heal
	})},
	{name: "packets are dropped in one direction", strike: onWay(func(r *torture, way *testdb.Proxy) func() {
		way.Stall([]testdb.Direction{testdb.Requests, testdb.Answers}[r.random.IntN(2)])
		return way.Restore
	})},
	{name: "connections are refused", strike: onWay(func(_ *torture, way *testdb.Proxy) func() {
		way.Cut()
		return way.Restore
	})},
	{name: "sockets are left half-open", strike: onWay(func(_ *torture, way *testdb.Proxy) func() {
		way.Freeze()
		return nil
	})},
	{name: "the answer to a COMMIT is lost", strike: onNode(func(_ *torture, n *node) func() {
		n.toTarget.LoseAnswer(commitRequest)
		return nil
	})},
	{name: "a database restarts", strike: onDatabase((*testdb.Server).Stop)},
	{name: "a database crashes", strike: onDatabase((*testdb.Server).Crash)},
	{name: "the config is reloaded", strike: func(r *torture) func() {
		r.batchSize = 1 + r.random.IntN(2000)
		for _, n := range r.nodes {
			n.home.Configure(r, n.config())
		}
		for _, n := range r.running() {
			n.Signal(r, syscall.SIGHUP)
		}
		return nil
	}},
	{name: "the group is handed over", alone: true, strike: func(r *torture) func() {
		r.running()[0].obeys("handover", group)
		return nil
	}},
}

// totalFaults leave no node alive. The target is away first, so that the queues hold changes which
// the source has been told to forget.
var totalFaults = []fault{
	{name: "all nodes lose power", alone: true, strike: total(func(r *torture) { r.cutPower(r.nodes...) })},
	{name: "all nodes are killed", alone: true, strike: total(func(r *torture) { r.kill(r.nodes...) })},
}

func total(end func(*torture)) func(*torture) func() {
	return func(r *torture) func() {
		r.cutTarget()
		time.Sleep(2 * time.Second)
		end(r)
		return func() {
			r.heal()
			r.start(r.nodes...)
		}
	}
}

// victim takes a node that no other fault of this round has: mostly the active. It may find none.
func (r *torture) victim(spared *node) *node {
	free := r.others(append(slices.Clone(r.busy), spared)...)
	if len(free) == 0 {
		return nil
	}
	n := free[r.random.IntN(len(free))]
	if r.random.IntN(3) > 0 {
		if active := r.named(n.group().Active); slices.Contains(free, active) {
			n = active
		}
	}
	r.busy = append(r.busy, n)
	r.Logf("    node %s", n.name)
	return n
}

// miss is the outcome of a fault that found nothing left to break.
func (r *torture) miss() func() {
	r.missed = true
	return nil
}

func onNode(strike func(*torture, *node) func()) func(*torture) func() {
	return func(r *torture) func() { return strike(r, r.victim(nil)) }
}

// mortal makes a fault that ends a node's process. Its mend starts another.
func mortal(end func(*torture, *node)) func(*torture) func() {
	return func(r *torture) func() {
		n := r.victim(r.elder)
		if n == nil {
			return r.miss()
		}
		end(r, n)
		return func() { r.start(n) }
	}
}

// onWay makes a fault of a node's way to the source, to the target, or from the other members.
func onWay(strike func(*torture, *testdb.Proxy) func()) func(*torture) func() {
	return onNode(func(r *torture, n *node) func() {
		way := r.random.IntN(3)
		r.Logf("    %s", []string{"to the source", "to the target", "from members"}[way])
		return strike(r, []*testdb.Proxy{n.toSource, n.toTarget, n.inbound.streams[1]}[way])
	})
}

func onDatabase(end func(*testdb.Server, testing.TB)) func(*torture) func() {
	return func(r *torture) func() {
		side := r.random.IntN(2)
		if r.down[side] {
			side = 1 - side
		}
		if r.down[side] {
			return r.miss()
		}
		server := []*testdb.Server{r.source.Server, r.target.Server}[side]
		r.Logf("    the %s", []string{"source", "target"}[side])
		r.down[side] = true
		end(server, r)
		return func() {
			server.Start(r)
			r.down[side] = false
		}
	}
}

// cutPower ends nodes, and throws away all that they have written and not synced.
func (r *torture) cutPower(nodes ...*node) {
	for _, n := range nodes {
		n.freeze()
	}
	for _, n := range nodes {
		n.awaitFrozen()
		r.disks[n].halt()
		r.kill(n)
		r.disks[n].remount()
	}
}

// awaitFrozen returns once no thread runs, so that the process cannot learn of its disk's end.
func (n *node) awaitFrozen() {
	stopped := regexp.MustCompile(`\) [TZX] `)
	testdb.Eventually(n.c, "the process to stop", func() error {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", n.PID()))
		for _, thread := range threads {
			if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/stat", n.PID(), thread.Name())); err == nil && !stopped.Match(stat) {
				return fmt.Errorf("a thread runs: %s", stat)
			}
		}
		return err
	})
}
