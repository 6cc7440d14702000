package mysql

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// owed tells other goroutines how far schema changes have been reported.
type owed struct {
	// after lies before the first statement that is not, or is zero if all are.
	after event.Position
	// last is at or past the latest report.
	last event.Position
}

// noteOwed publishes what waits. Until the transaction in hand is done, all that waited before still does.
func (s *stream) noteOwed(done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !done {
		s.owed.after = earliest(s.owed.after, s.delivery.before)
		return
	}
	s.owed = owed{last: s.cursor.Position()}
	for _, c := range s.unreported.changes {
		if c.due > s.owed.last {
			s.owed.after = earliest(s.owed.after, max(c.After, 1))
		}
	}
	s.awaited.Store(max(s.awaited.Load(), uint64(s.owed.last)))
}

func earliest(unlessZero, other event.Position) event.Position {
	if unlessZero == 0 {
		return other
	}
	return min(unlessZero, other)
}

// reportPoll is how often Reported looks.
const reportPoll = 5 * time.Millisecond

var _ source.Deferrer = (*Connector)(nil)

// Reported implements source.Deferrer.
func (c *Connector) Reported(ctx context.Context, barrier event.Position) (event.Position, error) {
	for {
		s := c.stream.Load()
		if s == nil {
			return 0, errNotStarted
		}
		s.mu.Lock()
		owed := s.owed
		s.mu.Unlock()
		if owed.after == 0 || owed.after >= barrier {
			return max(barrier, owed.last), nil
		}
		if err := connection.Sleep(ctx, reportPoll); err != nil {
			return 0, err
		}
	}
}
