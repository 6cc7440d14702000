package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// ErrNotActive is returned for what only a group's active node can do.
var ErrNotActive = errors.New("this node does not run the group now: try again, or see sqlsync status")

// Term is one stretch in which a node is a group's active. It is safe for concurrent use.
type Term struct {
	Stream string
	Epoch  uint64
	Holder election.ID
	// Queue is the pipeline's until it has stopped.
	Queue *eventqueue.Queue

	coordinator *Coordinator
	// ending is done once the pipeline is being stopped.
	ending  context.Context
	end     context.CancelFunc
	changed flow.Signal

	mu         sync.Mutex
	validUntil time.Time
	releasable eventqueue.Checkpoint
	started    bool // says the lease
	reported   reports
}

// reports is what a pipeline has told its term.
type reports struct {
	proven      bool
	higherEpoch uint64
	unfit       error
}

// Checkpoint is what the source may forget.
func (t *Term) Checkpoint() eventqueue.Checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.releasable
}

// Changed returns a channel that is closed when the lease is next renewed or lost.
func (t *Term) Changed() <-chan struct{} { return t.changed.Next() }

// Leased reports whether the lease is valid at this moment.
func (t *Term) Leased() bool { return t.left() > 0 }

func (t *Term) left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.validUntil)
}

// Lease waits until the lease is valid, and returns a context that ends when it no longer is. It
// may be valid again later. The only error is that of ctx.
func (t *Term) Lease(ctx context.Context) (context.Context, context.CancelFunc, error) {
	if err := t.changed.Await(ctx, t.Leased); err != nil {
		return nil, nil, err
	}
	leased, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for leased.Err() == nil {
			changed, left := t.Changed(), t.left()
			if left <= 0 {
				return
			}
			select {
			case <-changed:
			case <-time.After(left):
			case <-leased.Done():
			}
		}
	}()
	return leased, cancel, nil
}

// Prove reports that the source has accepted the queue's position, and waits until the lease says
// that the stream has started. Before that nothing is released or mirrored, and a successor would
// start afresh, so the listeners of a new stream must wait for it. The only error is that of ctx.
func (t *Term) Prove(ctx context.Context) error {
	t.report(func(r *reports) { r.proven = true })
	return t.changed.Await(ctx, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.started
	})
}

// Record returns once the queue's record, as it is now, will outlast a takeover.
func (t *Term) Record(ctx context.Context) error {
	c, revision := t.coordinator, t.Queue.Revision()
	return c.call(ctx, t.ending.Done(), func(ctx context.Context) error {
		if c.tenure == nil || c.tenure.Term != t {
			return ErrNotActive
		}
		recorded := func() bool { return c.tenure.recorded != nil && *c.tenure.recorded >= revision }
		if recorded() && !c.tenure.unsure && t.Leased() {
			return nil
		}
		if err := c.renew(ctx); err != nil {
			return err
		}
		if !c.lease.Started {
			return errors.New("the group has not reached its source yet: see sqlsync status, and try again when it has")
		}
		if !recorded() {
			return errors.New("the group's queue cannot be read: see sqlsync status")
		}
		return nil
	})
}

// Superseded reports that a target has seen a higher epoch. The term ends at once. If the lease
// is still this node's, another begins, with an epoch above that one.
func (t *Term) Superseded(epoch uint64) {
	t.report(func(r *reports) { r.higherEpoch = max(r.higherEpoch, epoch) })
}

// Unfit reports that the pipeline has failed for good through a fault of this node's queue: it is
// damaged, or leaves a gap. If another member may do better, it gets the group, once.
func (t *Term) Unfit(err error) { t.report(func(r *reports) { r.unfit = errors.Join(r.unfit, err) }) }

func (t *Term) report(edit func(*reports)) {
	t.mu.Lock()
	edit(&t.reported)
	t.mu.Unlock()
	t.coordinator.nudged.Ring()
}

func (t *Term) reports() reports {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reported
}

// extend takes note of a lease that was asked for at the given time, and has been written.
func (t *Term) extend(asked time.Time, lease election.Lease, releasable eventqueue.Checkpoint) {
	t.mu.Lock()
	t.validUntil, t.started = asked.Add(election.Validity), lease.Started
	if releasable.Position > t.releasable.Position {
		t.releasable = releasable
	}
	t.mu.Unlock()
	t.Queue.Allow(lease.Released, releasable.Position)
	t.changed.Raise()
}

func (t *Term) revoke() {
	t.mu.Lock()
	t.validUntil = time.Time{}
	t.mu.Unlock()
	t.changed.Raise()
}
