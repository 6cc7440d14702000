package election_test

import (
	"cmp"
	"fmt"
	"time"

	. "github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	evictAfter     = 1400 * time.Millisecond
	requestTimeout = time.Second
	linkSilence    = 2 * time.Second
	// pace is the most events that move anywhere in a tick. The source makes one.
	pace = 8
)

// disk holds the events after base, up to head. All up to base are delivered.
type disk struct {
	started    bool
	base, head event.Position
	epoch      uint64
}

// node plays a coordinator and its pipeline. Between deciding and acting, anything can happen.
type node struct {
	*world
	index int
	name  string
	rate  float64
	disk  disk

	pausedUntil, pauseBeforeActing time.Duration
	*process                       // nil while it is down
}

// process is what a crash takes away.
type process struct {
	id     ID
	booted time.Duration
	gossip [maxNodes]rumor
	// next is what the coordinator is about to do, once its clock has reached due.
	next                    func()
	due                     time.Duration
	watchedSince, watchedAt time.Duration
	heard                   uint64
	term                    *term
	session                 *standby // the one that may write to the disk
}

type rumor struct {
	Member
	until time.Duration
}

type term struct {
	lease                       Lease
	validUntil                  time.Duration
	releasable                  event.Position
	proven, unsure, handingOver bool
	standby                     *standby
}

// standby is the active's link to its standby.
type standby struct {
	peer         *node
	connected    bool
	refill       *disk
	acknowledged event.Position
	workedAt     time.Duration
}

func (n *node) clock() time.Duration { return time.Duration(float64(n.now) * n.rate) }

func (n *node) awake() bool { return n.process != nil && n.now >= n.pausedUntil }

func (n *node) leased() bool {
	return n.process != nil && n.term != nil && n.clock() < n.term.validUntil
}

func (n *node) boot() {
	n.process = &process{id: ID{Name: n.name, Instance: fmt.Sprint(n.now)}, booted: n.now, watchedAt: -time.Hour}
}

func (n *node) crash(lasts time.Duration) {
	if n.process != nil {
		n.process = nil
		n.after(lasts+tick, n.boot)
	}
}

func (n *node) step() {
	if !n.awake() {
		return
	}
	for _, peer := range n.nodes {
		if peer == n || peer.awake() && n.connects(n.index, peer.index) && n.IntN(4) == 0 {
			n.gossip[peer.index] = rumor{Member{ID: peer.id, CanHost: true, Started: peer.disk.started, Active: peer.term != nil}, n.now + evictAfter}
		}
	}
	if n.term != nil {
		n.capture()
		n.mirror()
		n.deliver()
	}
	if n.clock() < n.due {
		return
	}
	switch act := n.next; {
	case act != nil && n.pauseBeforeActing > 0:
		n.pausedUntil, n.pauseBeforeActing = n.now+n.pauseBeforeActing, 0
	case act != nil:
		n.next = nil
		act()
	case n.term != nil:
		n.renew()
	default:
		n.follow()
	}
}

func (n *node) members() []Member {
	members := make([]Member, 0, maxNodes)
	for _, r := range n.gossip {
		if n.now < r.until {
			members = append(members, r.Member)
		}
	}
	return members
}

// read returns the lease and what else the node knows, if the arbiter answers.
func (n *node) read() (View, bool) {
	if !n.connects(n.index, atArbiter) {
		n.watchedAt = -time.Hour
		return View{}, false
	}
	if n.clock()-n.watchedAt > TTL {
		n.watchedSince = n.clock()
	}
	n.watchedAt = n.clock()
	members := n.members()
	return View{
		Group: "shop", Self: n.id, Members: members, Lease: n.lease, Remaining: n.expires - n.now, KnowsKey: true, Disk: n.describeDisk(),
		Watched: n.clock() - n.watchedSince, AwaitsPeers: n.now-n.booted < 10*time.Second && len(members) < len(n.nodes),
	}, true
}

func (n *node) describeDisk() Disk {
	return Disk{Stream: "stream", Started: n.disk.started, Complete: true, Head: n.disk.head, Epoch: max(n.disk.epoch, n.heard)}
}

// swap sends a compare-and-set at the node's next step. It may be lost, arrive long after the node
// has given up or died, or lose its answer.
func (n *node) swap(old, next Lease, ttl time.Duration, then func(written Lease, validUntil time.Duration, ok bool)) {
	p, validUntil := n.process, n.clock()+n.validity
	next.Revision = old.Revision + 1
	n.next = func() {
		p.due, p.next = n.clock()+requestTimeout, func() { then(old, 0, false) }
		if !n.passes(n.index, atArbiter) {
			return
		}
		var delay time.Duration
		if n.now < stormy && n.IntN(50) == 0 {
			delay = n.upTo(2 * TTL)
		}
		n.after(delay, func() {
			ok := n.lease.Revision == old.Revision
			if ok {
				n.lease, n.expires = next, n.now+ttl
			}
			if delay < requestTimeout/2 && n.passes(atArbiter, n.index) {
				p.due, p.next = 0, func() { then(next, validUntil, ok) }
			}
		})
	}
}

func (n *node) follow() {
	v, ok := n.read()
	switch d := n.decide(v); {
	case ok && d.Take():
		n.next = func() { n.takeOver(v, d.Origin) }
	case ok && n.mayDiscard(v):
		n.next = func() { n.disk, n.session = disk{epoch: n.disk.epoch}, nil }
	case d.Wait > 0:
		n.due = n.clock() + min(d.Wait, PollEvery)
	default:
		n.due = n.clock() + PollEvery
	}
}

func (n *node) takeOver(v View, origin Origin) {
	n.session, v.Disk = nil, n.describeDisk()
	if n.decide(v).Origin != origin {
		return
	}
	next := n.succeed(v)
	next = next.WithStandby(n.chooseStandby(next, Mirror{Standby: v.Lease.Standby}))
	n.swap(v.Lease, next, TTL, func(lease Lease, validUntil time.Duration, ok bool) {
		if !ok {
			return
		}
		if origin == Delivered {
			n.disk = disk{started: true, base: lease.Delivered, head: lease.Delivered}
		}
		n.disk.epoch = lease.Epoch
		n.takeovers[origin]++
		n.term = &term{validUntil: validUntil}
		n.adopt(lease)
	})
}

func (n *node) chooseStandby(lease Lease, current Mirror) string {
	if n.redundancy == 0 || !lease.Started {
		return ""
	}
	return ChooseStandby("shop", n.name, n.members(), current)
}

// adopt takes note of the node's own lease, and mirrors to the standby that it names.
func (n *node) adopt(lease Lease) {
	t, peer := n.term, n.named(lease.Standby)
	if t.lease = lease; peer == nil {
		t.standby = nil
	} else if t.standby == nil || t.standby.peer != peer {
		t.standby = &standby{peer: peer, workedAt: n.now}
	}
}

func (n *node) renew() {
	t := n.term
	if t.unsure {
		v, ok := n.read()
		if n.due = n.clock() + PollEvery; !ok {
			return
		}
		if v.Lease.Holder != n.id || v.Lease.Epoch != t.lease.Epoch {
			n.term = nil
			return
		}
		n.adopt(v.Lease)
	}
	s := cmp.Or(t.standby, &standby{workedAt: n.now})
	next, ttl, began := t.lease, TTL, n.clock()
	var safe event.Position
	if next.Started || t.proven {
		progress := Progress{Head: n.disk.head, Mirrored: s.acknowledged, Delivered: n.disk.base}
		next, safe = n.advance(next, progress), n.safe(progress)
	}
	next = next.WithStandby(n.chooseStandby(next, Mirror{Standby: next.Standby, Connected: s.connected, FailingFor: n.now - s.workedAt}))
	if t.handingOver {
		next, ttl, t.validUntil = next.GiveUp(next.Standby), 0, 0
	}
	n.swap(t.lease, next, ttl, func(lease Lease, validUntil time.Duration, ok bool) {
		switch t.unsure = !ok; {
		case n.term != t:
		case ttl == 0:
			n.term = nil
		case ok:
			t.validUntil, t.releasable, n.due = validUntil, max(t.releasable, safe), began+RenewEvery
			n.adopt(lease)
		}
	})
}

// capture also releases, which may reach the source long after the lease has gone.
func (n *node) capture() {
	if !n.leased() || !n.connects(n.index, atSource) {
		return
	}
	if n.disk.head < n.source.forgotten {
		n.fail(acrossGap, "%s captures after %d, and the source has forgotten up to %d", n.name, n.disk.head, n.source.forgotten)
	}
	n.term.proven, n.disk.started, n.disk.head = true, true, min(n.disk.head+pace, n.source.head)
	if released := n.term.releasable; released > n.source.forgotten && n.IntN(4) == 0 {
		n.after(n.upTo(1<<n.IntN(4)*TTL/4), func() { n.source.forgotten = max(n.source.forgotten, released) })
	}
}

// deliver plays a listener that its target fences, and that therefore needs no lease.
func (n *node) deliver() {
	t, target := n.term, &n.target
	switch epoch := t.lease.Epoch; {
	case !t.lease.Started || !n.connects(n.index, atTarget):
	case epoch < target.epoch:
		n.term, n.heard = nil, target.epoch
	case epoch == target.epoch && target.writer != nil && target.writer != t:
		n.fail(twoActives, "the target cannot tell %s from the last writer: both have epoch %d", n.name, epoch)
	case target.applied < n.disk.base:
		n.fail(acrossGap, "%s delivers after %d to a target that has %d", n.name, n.disk.base, target.applied)
	default:
		target.epoch, target.writer = epoch, t
		target.applied = max(target.applied, min(target.applied+pace, n.disk.head))
		n.disk.base = min(target.applied, n.disk.head)
	}
}

func (n *node) mirror() {
	s := n.term.standby
	if s == nil {
		return
	}
	peer := s.peer
	if !peer.awake() || !n.passes(n.index, peer.index) || peer.session != s && !n.connect(s) {
		if n.now-s.workedAt > linkSilence {
			s.connected, s.acknowledged = false, 0
		}
		return
	}
	filled := cmp.Or(s.refill, &peer.disk)
	if filled.head < n.disk.base { // it has fallen behind what is trimmed
		s.refill = &disk{started: true, head: n.disk.base, epoch: filled.epoch}
		filled = s.refill
	}
	filled.base, filled.head = n.disk.base, min(filled.head+pace, n.disk.head)
	if s.refill != nil && filled.head >= min(peer.disk.head, n.disk.head) {
		peer.disk, s.refill = *filled, nil
	}
	if n.passes(peer.index, n.index) {
		if s.connected, s.workedAt, s.acknowledged = true, n.now, 0; s.refill == nil {
			s.acknowledged = peer.disk.head
		}
	}
}

// connect asks the standby's coordinator, which answers only between its own steps.
func (n *node) connect(s *standby) bool {
	peer, epoch := s.peer, n.term.lease.Epoch
	if peer.next != nil || peer.term != nil || epoch < peer.disk.epoch || !n.passes(peer.index, n.index) {
		return false
	}
	if v, ok := peer.read(); !ok || !Admits(v.Lease, peer.name, n.name, epoch) {
		return false
	}
	peer.session, peer.disk.epoch, s.refill = s, epoch, nil
	if isPrefix := peer.disk.started && peer.disk.head <= n.disk.head && n.IntN(2) == 0; !isPrefix {
		s.refill = &disk{started: true, head: n.disk.base, epoch: epoch}
	}
	return true
}
