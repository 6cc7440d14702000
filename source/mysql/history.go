package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// broken marks a failure after which the stream cannot go on without losing changes.
func broken(format string, args ...any) error {
	return connection.Fatal(fmt.Errorf(format+"; to start over, run `sqlsync teardown`, then make a new copy with `--existing replace`", args...))
}

// explain marks those failures to read the log that would come again.
func explain(err error, at *cursor.Cursor) error {
	switch {
	case connection.IsFatal(err):
		return err
	case errorNumber(err) == errLogRefused:
		return broken("the server cannot send its binary log after %s, most likely because it was purged or reset, or this is another server, such as one that was promoted while it lagged (%w)", at, err)
	case errors.Is(err, binlog.ErrCorrupt):
		return broken("near %s: %w", at, err)
	}
	return err
}

// logEnd returns a place at or past every transaction whose commit has returned.
func logEnd(ctx context.Context, conn *mysql.Conn, scheme cursor.Scheme) (*cursor.Cursor, error) {
	status, err := readLogStatus(ctx, conn)
	if err != nil {
		return nil, err
	}
	var gtids string
	switch scheme {
	case cursor.MariaDBGTIDs:
		err = conn.QueryRowContext(ctx, "SELECT @@global.gtid_binlog_pos").Scan(&gtids)
	case cursor.MySQLGTIDs:
		gtids, err = executedPrefix(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	end, err := cursor.New(scheme, status.file, status.offset, gtids)
	return end, connection.Rejected(err)
}

// executedPrefix returns MySQL's executed GTIDs. Their number is a position only if no earlier
// transaction of the log is missing from them, so where commits may finish out of order, it
// waits for those that are under way.
func executedPrefix(ctx context.Context, conn *mysql.Conn) (string, error) {
	var ordered bool
	var executed string
	err := conn.QueryRowContext(ctx, "SELECT @@global.binlog_order_commits, @@global.gtid_executed").Scan(&ordered, &executed)
	if err != nil || ordered {
		return executed, err
	}
	logged, _, err := loggedGTIDs(ctx, conn)
	for deadline := time.Now().Add(time.Second); err == nil && time.Now().Before(deadline); {
		var now *cursor.Cursor
		if now, executed, err = gtidsIn(ctx, conn, "SELECT @@global.gtid_executed"); err == nil && now.Covers(logged) {
			return executed, nil
		}
	}
	return "", errors.Join(err, errors.New("commits do not finish in the order of the log: SET GLOBAL binlog_order_commits = ON;"))
}

func gtidsIn(ctx context.Context, conn *mysql.Conn, query string) (set *cursor.Cursor, text string, err error) {
	if err = conn.QueryRowContext(ctx, query).Scan(&text); err == nil {
		set, err = cursor.New(cursor.MySQLGTIDs, "", 0, text)
	}
	return set, text, err
}

var owningThread = regexp.MustCompile(`#\d+`)

// loggedGTIDs returns MySQL's executed GTIDs together with those that are being committed, and
// reports whether there are none of the latter.
func loggedGTIDs(ctx context.Context, conn *mysql.Conn) (logged *cursor.Cursor, settled bool, err error) {
	// In this order, a GTID that moves from one set to the other is not missed.
	var owned string
	if err := conn.QueryRowContext(ctx, "SELECT @@global.gtid_owned").Scan(&owned); err != nil {
		return nil, false, err
	}
	logged, _, err = gtidsIn(ctx, conn, fmt.Sprintf("SELECT CONCAT_WS(',', NULLIF(@@global.gtid_executed, ''), NULLIF(%s, ''))",
		mysql.Quoter.Literal(owningThread.ReplaceAllString(owned, ""))))
	return logged, owned == "", err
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

func incident(file string, e *binlog.Event) error {
	return broken("at %s:%d the server recorded an incident: it made changes that it could not log", file, e.Start)
}

// logFiles lists the log's files, oldest first.
func logFiles(ctx context.Context, conn *mysql.Conn) (files []string, err error) {
	rows, err := textRows(ctx, conn, "SHOW BINARY LOGS")
	for _, row := range rows {
		files = append(files, row[0])
	}
	if err == nil && len(files) == 0 {
		err = errors.New("the server lists no binary log")
	}
	return files, err
}

// logStart returns the GTIDs that come before the oldest file.
func logStart(ctx context.Context, conn *mysql.Conn, scheme cursor.Scheme, oldest string) (*cursor.Cursor, error) {
	if scheme == cursor.MariaDBGTIDs {
		return mariadbPlace(ctx, conn, oldest, binlog.FirstOffset)
	}
	purged, _, err := gtidsIn(ctx, conn, "SELECT @@global.gtid_purged")
	return purged, err
}

// mariadbPlace finds the GTIDs at a file's offset.
func mariadbPlace(ctx context.Context, conn *mysql.Conn, file string, offset uint64) (*cursor.Cursor, error) {
	var gtids sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT @@global.gtid_binlog_pos").Scan(&gtids); err != nil {
		return nil, err
	}
	// Unless the log still ends there, the server must read the file.
	end, err := readLogStatus(ctx, conn)
	if err == nil && (end.file != file || end.offset != offset) {
		if gtids.Valid = false; offset <= math.MaxUint32 {
			err = conn.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, ?)", file, offset).Scan(&gtids)
		}
	}
	if err != nil {
		return nil, err
	}
	if gtids.Valid {
		return cursor.New(cursor.MariaDBGTIDs, file, offset, gtids.String)
	}
	if offset == binlog.FirstOffset {
		return nil, fmt.Errorf("the server cannot tell the GTIDs before %s", file)
	}
	// The server gives up at an event larger than max_allowed_packet, and past 4 GiB.
	at, err := mariadbPlace(ctx, conn, file, binlog.FirstOffset)
	if err != nil {
		return nil, err
	}
	return at, withDump(ctx, conn.Endpoint, file, binlog.FirstOffset, func(log *binlog.Reader) error {
		for {
			e, err := log.Next()
			if err == nil && e.Class() == binlog.Opening {
				var id binlog.GTID
				if id, err = e.GTID(); err == nil {
					_ = at.Pass(id, e) // it counts even out of order, which only the stream must refuse
				}
			}
			if err != nil || e.End >= offset {
				return err
			}
		}
	})
}
