package cluster

import (
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
)

// warnEvery spaces the warnings about a problem whose wording keeps changing.
const warnEvery = 30 * time.Second

// Role is a node's part in a group.
type Role int

// The roles.
const (
	// Spare could host the group, but has no part in it.
	Spare Role = iota
	// Standby mirrors the active's queue, and is the first to succeed it.
	Standby
	// Active captures and dispatches.
	Active
	// Unleased was active until its lease lapsed. Only listeners that their target fences go on.
	Unleased
)

func (r Role) String() string {
	return [...]string{"spare", "standby", "active", "active without a lease"}[r]
}

// Status is a group as one node sees it.
type Status struct {
	Role Role
	// Active and Standby name nodes, and are "" if there is none.
	Active, Standby string
	// Redundant is set while the standby holds every undelivered block. Only the active knows.
	Redundant bool
	Epoch     uint64
	// Problem says why this node cannot take over, keep the lease or mirror, and what to do.
	Problem string
}

// snapshot is what the goroutine of Run shows to others.
type snapshot struct {
	Status
	term    *Term
	standby *standby
}

// Status never waits for the disk or the network.
func (c *Coordinator) Status() Status {
	c.mu.Lock()
	s := c.published
	c.mu.Unlock()
	if s.term != nil && !s.term.Leased() {
		s.Role = Unleased
	}
	mirror := s.standby.status()
	if s.Redundant = mirror.Redundant; s.Problem == "" && mirror.Problem != "" {
		s.Problem = fmt.Sprintf("cannot mirror the queue to node %s: %s", s.standby.name, mirror.Problem)
	}
	return s.Status
}

// publish shows the node's state to Status and to the other members.
func (c *Coordinator) publish() {
	s := snapshot{Status: Status{Epoch: c.lease.Epoch}}
	if c.live {
		s.Active, s.Standby = c.lease.Holder.Name, c.lease.Standby
	}
	if c.problem != nil {
		s.Problem = c.problem.Error()
	}
	if t := c.tenure; t != nil {
		s.Role, s.term, s.standby = Active, t.Term, t.standby
	} else if s.Standby == c.member.id.Name && !c.barred {
		s.Role = Standby
	}
	c.mu.Lock()
	c.published = s
	c.mu.Unlock()
	c.changed.Raise()

	state := gossip.GroupState{
		CanHost: !c.barred && !c.leaving && !time.Now().Before(c.restUntil),
		Started: c.config.Store.Holding().Started && !c.damaged,
		Active:  s.Role == Active, Standby: s.Role == Standby,
	}
	if c.announced == nil || *c.announced != state {
		c.announced = &state
		c.member.config.Gossip.SetGroup(c.config.Group, state)
	}
}

// setProblem takes note of what is wrong now, if anything.
func (c *Coordinator) setProblem(err error) {
	switch {
	case err == nil && !c.warnedAt.IsZero():
		c.log.Info("the problem with the group's lease or queue is over")
		c.warnedAt = time.Time{}
	case err != nil && (c.problem == nil || c.problem.Error() != err.Error() && time.Since(c.warnedAt) > warnEvery):
		c.log.Warn(err.Error())
		c.warnedAt = time.Now()
	}
	c.problem = err
}
