package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// takeOver tries to take the lease, and begins a term. Losing the race is no error.
func (c *Coordinator) takeOver(ctx context.Context, view election.View) (err error) {
	store := c.config.Store
	defer func() {
		if c.tenure == nil {
			store.Follow()
		}
	}()
	record, err := c.readRecord(ctx, view)
	if err != nil {
		return err
	}
	view.Disk = c.diskFor(view.Lease, record)
	decision := election.Decide(view)
	if decision.Obstacle != 0 {
		return c.explain(view, decision.Obstacle)
	}
	var queue *eventqueue.Queue
	origin := decision.Origin
	if origin == election.Delivered {
		err = c.bind(view.Lease.Stream)
	} else {
		queue, err = store.Take()
		err = c.rest(err)
	}
	// A sender may have changed the queue since the decision.
	if view.Disk = c.diskFor(view.Lease, record); err != nil || election.Decide(view).Origin != origin {
		return err
	}

	next := election.Succeed(view)
	next = next.WithStandby(c.chooseStandby(next, election.Mirror{Standby: view.Lease.Standby}))
	next.KeyID = c.member.config.Keys.ID()
	asked := time.Now()
	lease, err := c.config.Arbiter.Swap(ctx, view.Lease, next, election.TTL, nil)
	if errors.Is(err, ErrChanged) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot take the lease: %w", err)
	}
	c.lease, c.live, c.founded = lease, true, c.founded || !view.Lease.Exists()

	delivered := eventqueue.Checkpoint{Position: lease.Delivered, State: lease.State}
	if origin == election.Delivered {
		queue, err = store.Restart(delivered, record)
	} else {
		err = queue.Adopt(queue.Succession(record, delivered.Position))
	}
	if err == nil {
		err = store.RaiseEpoch(lease.Epoch)
	}
	if err != nil {
		// If this write fails too, the lease lapses while the node rests.
		_, _ = c.config.Arbiter.Swap(ctx, lease, lease.GiveUp(lease.Standby), 0, nil)
		c.live = false
		return c.rest(err)
	}
	c.damaged = false
	c.log.Info("this node is now active", "epoch", lease.Epoch, "from", origins[origin])
	c.begin(queue, asked)
	return nil
}

var origins = map[election.Origin]string{
	election.OwnQueue:  "its own queue",
	election.Delivered: "what every listener has received",
	election.Scratch:   "the start",
}

// readRecord returns the lease's record or, where it has none that can be read, that of this node.
func (c *Coordinator) readRecord(ctx context.Context, view election.View) (record eventqueue.Record, err error) {
	if view.Lease.Started {
		data, err := c.config.Arbiter.Record(ctx, view.Lease)
		if err != nil {
			return record, fmt.Errorf("cannot take over: %w", err)
		}
		if record, err = eventqueue.ParseShared(data); err == nil || election.Decide(view).Origin != election.OwnQueue {
			return record, err
		}
		c.log.Warn("going on with this node's own record of the listeners", "error", err)
	}
	c.config.Store.Inspect(func(queue *eventqueue.Queue) { record = queue.Record() })
	return record, nil
}

// diskFor is disk, judged also by what the lease's record needs.
func (c *Coordinator) diskFor(lease election.Lease, record eventqueue.Record) election.Disk {
	disk := c.disk()
	if !lease.Started {
		return disk
	}
	c.config.Store.Inspect(func(queue *eventqueue.Queue) {
		disk.LacksParked = !queue.Covers(record.Letters, lease.Delivered)
		for _, cursor := range queue.Succession(record, lease.Delivered).Cursors {
			disk.Complete = disk.Complete && cursor.Position >= queue.Oldest()
		}
		// A former active may have given the same positions to events that nobody else has seen.
		if c.config.Counted && (lease.Released >= queue.Oldest() || disk.Epoch < lease.Epoch) {
			place, err := queue.PlaceAt(lease.Released)
			disk.Complete = disk.Complete && err == nil && place.Position == lease.Released && place.Chain == lease.Chain
		}
	})
	return disk
}

// begin starts a term under the lease that was asked for at the given time.
func (c *Coordinator) begin(queue *eventqueue.Queue, asked time.Time) {
	term := &Term{Stream: c.lease.Stream, Epoch: c.lease.Epoch, Holder: c.member.id, Queue: queue, coordinator: c}
	term.ending, term.end = context.WithCancel(context.Background())
	queue.Guard(term.Record, c.config.Counted)
	term.extend(asked, c.lease, eventqueue.Checkpoint{})
	if c.tenure = (&tenure{Term: term}); c.config.Counted {
		c.tenure.hastening.Go(func() { c.hasten(term) })
	}
	c.followStandby()
	if pipeline, err := c.config.Host.Start(term); err != nil {
		c.tenure.failure = err
	} else {
		c.tenure.pipeline = pipeline
	}
}
