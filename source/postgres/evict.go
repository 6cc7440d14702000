package postgres

import (
	"context"
	"time"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/connection"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const (
	evictionPatience = 5 * time.Second
	evictionPoll     = 5 * time.Millisecond
)

// Another user's connection is tried only if it holds the slot, where the refusal matters.
const rivalsQuery = `
SELECT array_agg(pid) FROM pg_stat_activity
WHERE datname = current_database() AND starts_with(application_name, $1 || ' ')
	AND NOT starts_with(application_name, $2) AND NOT starts_with(application_name, $3)
	AND (pg_has_role(usesysid, 'USAGE') OR pid IN (SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1))`

// evict ends the stream's connections, but for the connector's own and those with the spared label.
// A client that has stalled or vanished leaves them holding slots, locks and snapshots.
func (c *Connector) evict(ctx context.Context, conn *pg.Conn, spared string) error {
	var rivals pq.Int64Array
	if err := conn.QueryRowContext(ctx, rivalsQuery, c.name, c.label, spared).Scan(&rivals); err != nil || len(rivals) == 0 {
		return err
	}
	// The signal is repeated, since a process can block in telling a stalled client of the first.
	for deadline := time.Now().Add(evictionPatience); time.Now().Before(deadline); {
		var left int
		err := conn.QueryRowContext(ctx, `SELECT count(pg_terminate_backend(pid)) FROM (
			SELECT pid FROM pg_stat_activity UNION SELECT active_pid FROM pg_replication_slots
		) running WHERE pid = ANY ($1::int[])`, rivals).Scan(&left)
		if err != nil {
			return err
		}
		if left == 0 {
			c.log.Info("ended an earlier connection of this stream on the source", "connections", len(rivals))
			return nil
		}
		if err := connection.Sleep(ctx, evictionPoll); err != nil {
			return err
		}
	}
	c.log.Warn("earlier connections of this stream are slow to end on the source", "pids", []int64(rivals))
	return nil
}
