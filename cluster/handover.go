package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
)

const (
	// handoverDrain is the time for the batches in hand while a successor waits, and lastDrain
	// when there is none.
	handoverDrain = 400 * time.Millisecond
	lastDrain     = 5 * time.Second
	// catchUpTime is for the mirror. What it misses, the successor reads from the source.
	catchUpTime = 200 * time.Millisecond
	// successionTime is how long Handover waits for anybody to take the lease.
	successionTime = 15 * time.Second
)

var errLeft = errors.New("the node is shutting down")

// Handover makes the standby active or, in a group without redundancy, the next eligible member.
// It returns that member's name once it holds the lease.
func (c *Coordinator) Handover(ctx context.Context) (successor string, err error) {
	var epoch uint64
	err = c.call(ctx, nil, func(ctx context.Context) error {
		if c.tenure == nil {
			return ErrNotActive
		}
		// Nothing is stopped unless the lease can be written.
		if err := c.renew(ctx); err != nil {
			return err
		}
		name := c.successor()
		if name == "" {
			return fmt.Errorf("no other member can host group %s: start one that has host_data: true and the group's server group", c.config.Group)
		}
		lease := c.lease
		mirror := c.tenure.standby.status()
		lacksKept := !mirror.Holds && (c.tenure.Queue.Stats().LetterBytes > 0 || c.tenure.Queue.KeepsDelivered())
		if lease.Standby != "" && (!mirror.Connected || lacksKept) || max(lease.Mirrored, lease.Delivered) < lease.Released {
			return fmt.Errorf("node %s does not have the queue of group %s yet: try again when sqlsync status shows the group as redundant", name, c.config.Group)
		}
		epoch = lease.Epoch
		defer c.nudged.Ring()
		return c.resign(ctx, name, handoverDrain)
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, successionTime)
	defer cancel()
	err = c.changed.Await(ctx, func() bool {
		status := c.Status()
		successor = status.Active
		return status.Epoch > epoch && successor != ""
	})
	if err != nil || successor == c.member.id.Name {
		return "", fmt.Errorf("no other member has taken group %s over: see sqlsync status, and the other members' logs", c.config.Group)
	}
	return successor, nil
}

func (c *Coordinator) successor() string { return cmp.Or(c.lease.Standby, first(c.others())) }

// leave ends the term of a node that shuts down.
func (c *Coordinator) leave(ctx context.Context) {
	name, drain := c.successor(), handoverDrain
	if name == "" {
		drain = lastDrain
	}
	if err := c.resign(ctx, name, drain); err != nil {
		c.log.Warn("could not hand over; the lease lapses by itself", "error", err)
	}
}

// resign ends the term, and gives the lease up to a successor, or with "" to anybody.
func (c *Coordinator) resign(ctx context.Context, successor string, drain time.Duration) error {
	t := c.tenure
	defer c.finish()
	c.renewDuring(ctx, func() { t.stop(drain) })
	if t.standby.status().Connected {
		bounded, cancel := context.WithTimeout(ctx, catchUpTime)
		_ = t.standby.sender.CatchUp(bounded)
		cancel()
	}
	t.revoke()
	if c.founded && !c.lease.Started && c.config.Host.StreamID() == "" && c.lease.Holder == t.Holder {
		// A first start that failed its checks binds the cluster to nothing.
		lease := c.lease
		c.lease, c.live, c.founded = election.Lease{}, false, false
		return c.config.Arbiter.Withdraw(ctx, lease)
	}
	err := c.write(ctx, 0, func(lease election.Lease) election.Lease {
		successor = cmp.Or(lease.Standby, successor) // the standby may have changed meanwhile
		return lease.GiveUp(successor)
	})
	if err != nil {
		return err
	}
	c.member.nudge(ctx, successor, c.config.Group)
	c.log.Info("gave the lease up", "successor", successor)
	return nil
}

// renewDuring keeps the lease while something slow runs.
func (c *Coordinator) renewDuring(ctx context.Context, slow func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		slow()
	}()
	for {
		select {
		case <-done:
			return
		case <-time.After(election.RenewEvery):
			_ = c.renew(ctx) // the write that follows reports what lasts
		}
	}
}
