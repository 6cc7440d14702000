package mysql

import (
	"cmp"
	"context"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// Prove implements source.Database.
func (c *Connector) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	theirs, err := cursor.Parse(other.State)
	ours, oursErr := cursor.Parse(captured.State)
	if err := cmp.Or(err, oursErr); err != nil {
		return broken("%w", err)
	}
	if ours.Follows(theirs) {
		return nil
	}
	_, err = connected(ctx, c, func(conn *mysql.Conn) (struct{}, error) {
		server, err := readSettings(ctx, conn)
		if err == nil {
			err = proveLogged(ctx, conn, server, theirs)
		}
		if err == nil {
			err = proveLogged(ctx, conn, server, ours)
		}
		return struct{}{}, err
	})
	return err
}

// proveLogged checks that a place lies in this server's history, even if that log is purged.
func proveLogged(ctx context.Context, conn *mysql.Conn, server settings, at *cursor.Cursor) error {
	if err := proveReached(ctx, conn, server, at); err != nil || at.Scheme != cursor.MariaDBGTIDs {
		return err
	}
	// A promoted MariaDB replica gives the numbers of the transactions that it lacks to its own.
	var state string
	if err := conn.QueryRowContext(ctx, "SELECT @@global.gtid_binlog_state").Scan(&state); err != nil {
		return err
	}
	if !at.InBinlogState(state) {
		return broken("the server (%s) has the GTIDs %q, and lacks some of the %s that were already read: it was promoted while it lagged", server.serverName(), state, at)
	}
	return nil
}
