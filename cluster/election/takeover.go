package election

import (
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// claimGrace is added for a holder that gossip knows to be alive: it may only be slow.
	claimGrace = 3 * time.Second
	// outageGrace lets a holder renew once the arbiter answers again.
	outageGrace = 1500 * time.Millisecond
	// peerGrace is how long a node that has just started waits for the peers that it lists.
	peerGrace = 2 * time.Second
	// standbyTurn and spareTurn are how long the standby, and each other member, has before the next.
	standbyTurn = time.Second
	spareTurn   = 500 * time.Millisecond
)

// Disk is what a member keeps of a group.
type Disk struct {
	// Stream is the queue's or, without one, the id that this member would give a new stream.
	Stream string
	// Started is set if there is a queue, and Complete if it holds all from its cursors to Head.
	Started, Complete bool
	Head              event.Position
	// Parked is set if it may hold the second copy of a dead letter. LacksParked is set if it lacks
	// one that the source may have forgotten.
	Parked, LacksParked bool
	// Epoch is the highest that this member has heard of, also from a target.
	Epoch uint64
}

// View is what a member that is not active knows, just after it has read the lease.
type View struct {
	Group   string
	Self    ID
	Disk    Disk
	Members []Member
	Lease   Lease
	// Remaining is the lease's time by the arbiter's clock, and negative once it has lapsed.
	Remaining time.Duration
	// KnowsKey is set if this member has the key that the lease names.
	KnowsKey bool
	// Watched is how long this member has been reading the lease without a break.
	Watched time.Duration
	// AwaitsPeers is set while a node that has just started has not heard from all that it lists.
	AwaitsPeers bool
}

// Origin is where a successor's queue comes from.
type Origin int

// The origins.
const (
	// OwnQueue goes on with the queue on the member's disk.
	OwnQueue Origin = iota + 1
	// Delivered starts an empty queue at the lease's Delivered: the source still has the rest.
	Delivered
	// Scratch starts the stream.
	Scratch
)

// Obstacle is why a member cannot take over, however long it waits. Zero is none.
type Obstacle int

// The obstacles.
const (
	// OtherKey means that the lease was written with a key that the member lacks.
	OtherKey Obstacle = iota + 1
	// OtherStream means that the member's queue is of another stream than the lease.
	OtherStream
	// Gap means that the source may have forgotten events that the member lacks.
	Gap
	// QueueElsewhere means that the stream must not start afresh, since another member has its queue.
	QueueElsewhere
)

// Bars reports whether the obstacle keeps the member from being the standby too.
func (o Obstacle) Bars() bool { return o == OtherKey || o == OtherStream }

// Decision is what a member does about the lease. Without an Obstacle it takes over from Origin,
// or decides again after Wait at the latest.
type Decision struct {
	Obstacle Obstacle
	Origin   Origin
	Wait     time.Duration
}

// Take reports whether the time is now.
func (d Decision) Take() bool { return d.Obstacle == 0 && d.Wait <= 0 }

// Decide says whether, when and from where a member takes over.
func Decide(v View) Decision {
	l := v.Lease
	switch {
	case l.Exists() && !v.KnowsKey:
		return Decision{Obstacle: OtherKey}
	case l.Exists() && v.Disk.Started && v.Disk.Stream != l.Stream:
		return Decision{Obstacle: OtherStream}
	case v.Disk.LacksParked:
		return Decision{Obstacle: Gap}
	case v.Disk.Started && v.Disk.Complete && v.Disk.Head >= l.Released:
		return Decision{Origin: OwnQueue, Wait: v.wait()}
	case l.Started && l.Delivered >= l.Released:
		return Decision{Origin: Delivered, Wait: v.wait()}
	case l.Released > 0 || v.Disk.Started:
		return Decision{Obstacle: Gap}
	case slices.ContainsFunc(Others(v.Group, v.Members, v.Self.Name), func(m Member) bool { return m.Started }):
		return Decision{Obstacle: QueueElsewhere}
	}
	return Decision{Origin: Scratch, Wait: v.wait()}
}

// wait is the time until this member's turn.
func (v View) wait() time.Duration {
	l := v.Lease
	if l.Holder == v.Self {
		return 0 // its last write did arrive, or it needs a higher epoch
	}
	if v.Remaining > 0 {
		return v.Remaining
	}
	// Turns count from when the lease could first be taken, as far as this member has seen.
	open := v.Watched
	if !l.vacant() {
		open -= outageGrace
	}
	if v.AwaitsPeers && l.Standby != v.Self.Name {
		open = min(open, v.Watched-peerGrace)
	}
	if l.Exists() {
		open = min(open, -v.Remaining)
	}
	wait := v.turn() - open
	if slices.ContainsFunc(v.Members, v.claims) {
		wait += claimGrace
	}
	return max(wait, 0)
}

// claims reports whether a member runs the group under this lease, or under one whose row is lost.
func (v View) claims(m Member) bool {
	return m.Active && m.ID != v.Self && (m.ID == v.Lease.Holder || !v.Lease.Exists())
}

// turn is the time that the live members ahead of this one get.
func (v View) turn() (ahead time.Duration) {
	if v.Lease.Standby == v.Self.Name {
		return 0
	}
	passed := false
	for _, m := range Rank(v.Group, v.Members) {
		switch {
		case m.Name == v.Self.Name:
			passed = true
		case m.Name == v.Lease.Standby:
			ahead += standbyTurn
		case !passed && m.ID != v.Lease.Holder:
			ahead += spareTurn
		}
	}
	return ahead
}

// Admits reports whether a member mirrors a sender's queue. It goes by the same reading of the
// lease as MayDiscard, so that it never discards what it has acknowledged since.
func Admits(l Lease, self, sender string, epoch uint64) bool {
	return l.Standby == self && l.Holder.Name == sender && l.Epoch == epoch
}

// MayDiscard reports whether a member's queue is a copy that nobody needs. That of a holder that
// has restarted is still one of the two.
func MayDiscard(v View) bool {
	l := v.Lease
	spare := l.Started && v.Remaining > 0 && l.Holder.Name != v.Self.Name && l.Standby != v.Self.Name
	return spare && v.Disk.Started && !Decide(v).Obstacle.Bars() && max(l.Delivered, l.Mirrored) >= v.Disk.Head && (!v.Disk.Parked || l.Mirrored > 0)
}
