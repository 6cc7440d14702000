package mysql

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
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

// prove checks that a place lies in this server's history. Whether the log after it is still
// there shows when it is opened.
func prove(ctx context.Context, conn *mysql.Conn, server settings, at *cursor.Cursor) error {
	if err := proveReached(ctx, conn, server, at); err != nil || server.serverName() != at.Server {
		return err
	}
	return proveFile(ctx, conn, at)
}

// proveReached checks that the server's log has come as far as a place.
func proveReached(ctx context.Context, conn *mysql.Conn, server settings, at *cursor.Cursor) error {
	same := server.serverName() == at.Server
	if !same && (at.Scheme != server.scheme() || at.Scheme == cursor.Offsets || at.Position() == 1) {
		return broken("the address now leads to another server (%s, not %s), where the saved position, %s, means nothing", server.serverName(), at.Server, at)
	}
	if at.Scheme != cursor.Offsets && at.Scheme != server.scheme() {
		return broken("the stream follows GTIDs, but gtid_mode is no longer ON")
	}
	var end *cursor.Cursor
	var err error
	if at.Scheme == cursor.MySQLGTIDs {
		end, _, err = loggedGTIDs(ctx, conn)
	} else {
		end, err = logEnd(ctx, conn, at.Scheme)
	}
	switch {
	case err != nil:
		return err
	case !end.Covers(at) && same:
		return broken("the server's log ends at %s, before the saved position, %s: it was reset, or the server was restored from a backup", end, at)
	case !end.Covers(at):
		return broken("the address now leads to another server (%s, not %s), which has %s and lacks some of the %s that were already read: "+
			"it was promoted while it lagged, or it is not the primary and needs read_only = ON", server.serverName(), at.Server, end, at)
	}
	return nil
}

// proveFile checks that the log was not begun anew, and since written past the place.
func proveFile(ctx context.Context, conn *mysql.Conn, at *cursor.Cursor) error {
	files, err := logFiles(ctx, conn)
	if err != nil {
		return err
	}
	reset := broken("%s is no longer the file in which the saved position, %s, was read: the binary log was reset, or another server has taken this one's place", at.File, at)
	if !slices.Contains(files, at.File) {
		if at.Scheme == cursor.Offsets {
			return broken("the binary log was purged past the saved position, %s", at)
		}
		start, err := logStart(ctx, conn, at.Scheme, files[0])
		if err == nil && !start.Covers(at) {
			return reset
		}
		return err
	}
	proved := false
	err = withDump(ctx, conn.Endpoint, at.File, cmp.Or(at.LastStart, at.Offset), func(log *binlog.Reader) error {
		if log.Created != at.Created {
			return nil
		}
		// Reading on to the next transaction finds an incident that resuming by GTID would jump.
		for proved = at.LastStart == 0; ; {
			switch e, err := log.Next(); {
			case err != nil:
				return err
			case e.Start == at.LastStart && e.Sum == at.LastSum:
				proved = true
			case !proved && e.End != 0 && e.Start != at.LastStart, proved && e.Class() == binlog.Opening:
				return nil
			case proved && e.Class() == binlog.Incident && (log.File != at.File || e.End > at.Offset):
				return incident(log.File, e)
			}
		}
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return explain(err, at)
	}
	if !proved {
		return reset
	}
	return nil
}
