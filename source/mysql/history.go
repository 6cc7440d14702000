package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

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

// logStatus is where the server is writing its log, and which databases it filters.
type logStatus struct {
	file         string
	offset       uint64
	only, except string
}

func readLogStatus(ctx context.Context, conn *mysql.Conn) (logStatus, error) {
	query := "SHOW BINARY LOG STATUS"
	if conn.Engine == event.MariaDB || conn.OlderThan(8, 2) {
		query = "SHOW MASTER STATUS"
	}
	rows, err := textRows(ctx, conn, query)
	if err != nil || len(rows) == 0 {
		return logStatus{}, err
	}
	offset, err := strconv.ParseUint(rows[0][1], 10, 64)
	return logStatus{rows[0][0], offset, rows[0][2], rows[0][3]}, err
}

func (s logStatus) excludes(database string) bool {
	if s.only != "" {
		return !slices.Contains(strings.Split(s.only, ","), database)
	}
	return slices.Contains(strings.Split(s.except, ","), database)
}
