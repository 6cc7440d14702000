package mysql

import (
	"errors"
	"fmt"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// The server's errors that are told apart.
const (
	errDatabaseDenied  = 1044
	errUnknownDatabase = 1049
	errTableDenied     = 1142
	errColumnDenied    = 1143
	errUnknownTable    = 1146
	errLockTimeout     = 1205
	errDeadlock        = 1213
	errDenied          = 1227
	errLogRefused      = 1236
)

func isDenied(err error) bool {
	return slices.Contains([]uint16{errDatabaseDenied, errTableDenied, errColumnDenied, errDenied}, errorNumber(err))
}

// errorNumber returns the number of an error that the server sent on either kind of connection.
func errorNumber(err error) uint16 {
	if sent, ok := errors.AsType[*protocol.MyError](err); ok {
		return sent.Code
	}
	return mysql.ErrorNumber(err)
}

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

func incident(file string, e *binlog.Event) error {
	return broken("at %s:%d the server recorded an incident: it made changes that it could not log", file, e.Start)
}
