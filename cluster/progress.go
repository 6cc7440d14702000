package cluster

import (
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

const (
	// leasedCauses is how many dead letters have their cause in the lease. The standby gets all.
	leasedCauses = 16
	// hastenEvery spaces the writes of the lease that a counted group's progress causes.
	hastenEvery = 5 * time.Millisecond
)

// standing is the queue and its standby at one moment.
type standing struct {
	head, delivered eventqueue.Place
	mirror          mirror.Status
	record          eventqueue.Record
	revision        uint64
}

func (c *Coordinator) measure(queue *eventqueue.Queue, mirror mirror.Status) (s standing, err error) {
	s.mirror = mirror
	s.record, s.delivered, s.revision, err = queue.Progress()
	if err == nil && c.config.Counted && len(s.record.Cursors) == 0 {
		s.delivered, err = queue.PlaceAt(0) // nothing but the queue has what subscribers may want
	}
	s.head = queue.End()
	return s, err
}

// shown is how far listeners and subscribers of a counted group may read once the lease says so.
// It waits for a standby that works, so that the standby can always succeed.
func (s standing) shown() eventqueue.Place {
	if s.mirror.Holds && s.mirror.Problem == "" {
		return s.mirror.Acknowledged
	}
	return s.head
}

// mustWait reports whether what is delivered is needed all the same, until the standby has it: as
// a dead letter, or for subscribers and rewinds.
func (s standing) mustWait(recorded event.Position, keepsDelivered bool) bool {
	if keepsDelivered && s.mirror.Connected && s.mirror.Problem == "" {
		return true
	}
	return slices.ContainsFunc(s.record.Letters, func(l eventqueue.Letter) bool {
		return l.Position > max(recorded, s.mirror.Acknowledged.Position) && l.Position <= s.delivered.Position
	})
}

// advance returns the lease with the group's progress, and what may be released once it is written.
func (c *Coordinator) advance(lease election.Lease, s standing) (election.Lease, eventqueue.Checkpoint) {
	mirrored, delivered := s.mirror.Acknowledged.Checkpoint, s.delivered.Checkpoint
	if recorded := (eventqueue.Checkpoint{Position: lease.Delivered, State: lease.State}); lease.Started && s.mustWait(recorded.Position, c.tenure.Queue.KeepsDelivered()) {
		if limit := later(recorded, mirrored); limit.Position < delivered.Position {
			delivered = limit
		}
	}
	progress := election.Progress{Head: s.head.Position, Mirrored: mirrored.Position, Delivered: delivered.Position, State: delivered.State, Rewinds: s.record.Rewinds}
	safe := later(delivered, mirrored)
	if c.config.Counted {
		progress.Shown = s.shown().Position
		if c.config.Redundancy == 0 {
			safe = s.head.Checkpoint
		}
	}
	if safe.Position >= s.head.Position {
		safe = s.head.Checkpoint
	}
	lease = election.Advance(lease, progress)
	for _, place := range []eventqueue.Place{s.delivered, s.mirror.Acknowledged, s.head} {
		if c.config.Counted && place.Position == lease.Released {
			lease.Chain = place.Chain
		}
	}
	return lease, safe
}

func later(a, b eventqueue.Checkpoint) eventqueue.Checkpoint {
	if b.Position > a.Position {
		return b
	}
	return a
}

// leasedRecord keeps causes, which may quote rows, out of the arbiter if the queue is encrypted.
func leasedRecord(queue *eventqueue.Queue, record eventqueue.Record) []byte {
	if queue.Encrypted() {
		return record.WithCauses(0).Shared()
	}
	return record.WithCauses(leasedCauses).Shared()
}

// hasten has the lease written whenever that would make more of a counted group readable or safe,
// since every delivery and every publisher waits for it. It returns when the term ends.
func (c *Coordinator) hasten(t *Term) {
	var asked [2]event.Position
	for t.ending.Err() == nil {
		changed := t.Queue.Changed()
		if t.Queue.Safe() >= t.Queue.Head().Position {
			t.pause(changed)
			continue
		}
		c.mu.Lock()
		standby := c.published.standby
		c.mu.Unlock()
		if s, err := c.measure(t.Queue, standby.status()); err == nil {
			wanted := [2]event.Position{max(s.shown().Position, t.Queue.Readable()), max(s.delivered.Position, s.mirror.Acknowledged.Position, t.Queue.Safe())}
			if written := t.Changed(); wanted != asked && wanted != [2]event.Position{t.Queue.Readable(), t.Queue.Safe()} {
				asked = wanted
				c.nudged.Ring()
				t.pause(written)
			}
		}
		time.Sleep(hastenEvery)
	}
}

// pause waits for a change, or the end of the term.
func (t *Term) pause(changed <-chan struct{}) {
	select {
	case <-changed:
	case <-t.ending.Done():
	}
}
