package election_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	tick = 50 * time.Millisecond
	// Faults begin during stormy, and none lasts through calm.
	stormy, calm = 30 * time.Second, 25 * time.Second
	longestFault = 8 * time.Second
	// maxDrift is how much faster or slower than the arbiter's a node's clock may run.
	maxDrift = 0.04

	// The ends of links are the nodes, by index, and these.
	maxNodes                             = 4
	atArbiter, atSource, atTarget, nEnds = maxNodes, maxNodes + 1, maxNodes + 2, maxNodes + 3
)

// The promises that a schedule can break.
const (
	twoActives = "two actives"
	lostEvent  = "lost event"
	acrossGap  = "takeover across a gap"
	noRecovery = "no recovery"
)

type violation struct{ promise, detail string }

// world is a group, its databases and its network. An event is known by its position alone.
type world struct {
	rules
	*rand.Rand
	now        time.Duration // the arbiter's clock
	redundancy int
	nodes      []*node
	cutUntil   [nEnds][nEnds]time.Duration // from, to
	idleUntil  time.Duration               // the source commits nothing
	timers     []timer

	lease   Lease
	expires time.Duration
	source  struct{ head, forgotten event.Position }
	target  struct {
		applied event.Position
		epoch   uint64
		writer  *term
	}
	// lostAt is the source's head when a disk was last lost.
	lostAt event.Position

	takeovers map[Origin]int
	broken    *violation
}

type timer struct {
	at   time.Duration
	fire func()
}

// simulate runs one schedule.
func simulate(r rules, seed uint64) *world {
	w := &world{rules: r, Rand: rand.New(rand.NewPCG(seed, 0)), takeovers: map[Origin]int{}}
	w.redundancy = min(w.IntN(5), 1)
	for i := range 2 + w.IntN(maxNodes-1) {
		n := &node{world: w, index: i, name: fmt.Sprint("n", seed, "-", i), rate: 1 + maxDrift*float64(w.IntN(3)-1)}
		w.nodes = append(w.nodes, n)
		n.boot()
	}
	var quietUntil time.Duration
	if w.IntN(4) == 0 { // a single node, with a backlog that it has released, becomes the first member
		w.nodes[0].disk = disk{started: true, head: 20, epoch: 1}
		w.source.head, w.source.forgotten, w.lostAt, quietUntil = 20, 20, 20, 5*time.Second
	}
	meanPause := 10 + w.IntN(60)
	for ; w.now < stormy+calm && w.broken == nil; w.now += tick {
		if w.now >= w.idleUntil && w.now < stormy+calm/2 {
			w.source.head++
		}
		if w.now >= quietUntil && w.now < stormy && w.IntN(meanPause) == 0 {
			w.injectFault()
		}
		w.fireTimers()
		first := w.IntN(len(w.nodes))
		for i := range w.nodes {
			w.nodes[(first+i)%len(w.nodes)].step()
		}
		w.checkSafety()
	}
	w.checkRecovery()
	return w
}

func (w *world) after(delay time.Duration, fire func()) {
	w.timers = append(w.timers, timer{w.now + delay, fire})
}

func (w *world) fireTimers() {
	for i := 0; i < len(w.timers); {
		if t := w.timers[i]; t.at <= w.now {
			w.timers = slices.Delete(w.timers, i, i+1)
			t.fire()
		} else {
			i++
		}
	}
}

func (w *world) upTo(limit time.Duration) time.Duration { return time.Duration(w.Int64N(int64(limit))) }

func (w *world) passes(from, to int) bool { return w.now >= w.cutUntil[from][to] }

func (w *world) connects(a, b int) bool { return w.passes(a, b) && w.passes(b, a) }

func (w *world) named(name string) *node {
	for _, n := range w.nodes {
		if n.name == name {
			return n
		}
	}
	return nil
}

func (w *world) injectFault() {
	// Most faults strike where they matter.
	n := w.nodes[w.IntN(len(w.nodes))]
	n = cmp.Or(w.named([]string{w.lease.Holder.Name, w.lease.Holder.Name, w.lease.Standby, ""}[w.IntN(4)]), n)
	lasts := w.upTo(longestFault)
	cut := func(from, to int) { w.cutUntil[from][to] = max(w.cutUntil[from][to], w.now+lasts) }
	cutOff := func(end int) {
		for other := range nEnds {
			cut(other, end)
		}
	}
	switch w.IntN(12) {
	case 0:
		n.crash(lasts >> w.IntN(4))
	case 1, 2:
		if w.mayLoseDisk() {
			n.crash(lasts)
			n.disk, w.lostAt = disk{}, w.source.head
		}
	case 3:
		n.pausedUntil = w.now + lasts
	case 4:
		n.pauseBeforeActing = lasts
	case 5:
		cut(n.index, w.IntN(nEnds))
	case 6:
		cut(w.IntN(nEnds), n.index)
	case 7:
		cutOff(n.index)
	case 8:
		cutOff(atArbiter)
	case 9:
		lasts *= 2
		cutOff(atTarget)
		if w.IntN(2) == 0 {
			w.after(time.Second, func() { w.idleUntil = w.now + lasts/2 })
		}
	case 10:
		if n.process != nil && n.term != nil {
			n.term.handingOver = true
		}
	case 11: // as if the target had once been written under a lease whose row is gone
		w.target.epoch, w.target.writer = w.target.epoch+1000*uint64(w.IntN(2)), nil
	}
}

// mayLoseDisk keeps to what is promised: with a standby, one disk at a time, and the next only
// when all that the last may have held is delivered or on two disks again.
func (w *world) mayLoseDisk() bool {
	return w.redundancy == 0 || max(w.lease.Delivered, w.lease.Mirrored) > w.lostAt || w.lostAt == 0
}

func (w *world) fail(promise, format string, args ...any) {
	if w.broken == nil {
		w.broken = &violation{promise, fmt.Sprintf("at %s: ", w.now) + fmt.Sprintf(format, args...)}
	}
}

func (w *world) leased() (holders []*node) {
	for _, n := range w.nodes {
		if n.leased() {
			holders = append(holders, n)
		}
	}
	return holders
}

func (w *world) checkSafety() {
	if holders := w.leased(); len(holders) > 1 {
		w.fail(twoActives, "%s and %s both rely on a lease", holders[0].name, holders[1].name)
	}
	kept := w.target.applied
	for range w.nodes {
		for _, n := range w.nodes {
			if n.disk.base <= kept {
				kept = max(kept, n.disk.head)
			}
		}
	}
	if kept < w.source.forgotten {
		w.fail(lostEvent, "event %d is released and undelivered, and no disk has it", kept+1)
	}
}

func (w *world) checkRecovery() {
	switch head := w.source.head; {
	case len(w.leased()) != 1:
		w.fail(noRecovery, "nobody is active: %+v", w.lease)
	case w.target.applied != head || w.source.forgotten != head:
		w.fail(noRecovery, "of %d events, %d are delivered and %d released", head, w.target.applied, w.source.forgotten)
	case w.redundancy == 1 && w.lease.Mirrored != head:
		w.fail(noRecovery, "there is no standby with the queue: %+v", w.lease)
	}
	for _, n := range w.nodes {
		if n.disk.started && n.name != w.lease.Holder.Name && n.name != w.lease.Standby {
			w.fail(noRecovery, "the spare %s keeps a queue", n.name)
		}
	}
}
