package cluster_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
)

// durationVariable sets how long faults are injected, such as 1h.
const durationVariable = "SQLSYNC_TEST_TORTURE"

// torture is a cluster of three under random faults. It is judged only from outside: by reading the
// databases, and by what a webhook receives.
type torture struct {
	*cluster
	random   *rand.Rand
	disks    map[*node]*disk
	clerk    *clerk
	recorder *recorder
	// elder is a node that no fault may kill, so that a leak in it would show.
	elder *node
	// busy holds the nodes that a fault of this round has taken, and down is for source and target.
	busy      []*node
	down      [2]bool
	missed    bool
	batchSize int
	// due is the faults yet to come before any comes again, and struck counts those that came.
	due    []fault
	struck map[string]int
}

func TestTorture(t *testing.T) {
	onEachSource(t, func(t *testing.T, engine testdb.Engine) {
		duration, err := time.ParseDuration(cmp.Or(os.Getenv(durationVariable), "1m"))
		if err != nil {
			t.Fatalf("%s: %v", durationVariable, err)
		}
		r := newTorture(t, engine)
		r.elder = r.nodes[0]
		var usage []usage
		// On a busy machine one round may outlast the last quarter of a short run.
		spared := func(f fault) bool { return r.struck[f.name] == 0 }
		for began := time.Now(); (time.Since(began) < duration || slices.ContainsFunc(totalFaults, spared)) && !t.Failed(); {
			if r.elder != nil && time.Since(began) > duration*3/4 {
				r.elder, r.due = nil, slices.Concat(totalFaults, r.due)
			}
			if r.round() && r.elder != nil {
				usage = append(usage, r.elder.usage())
			}
		}
		r.finish()
		checkFlat(t, usage)
	})
}

func newTorture(t *testing.T, engine testdb.Engine) *torture {
	c := newCluster(t, testdb.Start(t, engine, testdb.Options{}).NewDatabase(t), 2000, "a", "b", "c")
	c.target = testdb.Start(t, engine, testdb.Options{}).NewDatabase(t)
	r := &torture{cluster: c, random: testload.Random(t), disks: map[*node]*disk{}, batchSize: 1000, struck: map[string]int{}}
	c.load.Stop(t) // until the recorder hears of changes
	r.clerk = newClerk(t, c.source)
	r.recorder = newRecorder(t, c.source)
	c.useProxies()
	c.groups = r.groups
	for _, n := range c.nodes {
		r.disks[n] = newDisk(t, n.home.DataDir())
	}
	c.begin()
	c.startLoad()
	r.clerk.start(t, r.random)
	return r
}

func (r *torture) groups(n *node) string {
	// The proxy must be able to read a COMMIT.
	inClear := "?sslmode=disable"
	if r.source.Engine.IsMySQL() {
		inClear = "?ssl-mode=disabled"
	}
	return fmt.Sprintf(`  bank:
    source: %q
    reconnect: {max_delay: 500ms}
    listeners:
      replica: {type: dbsync, tables: ["*"], batch_size: %d, params: {target: %q}}
      recorder: {type: webhook, tables: [ticks, pgbench_history], snapshot: never, params: {url: %q}}
`, r.source.URLVia(n.toSource)+inClear, r.batchSize, r.target.URLVia(n.toTarget)+inClear, r.recorder.url)
}

// round strikes with up to three faults at once, and mends them in any order. Half the time it then
// waits for changes to flow, and reports that; otherwise the next round hits a recovery.
func (r *torture) round() (recovered bool) {
	var mends []func()
	r.busy = nil
	for i := range 1 + r.random.IntN(3) {
		f := r.next()
		if f.alone && i > 0 {
			break
		}
		if f.alone {
			r.roles()
		}
		r.missed = false
		r.Logf("%s %s", time.Now().Format("15:04:05.000"), f.name)
		if mend := f.strike(r); mend != nil {
			mends = append(mends, mend)
		}
		if r.missed {
			break
		}
		r.due = r.due[1:]
		r.struck[f.name]++
		r.pause(time.Second)
		if f.alone {
			break
		}
	}
	r.pause(4 * time.Second)
	for _, i := range r.random.Perm(len(mends)) {
		mends[i]()
	}
	if recovered = r.random.IntN(2) == 0; recovered {
		r.recover()
	}
	return recovered
}

// next returns the fault whose turn it is. Each comes once before any comes again.
func (r *torture) next() fault {
	if len(r.due) == 0 {
		if r.due = slices.Clone(faults); r.elder == nil {
			r.due = append(r.due, totalFaults...)
		}
		r.random.Shuffle(len(r.due), func(i, j int) { r.due[i], r.due[j] = r.due[j], r.due[i] })
	}
	return r.due[0]
}

// pause is part of a fault: it decides what the fault hits, and nothing is asserted about it.
func (r *torture) pause(most time.Duration) { time.Sleep(time.Duration(r.random.Int64N(int64(most)))) }

// recover waits until a tick that is committed after the call has reached both listeners.
func (r *torture) recover() {
	r.Helper()
	want := r.clerk.advance(r)
	testdb.Eventually(r, "a new tick at both listeners", func() error {
		if applied, err := lastTick(r.target); err != nil || applied < want || r.recorder.lastTick() < want {
			return fmt.Errorf("of %d, the target has %d and the recorder %d; %s", want, applied, r.recorder.lastTick(), fmt.Sprint(err, r.describe()))
		}
		return nil
	})
	r.audit.Advance(r)
}

func (r *torture) finish() {
	r.recover()
	r.clerk.stop()
	r.compare()
	r.recorder.compare(r.T, r.source)
	total := 0
	for _, name := range slices.Sorted(maps.Keys(r.struck)) {
		total += r.struck[name]
		r.Logf("%5d times: %s", r.struck[name], name)
	}
	active, _ := r.roles()
	r.Logf("%d faults, %d takeovers, %d transfers, %d schema changes; the totals held at %d reads",
		total, active.group().Epoch-1, r.transfers(r.source), r.clerk.migrations.Load(), r.audit.Stop())
	r.stop(r.running()...)
}
