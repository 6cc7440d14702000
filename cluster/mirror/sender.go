package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/logging"
)

const (
	retryDelay = 100 * time.Millisecond
	// inFlight is how long a block may take to reach the standby's disk in a redundant group.
	inFlight = time.Second
	// stalledAfter is how long a standby may write nothing that it was sent.
	stalledAfter = 10 * time.Second
	// warnAfter keeps a standby's restart, or a handover, out of the log.
	warnAfter = time.Second
)

// SenderConfig is what a Sender is made from. Only Log is optional.
type SenderConfig struct {
	Offer  Offer
	Queue  *eventqueue.Queue
	Client *link.Client
	// Address is that of the standby's link.
	Address string
	Log     *slog.Logger
}

// Status is what the active node knows of its standby.
type Status struct {
	Connected bool
	// Acknowledged is the end of the standby's synced queue, which holds all that is undelivered
	// up to there. It is zero while the standby is not connected, or is being refilled.
	Acknowledged eventqueue.Place
	// Holds is set if Acknowledged counts, even at position zero.
	Holds bool
	// Redundant is set while the standby holds every undelivered block, but for those of the
	// last second.
	Redundant bool
	// Problem says why the standby cannot be reached or cannot write, and FailingFor for how long.
	Problem    string
	FailingFor time.Duration
	// HigherEpoch is set if the standby has refused the sender because it has seen that epoch.
	HigherEpoch uint64
}

// Sender mirrors a queue to one standby. It only reads the queue, and holds nothing back in it.
type Sender struct {
	config SenderConfig
	log    *slog.Logger
	wake   flow.Bell
	acked  flow.Signal

	mu           sync.Mutex
	standby      standby
	serial       uint64 // the last that CatchUp has asked for
	problem      string
	failingSince time.Time
	higherEpoch  uint64
}

// standby is the state of one session.
type standby struct {
	connected bool
	last      ack
	sent      tally
	wroteAt   time.Time // when it last wrote, or had nothing to write
	// goal is the head as it was at goalSet. It moves on whenever the standby reaches it.
	goal    event.Position
	goalSet time.Time
	keepsUp bool // the last goal was reached in time
}

func (b *standby) holds(position event.Position) bool {
	return b.last.Holds != nil && b.last.Holds.Position >= position
}

// NewSender returns a Sender that has not yet connected.
func NewSender(config SenderConfig) *Sender {
	return &Sender{config: config, log: logging.Sparse(config.Log), wake: flow.NewBell()}
}

// Run mirrors, and connects again after any failure, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.session(ctx)
		s.mu.Lock()
		s.standby = standby{}
		// Delivery may overtake the mirror; the next session then starts from what is delivered.
		if ctx.Err() == nil && !errors.Is(err, eventqueue.ErrTrimmed) {
			s.fail(err.Error())
		}
		// A lasting failure is retried less often, since each attempt costs a handshake.
		delay := min(retryDelay+s.failingFor()/10, link.Silence/2)
		s.mu.Unlock()
		_ = connection.Sleep(ctx, delay) // the loop looks at ctx
	}
}

// fail records a problem. The caller holds mu.
func (s *Sender) fail(problem string) {
	if s.problem == "" {
		s.failingSince = time.Now()
	}
	if s.problem = problem; s.failingFor() >= warnAfter {
		s.log.Warn("the queue is not being mirrored, and the source keeps what is undelivered meanwhile", "cause", problem)
	}
}

func (s *Sender) failingFor() time.Duration {
	if s.problem == "" {
		return 0
	}
	return time.Since(s.failingSince)
}

// Status never waits for the disk or the network.
func (s *Sender) Status() Status {
	head := s.config.Queue.Head().Position
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &s.standby
	return Status{
		Connected: b.connected, Acknowledged: *cmp.Or(b.last.Holds, &eventqueue.Place{}), Holds: b.last.Holds != nil,
		Redundant: b.holds(head) || b.keepsUp && time.Since(b.goalSet) <= inFlight,
		Problem:   s.problem, FailingFor: s.failingFor(), HigherEpoch: s.higherEpoch,
	}
}

// CatchUp waits until the standby has the blocks and the cursors that the queue has now.
func (s *Sender) CatchUp(ctx context.Context) error {
	head := s.config.Queue.Head().Position
	s.mu.Lock()
	s.serial++
	serial := s.serial
	s.mu.Unlock()
	s.wake.Ring()
	err := s.acked.Await(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.standby.holds(head) && s.standby.last.Serial >= serial
	})
	if err != nil {
		return fmt.Errorf("the standby has not caught up (%s): %w", cmp.Or(s.Status().Problem, "it is behind"), err)
	}
	return nil
}

// readAcks follows the standby until the session fails.
func (s *Sender) readAcks(w wire) error {
	for {
		a, err := receive[ack](w)
		if err != nil {
			return s.lost(err)
		}
		if a.Failure != "" {
			return fmt.Errorf("the standby at %s has stopped mirroring: %s", s.config.Address, a.Failure)
		}
		s.note(a)
		s.wake.Ring()
	}
}

func (s *Sender) lost(err error) error {
	return fmt.Errorf("lost the standby at %s: %w", s.config.Address, err)
}

func (s *Sender) note(a ack) {
	head, now := s.config.Queue.Head().Position, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &s.standby
	wrote := a.Written != b.last.Written
	if b.last = a; wrote || a.Written == b.sent {
		b.wroteAt = now
	}
	if b.holds(b.goal) {
		b.keepsUp = b.holds(head) || now.Sub(b.goalSet) <= inFlight
		b.goal, b.goalSet = head, now
	}
	switch {
	case wrote || b.holds(head):
		s.problem = ""
	case a.Paused != "":
		s.fail(fmt.Sprintf("the standby at %s has no room: %s", s.config.Address, a.Paused))
	case now.Sub(b.wroteAt) > stalledAfter:
		s.fail(fmt.Sprintf("the standby at %s has stopped writing: check its disk", s.config.Address))
	}
	s.acked.Raise()
}
