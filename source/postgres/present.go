package postgres

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

const presentQuery = `SELECT
	CASE WHEN standby THEN pg_catalog.pg_last_wal_replay_lsn() ELSE pg_catalog.pg_current_wal_insert_lsn() END - '0/0',
	CASE WHEN standby THEN pg_catalog.pg_last_wal_replay_lsn() ELSE pg_catalog.pg_current_wal_flush_lsn() END - '0/0',
	setting::bigint
FROM pg_catalog.pg_is_in_recovery() standby, pg_catalog.pg_settings WHERE name = 'wal_writer_delay'`

// Present implements source.Presenter. A stream reads only the log that is flushed. An asynchronous
// commit is flushed within three times wal_writer_delay, while other records may stay behind for long.
func (c *Connector) Present(ctx context.Context, _ event.Position) (flushed event.Position, err error) {
	const poll = 10 * time.Millisecond
	err = c.visit(ctx, func(conn *pg.Conn) error {
		var written event.Position
		var delay time.Duration
		err := conn.QueryRowContext(ctx, presentQuery).Scan(&written, &flushed, &delay)
		for until := time.Now().Add(3 * delay * time.Millisecond); err == nil && flushed < written && time.Now().Before(until); {
			if err = connection.Sleep(ctx, poll); err == nil {
				err = conn.QueryRowContext(ctx, presentQuery).Scan(new(event.Position), &flushed, &delay)
			}
		}
		flushed = min(flushed, written)
		return err
	})
	return flushed, err
}

// nothingAfterQuery is true too if the slot is gone. What the slot has released may be in the queue.
const nothingAfterQuery = `SELECT coalesce((SELECT CASE WHEN active OR confirmed_flush_lsn - '0/0' > $2::numeric THEN false
	ELSE NOT EXISTS (SELECT FROM pg_catalog.pg_logical_slot_peek_binary_changes(slot_name, NULL, 1, 'proto_version', '1', 'publication_names', slot_name::text)) END
FROM pg_catalog.pg_replication_slots WHERE slot_name = $1::name), true)`

// NothingAfter implements source.Peeker.
func (c *Connector) NothingAfter(ctx context.Context, applied source.Checkpoint) (nothing bool) {
	return c.visit(ctx, func(conn *pg.Conn) error {
		if _, err := conn.ExecContext(ctx, "SET LOCAL statement_timeout = '1min'"); err != nil {
			return err
		}
		return conn.QueryRowContext(ctx, nothingAfterQuery, c.name, int64(applied.Position)).Scan(&nothing)
	}) == nil && nothing
}
