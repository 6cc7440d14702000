package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// ErrUnsettled marks a table that is neither known to be equal, nor to differ.
var ErrUnsettled = errors.New("not settled")

// Progress tells how far a stream has come.
type Progress interface {
	// Running reports whether the stream is connected to the target, or was since the comparison began.
	Running(ctx context.Context) (bool, error)
	// Present returns a position at or past all that the source has committed, which a running stream reaches.
	Present(ctx context.Context) (event.Position, error)
	// Applied returns the position in the target's checkpoint.
	Applied(ctx context.Context) (event.Position, error)
}

// Stream is what writes a table on the target. Its Progress is nil if nothing is known to.
type Stream struct {
	Progress Progress
	// stalled is set once a whole wait has seen the stream stay at stalledAt, so that no other table waits for it.
	stalled   bool
	stalledAt event.Position
}

const (
	// markEvery is the least time between two questions for the source's position.
	markEvery = 300 * time.Millisecond
	// restBetween is the pause between two looks while nothing changes.
	restBetween = 50 * time.Millisecond
)

// Running reports whether the stream writes.
func (s *Stream) Running(ctx context.Context) (bool, error) {
	if s.Progress == nil {
		return false, nil
	}
	return s.Progress.Running(ctx)
}

// applied is zero if there is no stream.
func (s *Stream) applied(ctx context.Context) (event.Position, error) {
	if s.Progress == nil {
		return 0, nil
	}
	return s.Progress.Applied(ctx)
}

// Await returns once a running stream has applied all that is committed now.
func (s *Stream) Await(ctx context.Context, timeout time.Duration) error {
	for c := s.newClock(timeout); ; {
		if err := c.tick(ctx); err != nil || c.passed > 0 {
			return err
		}
		if c.expired() {
			return fmt.Errorf("%w: %s", ErrUnsettled, c.delay())
		}
		if err := connection.Sleep(ctx, restBetween); err != nil {
			return err
		}
	}
}

// clock counts how often the stream has caught up with a mark, each set after the last was passed.
// Without a stream, marks pass with time.
type clock struct {
	*Stream
	timeout time.Duration
	began   time.Time
	running bool
	// mark is the source's position at markedAt. It is pending until the stream has passed it.
	mark     event.Position
	markedAt time.Time
	pending  bool
	marks    int
	passed   int
	// busy is set once two marks have differed.
	busy           bool
	first, applied event.Position
}

func (s *Stream) newClock(timeout time.Duration) *clock {
	return &clock{Stream: s, timeout: timeout, began: time.Now()}
}

func (c *clock) tick(ctx context.Context) (err error) {
	if !c.pending && time.Since(c.markedAt) >= markEvery {
		if err := c.setMark(ctx); err != nil {
			return err
		}
	}
	if c.pending && c.running {
		if c.applied, err = c.Progress.Applied(ctx); err != nil {
			return err
		}
		if c.first == 0 {
			c.first = c.applied
		}
	}
	if c.pending && (!c.running || c.applied >= c.mark) {
		c.pending, c.passed = false, c.passed+1
	}
	return nil
}

func (c *clock) setMark(ctx context.Context) (err error) {
	was, earlier := c.running, c.mark
	if c.running, err = c.Running(ctx); err != nil {
		return err
	}
	if c.running {
		if c.mark, err = c.Progress.Present(ctx); err != nil {
			return fmt.Errorf("reading the source's position: %w", err)
		}
	}
	c.busy = c.busy || was && c.mark != earlier
	c.pending, c.marks, c.markedAt = true, c.marks+1, time.Now()
	return nil
}

// expired reports whether there is no point in waiting longer.
func (c *clock) expired() bool {
	stuck := c.pending && c.applied == c.first
	if time.Since(c.began) < c.timeout {
		return stuck && c.stalled && c.applied == c.stalledAt
	}
	c.stalled, c.stalledAt = stuck && time.Since(c.markedAt) > c.timeout/2, c.applied
	return true
}

// delay says what the clock expired over.
func (c *clock) delay() string {
	if c.pending && (c.passed == 0 || c.stalled) {
		return fmt.Sprintf("the stream did not catch up within %s: see sqlsync status, or give a longer --timeout", c.timeout)
	}
	return fmt.Sprintf("rows were neither seen to agree, nor to stay different, within %s: verify again, or give a longer --timeout", c.timeout)
}
