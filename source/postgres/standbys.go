package postgres

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// The server holds a failover slot's stream back until the standbys in synchronized_standby_slots
// have the log, so that none of them is promoted without something that was captured. Temporary
// slots and queries get no such help, and are held back here.

// standbysQuery gives the address that all those standbys have reached, or NULL if there are none.
const standbysQuery = `
SELECT min(coalesce(restart_lsn - '0/0', 0))
FROM regexp_matches(lower(current_setting('synchronized_standby_slots', true)), '\w+', 'g') listed
LEFT JOIN pg_replication_slots ON slot_name = listed[1] AND slot_type = 'physical'`

const (
	// recordMargin is room for a record of which a standby has only the start.
	recordMargin = 1 << 20

	standbysStalled = "capture waits for a standby that the source lists in synchronized_standby_slots: " +
		"start that standby, or take its slot off the list and run SELECT pg_reload_conf();"
)

var standbyPoll = connection.ExponentialDelay{Initial: 2 * time.Millisecond, Max: 250 * time.Millisecond}

// bulkEnd is how far a temporary slot may read.
func (slot *slotStatus) bulkEnd() event.Position {
	if slot.guarded {
		return span(recordMargin, slot.replicated)
	}
	return slot.head
}

// stalledSince reports whether standbys that lagged at an earlier look have not moved.
func (slot *slotStatus) stalledSince(earlier *slotStatus) bool {
	return slot.guarded && slot.replicated < earlier.head && slot.replicated <= earlier.replicated
}

// awaitStandbys returns once a failover cannot undo what lies before a flushed position.
func (s *session) awaitStandbys(ctx context.Context, position event.Position) error {
	for tries := 1; ; tries++ {
		var slot *slotStatus
		err := s.use(ctx, func(conn *pg.Conn) (err error) {
			slot, err = statusOf(ctx, conn, s.name)
			return err
		})
		if err != nil || !slot.guarded || slot.replicated >= position {
			return err
		}
		if err := connection.Sleep(ctx, standbyPoll.Delay(tries)); err != nil {
			return err
		}
	}
}
