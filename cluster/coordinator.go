package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// Config is what a Coordinator is made from. The caller closes Store and Arbiter after Run.
type Config struct {
	Group, ServerGroup string
	// Redundancy is the number of standbys: 0 or 1.
	Redundancy int
	// Counted is set if only the queue counts the source's positions, so that a successor could
	// give them to other events. Nobody then reads a block before the lease binds successors to it.
	Counted bool
	// NewStream is the id of the stream if neither the lease nor the Host has one.
	NewStream string
	Store     *mirror.Store
	Arbiter   Arbiter
	Host      Host
	Log       *slog.Logger
}

// Coordinator plays one node's part in one group. It is where the election's rules meet the
// clock, the arbiter, gossip and the disk. Its exported methods are safe for concurrent use.
type Coordinator struct {
	config Config
	member *Member
	log    *slog.Logger
	calls  chan func(context.Context)
	nudged flow.Bell
	ended  chan struct{}

	// These belong to the goroutine of Run.
	lease     election.Lease // as last read or written
	live      bool           // the lease had time left then
	tenure    *tenure        // while active
	watch     watch
	heard     uint64          // the highest epoch that a target or another member has reported
	founded   bool            // this process made the lease's row
	damaged   bool            // the queue must be replaced before it is used again
	yieldedAt *event.Position // the head with which this node last gave way
	restUntil time.Time       // after a failure of the disk
	barred    bool
	leaving   bool
	problem   error
	warnedAt  time.Time
	announced *gossip.GroupState

	mu        sync.Mutex
	published snapshot
	changed   flow.Signal
}

// Coordinate returns the Coordinator of a group for which the node is eligible. It must be Run,
// and once that has returned, the group may get another.
func (m *Member) Coordinate(config Config) *Coordinator {
	c := &Coordinator{
		config: config, member: m, log: cmp.Or(config.Log, m.config.Log),
		calls: make(chan func(context.Context)), nudged: flow.NewBell(), ended: make(chan struct{}),
		watch: watch{began: time.Now()},
	}
	c.publish()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.groups[config.Group] = c
	return c
}

// Run takes part in the group until ctx ends. If the node is active then, it hands over first.
func (c *Coordinator) Run(ctx context.Context) {
	defer close(c.ended)
	defer c.member.forget(c)
	// A write that is cut short leaves doubt, and the arbiter's calls are short anyway.
	work := context.WithoutCancel(ctx)
	due := time.NewTimer(0)
	defer due.Stop()
	for ctx.Err() == nil {
		select {
		case <-due.C:
			due.Reset(c.step(work))
		case <-c.nudged:
			due.Reset(0)
		case call := <-c.calls:
			call(work)
		case <-ctx.Done():
		}
		c.publish()
	}
	c.leaving = true
	c.publish()
	if c.tenure != nil {
		c.leave(work)
		c.publish()
	}
}

// step does what is due, and returns the time until the next.
func (c *Coordinator) step(ctx context.Context) time.Duration {
	if c.tenure != nil {
		return c.lead(ctx)
	}
	return c.follow(ctx)
}

// call runs a function on the goroutine of Run, unless moot is closed first.
func (c *Coordinator) call(ctx context.Context, moot <-chan struct{}, f func(context.Context) error) error {
	result := make(chan error, 1)
	select {
	case c.calls <- func(work context.Context) { result <- f(work) }:
	case <-moot:
		return ErrNotActive
	case <-c.ended:
		return errLeft
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// others ranks the other members that can host the group.
func (c *Coordinator) others() []election.Member {
	return election.Others(c.config.Group, c.member.members(c.config.Group), c.member.id.Name)
}
