package postgres

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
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
