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
func (c *Coordinator) takeOver(ctx context.Context, view election.View, origin election.Origin) (err error) {
	store := c.config.Store
	defer func() {
		if c.tenure == nil {
			store.Follow()
		}
	}()
	record, err := c.readRecord(ctx, view.Lease, origin)
	if err != nil {
		return err
	}
	var queue *eventqueue.Queue
	if origin == election.Delivered {
		err = c.bind(view.Lease.Stream)
	} else {
		queue, err = store.Take()
		err = c.rest(err)
	}
	// A sender may have changed the queue since the decision.
	if view.Disk = c.disk(); err != nil || election.Decide(view).Origin != origin {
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
		err = adoptListeners(queue, delivered, record)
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

// readRecord returns the lease's cursors and captured tables, if it has any.
func (c *Coordinator) readRecord(ctx context.Context, lease election.Lease, origin election.Origin) (eventqueue.Record, error) {
	if !lease.Started {
		return eventqueue.Record{}, nil
	}
	data, err := c.config.Arbiter.Record(ctx, lease)
	if err != nil {
		return eventqueue.Record{}, fmt.Errorf("cannot take over: %w", err)
	}
	record, err := eventqueue.ParseShared(data)
	if err != nil && origin == election.OwnQueue {
		c.log.Warn("going on with this node's own record of the listeners", "error", err)
		return eventqueue.Record{}, nil
	}
	return record, err
}

// adoptListeners brings a queue's cursors in line with the lease's record, which decides what is
// stopped, and may know of a listener that was added after the mirror broke.
func adoptListeners(queue *eventqueue.Queue, delivered eventqueue.Checkpoint, shared eventqueue.Record) error {
	own := queue.Record()
	for name, recorded := range shared.Cursors {
		if cursor, known := own.Cursors[name]; known {
			cursor.Stopped = recorded.Stopped
			own.Cursors[name] = cursor
		} else if delivered.Position >= queue.Oldest() {
			recorded.Position = delivered.Position
			own.Cursors[name] = recorded
		}
	}
	return queue.Adopt(own)
}

// begin starts a term under the lease that was asked for at the given time.
func (c *Coordinator) begin(queue *eventqueue.Queue, asked time.Time) {
	term := &Term{Stream: c.lease.Stream, Epoch: c.lease.Epoch, Holder: c.member.id, Queue: queue, coordinator: c}
	term.ending, term.end = context.WithCancel(context.Background())
	term.extend(asked, c.lease, eventqueue.Checkpoint{})
	c.tenure = &tenure{Term: term}
	c.followStandby()
	if pipeline, err := c.config.Host.Start(term); err != nil {
		c.tenure.failure = err
	} else {
		c.tenure.pipeline = pipeline
	}
}
