package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

var errLost = errors.New("another node has taken the group over")

// tenure is the Coordinator's side of a Term.
type tenure struct {
	*Term
	pipeline Pipeline // nil if it did not start, or has stopped
	failure  error    // why it did not start
	standby  *standby // nil without one
	// unsure is set while the arbiter's lease may differ from the one last seen.
	unsure bool
	// recorded is the revision of the queue whose record the lease has, if that is known.
	recorded  *uint64
	hastening sync.WaitGroup
}

// lead is the step of the active node.
func (c *Coordinator) lead(ctx context.Context) time.Duration {
	t, began := c.tenure, time.Now()
	reported := t.reports()
	if epoch := max(reported.higherEpoch, t.standby.status().HigherEpoch); epoch > 0 {
		c.stepDown(epoch)
		return 0
	}
	if reported.unfit != nil && c.yield(ctx, reported.unfit) {
		return 0
	}
	err := c.renew(ctx)
	if errors.Is(err, errLost) {
		c.stepDown(c.lease.Epoch)
		return 0
	}
	if err == nil {
		c.setProblem(cmp.Or(t.failure, c.keptForLetters()))
		return election.RenewEvery - time.Since(began)
	}
	if !t.Leased() {
		err = fmt.Errorf("capture has stopped, because the lease has lapsed: %w", err)
	}
	c.setProblem(err)
	return election.PollEvery - time.Since(began)
}

// keptForLetters warns of a source whose log grows although every listener keeps up.
func (c *Coordinator) keptForLetters() error {
	if c.config.Redundancy > 0 || c.config.Counted || c.tenure.Queue.Stats().LetterBytes == 0 {
		return nil
	}
	return errors.New("with redundancy: 0 the source keeps its log as the second copy of the dead letters: replay or discard them with sqlsync dead-letters")
}

// renew extends the lease, and with it writes the group's progress and who the standby is.
func (c *Coordinator) renew(ctx context.Context) error {
	return c.write(ctx, election.TTL, func(lease election.Lease) election.Lease {
		status := c.tenure.standby.status()
		return lease.WithStandby(c.chooseStandby(lease, election.Mirror{Standby: lease.Standby, Connected: status.Connected, FailingFor: status.FailingFor}))
	})
}

// write puts the group's progress and an edit into the lease that this node holds.
func (c *Coordinator) write(ctx context.Context, ttl time.Duration, edit func(election.Lease) election.Lease) error {
	err := c.tryWrite(ctx, ttl, edit)
	if errors.Is(err, ErrChanged) {
		err = c.tryWrite(ctx, ttl, edit) // which first finds out why
	}
	if err != nil && !errors.Is(err, errLost) {
		return fmt.Errorf("cannot write the lease: %w", err)
	}
	return err
}

func (c *Coordinator) tryWrite(ctx context.Context, ttl time.Duration, edit func(election.Lease) election.Lease) error {
	t, old := c.tenure, c.lease
	if t.unsure {
		var err error
		if old, err = c.reread(ctx); err != nil {
			return err
		}
	}
	next, safe, revision := c.lease, eventqueue.Checkpoint{}, t.recorded
	var record []byte
	if next.Started || t.reports().proven {
		// A queue that cannot be read is for the pipeline to report. The lease stays as it is.
		if s, err := c.measure(t.Queue, t.standby.status()); err == nil {
			if next, safe = c.advance(next, s); revision == nil || *revision != s.revision {
				revision, record = &s.revision, leasedRecord(t.Queue, s.record)
			}
		}
	}
	next = edit(next)
	next.KeyID = c.member.config.Keys.ID()

	asked := time.Now()
	written, err := c.config.Arbiter.Swap(ctx, old, next, ttl, record)
	if t.unsure = err != nil; t.unsure {
		c.watch.interrupt()
		return err
	}
	c.lease, c.live, t.recorded = written, ttl > 0, revision
	c.watch.saw()
	if c.live {
		t.extend(asked, written, safe)
		c.followStandby()
	}
	return nil
}

// reread returns the arbiter's lease, or errLost if it is not this term's. A row that is missing
// or older, as after the arbiter's own failover, is for this node to write again.
func (c *Coordinator) reread(ctx context.Context) (election.Lease, error) {
	t := c.tenure
	found, remaining, err := c.config.Arbiter.Read(ctx)
	if err != nil {
		return found, err
	}
	if found.Exists() && (found.Holder != t.Holder || found.Epoch != t.Epoch) {
		t.revoke()
		c.lease, c.live = found, remaining > 0
		return found, errLost
	}
	if t.recorded = nil; found.Revision > c.lease.Revision {
		c.lease = found
		c.followStandby()
	}
	return found, nil
}

// stepDown ends the term at once, because of an epoch that is not its own.
func (c *Coordinator) stepDown(epoch uint64) {
	t := c.tenure
	c.log.Warn("stopping the group here, because another epoch has begun", "epoch", t.Epoch, "other", epoch)
	c.heard = max(c.heard, epoch)
	t.revoke()
	t.stop(0)
	c.finish()
	c.nudged.Ring()
}

// stop stops the pipeline, which has the given time for the batches in hand.
func (t *tenure) stop(drain time.Duration) {
	t.end()
	t.hastening.Wait()
	if t.pipeline != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drain)
		defer cancel()
		t.pipeline.Stop(ctx)
		t.pipeline = nil
	}
}

// finish makes a node whose pipeline has stopped a follower.
func (c *Coordinator) finish() {
	c.tenure.revoke()
	c.tenure.standby.stop()
	c.tenure.Queue.Ungate()
	c.tenure = nil
	c.config.Store.Follow()
}

// yield gives the group to a member whose queue may be better, and reports whether it did. It
// does so once for each head, or a fault that all members share would go round them for ever.
func (c *Coordinator) yield(ctx context.Context, fault error) bool {
	head := c.tenure.Queue.End().Position
	_, damaged := errors.AsType[*eventqueue.DamagedError](fault)
	if c.yieldedAt != nil && *c.yieldedAt == head {
		return false
	}
	others := c.others()
	hasQueue := len(others) > 0 && others[0].Started
	sourceHasAll := damaged && c.lease.Started && c.lease.Delivered >= c.lease.Released
	if !hasQueue && !sourceHasAll {
		return false
	}
	c.log.Warn("giving the group up, because this node's queue cannot serve it", "error", fault)
	c.yieldedAt, c.damaged = &head, damaged
	c.setProblem(c.resign(ctx, cmp.Or(c.lease.Standby, first(others)), 0))
	return true
}

func first(members []election.Member) string {
	if len(members) == 0 {
		return ""
	}
	return members[0].Name
}
