package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
)

// startUp is how long a node counts as having just started.
const startUp = 10 * time.Second

// watch measures how long a member has been reading the lease without a break.
type watch struct{ began, since, last time.Time }

// saw takes note of an answer from the arbiter. A long silence is a break, whoever was at fault.
func (w *watch) saw() time.Duration {
	now := time.Now()
	if now.Sub(w.last) > election.TTL {
		w.since = now
	}
	w.last = now
	return now.Sub(w.since)
}

func (w *watch) interrupt() { w.last = time.Time{} }

// follow is the step of a node that is not active.
func (c *Coordinator) follow(ctx context.Context) time.Duration {
	if time.Now().Before(c.restUntil) {
		return election.PollEvery
	}
	view, err := c.look(ctx)
	if err != nil {
		c.setProblem(err)
		return election.PollEvery
	}
	decision := election.Decide(view)
	switch {
	case decision.Take():
		err = c.takeOver(ctx, view)
	case election.MayDiscard(view):
		err = c.discard("this node's copy of the queue is no longer needed")
	default:
		err = c.explain(view, decision.Obstacle)
	}
	c.setProblem(err)
	if decision.Wait > 0 {
		return min(decision.Wait, election.PollEvery)
	}
	return election.PollEvery
}

// look reads the lease. It fails for a node that must keep out of the group.
func (c *Coordinator) look(ctx context.Context) (election.View, error) {
	if err := c.member.config.Gossip.Err(); err != nil {
		c.barred = true
		return election.View{}, err
	}
	lease, remaining, err := c.config.Arbiter.Read(ctx)
	if err != nil {
		c.watch.interrupt()
		return election.View{}, fmt.Errorf("this node cannot take over while it cannot read the lease: %w", err)
	}
	c.lease, c.live = lease, remaining > 0
	view := election.View{
		Group: c.config.Group, Self: c.member.id, Disk: c.disk(), Members: c.member.members(c.config.Group),
		Lease: lease, Remaining: remaining, KnowsKey: c.member.config.Keys.Accepts(lease.KeyID), Watched: c.watch.saw(),
		AwaitsPeers: time.Since(c.watch.began) < startUp && c.member.awaitsPeers(c.config.Group, c.config.ServerGroup),
	}
	obstacle := election.Decide(view).Obstacle
	if c.barred = obstacle.Bars(); c.barred {
		return view, c.explain(view, obstacle)
	}
	return view, nil
}

func (c *Coordinator) disk() election.Disk {
	holding := c.config.Store.Holding()
	return election.Disk{
		Stream:  cmp.Or(c.config.Host.StreamID(), c.config.NewStream),
		Started: holding.Started, Complete: holding.Complete && !c.damaged,
		Parked: holding.Parked && c.config.Redundancy > 0,
		Head:   holding.Head.Position, Epoch: max(holding.Epoch, c.heard),
	}
}

// explain says why this node cannot take over, if that matters now.
func (c *Coordinator) explain(v election.View, obstacle election.Obstacle) error {
	name, lease := v.Self.Name, v.Lease
	switch {
	case obstacle == election.OtherKey:
		return fmt.Errorf("node %s lacks the key (id %s) with which the group's lease was written: give it that key as cluster.key or in cluster.other_keys, "+
			"or if the lease is another cluster's, give this one its own cluster.name", name, lease.KeyID)
	case obstacle == election.OtherStream:
		return fmt.Errorf("node %s does not host the group, because its data directory holds stream %s and the cluster runs stream %s: "+
			"give it an empty data directory, and remove its old stream with sqlsync teardown", name, v.Disk.Stream, lease.Stream)
	case v.Lease.Exists() && v.Remaining > -election.TTL: // the group runs, or a successor is having its turn
		return nil
	case obstacle == election.Gap && v.Disk.LacksParked:
		return fmt.Errorf("node %s cannot take over, because it lacks dead letters that the source has forgotten: "+
			"start the node that was last active or its standby, or if both disks are lost, run sqlsync teardown and make a new copy", name)
	case obstacle == election.Gap:
		return fmt.Errorf("node %s cannot take over, because it lacks queued changes that the source may have forgotten (up to position %d): "+
			"start the node that was last active or its standby, or if both disks are lost, run sqlsync teardown and make a new copy", name, lease.Released)
	case obstacle == election.QueueElsewhere:
		return fmt.Errorf("node %s waits for the member that has the group's queue to take over: see that member's log", name)
	}
	return nil
}

func (c *Coordinator) discard(why string) error {
	if err := c.config.Store.Clear(); err != nil {
		return c.rest(err)
	}
	c.damaged = false
	c.log.Info("removed the queue: " + why)
	return nil
}

// admit returns nil if the node's store may be given to a sender.
func (c *Coordinator) admit(ctx context.Context, offer mirror.Offer) error {
	name := c.member.id.Name
	if disk := c.disk(); offer.Stream == disk.Stream && offer.Epoch < c.config.Store.Holding().Epoch {
		return nil // the store refuses it, and so tells the sender of the higher epoch
	}
	if t := c.tenure; t != nil {
		if offer.Epoch <= t.Epoch || offer.Stream != t.Stream {
			return fmt.Errorf("node %s runs the group itself", name)
		}
		c.stepDown(offer.Epoch)
	}
	if time.Now().Before(c.restUntil) {
		return c.problem
	}
	view, err := c.look(ctx)
	if err != nil {
		return err
	}
	if !election.Admits(view.Lease, name, offer.Sender, offer.Epoch) || offer.Stream != view.Lease.Stream {
		return errors.New("the lease that node " + name + " reads does not make it the sender's standby: check that all members have the same arbiter")
	}
	if c.damaged {
		if err := c.discard("it is damaged, and will be mirrored anew"); err != nil {
			return err
		}
	}
	return c.bind(offer.Stream)
}

func (c *Coordinator) bind(stream string) error {
	if c.config.Host.StreamID() == stream {
		return nil
	}
	return c.rest(c.config.Host.Bind(stream))
}

// rest takes the node out of the running for a while if its disk has failed, so that others step in.
func (c *Coordinator) rest(err error) error {
	const pause = 5 * time.Second
	if err == nil {
		return nil
	}
	err = fmt.Errorf("node %s cannot use its data directory: %w", c.member.id.Name, err)
	c.restUntil = time.Now().Add(pause)
	c.setProblem(err)
	return err
}
