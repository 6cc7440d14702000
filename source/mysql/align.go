package mysql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

const (
	// lockFreeTries is how often the readers try to begin between two commits.
	lockFreeTries = 20
	// lockFreeRounds is how often those tries are made for a user who may not lock.
	lockFreeRounds = 5
	// alignPatience bounds the wait for transactions that keep a table from being locked.
	alignPatience = 2 * time.Minute
	// xaSettling is ample for an XA COMMIT that MariaDB has logged to become visible.
	xaSettling = 250 * time.Millisecond
)

// Writers queue behind a lock that is awaited, so the pauses between tries are longer than a try.
var alignDelay = connection.ExponentialDelay{Initial: 500 * time.Millisecond, Max: 10 * time.Second}

var errBusy = errors.New("a transaction on the tables is still open, is prepared (see XA RECOVER), or waits for a replica to acknowledge it")

// aligner starts transactions on the readers that see the same rows of the tables, and finds
// their exact position. The end of the log is not that: a commit is logged before it is visible.
type aligner struct {
	control *mysql.Conn
	readers []*mysql.Conn
	tables  []event.TableName
	// floor is where the stream stands, which the snapshot must not precede.
	floor *cursor.Cursor
	log   *slog.Logger
}

// align returns the readers that share a view, and its place.
func (a *aligner) align(ctx context.Context) ([]*mysql.Conn, *cursor.Cursor, error) {
	for failures, start := 1, time.Now(); ; failures++ {
		readers, at, err := a.withoutLock(ctx)
		if err == nil && at == nil {
			readers, err = a.readers, a.withLock(ctx, func() (err error) {
				at, err = logEnd(ctx, a.control, a.floor.Scheme)
				return err
			})
		}
		if err == nil && at.Position() >= a.floor.Position() {
			at.Server = a.floor.Server
			return readers, at, nil
		}
		if isDenied(err) && failures < lockFreeRounds {
			err = errBusy
		} else if isDenied(err) {
			return nil, nil, connection.Rejected(fmt.Errorf("the copy needs a brief lock: GRANT LOCK TABLES on the database to the user (%w)", err))
		}
		if err != nil && !errors.Is(err, errBusy) {
			return nil, nil, err
		}
		if time.Since(start) > alignPatience {
			return nil, nil, fmt.Errorf("the copy cannot start until it ends: %w", errBusy)
		}
		a.log.Info("the copy waits for the source", "cause", errBusy)
		if err := connection.Sleep(ctx, alignDelay.Delay(failures)); err != nil {
			return nil, nil, err
		}
	}
}

// alignAnywhere serves a copy that no stream follows. One reader alone needs no lock.
func (a *aligner) alignAnywhere(ctx context.Context) ([]*mysql.Conn, error) {
	err := a.withLock(ctx, func() error { return nil })
	if isDenied(err) || errors.Is(err, errBusy) {
		return a.readers[:1], a.begin(ctx)
	}
	return a.readers, err
}

func (a *aligner) begin(ctx context.Context) error {
	var all errgroup.Group
	for _, reader := range a.readers {
		all.Go(func() error {
			_, err := reader.ExecContext(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
			return err
		})
	}
	return all.Wait()
}

// withLock begins the readers and calls locate while no write to the tables is under way. The
// lock is awaited for a second, and the server drops it if this process stalls.
func (a *aligner) withLock(ctx context.Context, locate func() error) error {
	locks := make([]string, len(a.tables))
	for i, table := range a.tables {
		locks[i] = mysql.Quoter.Table(table) + " READ"
	}
	// Without autocommit InnoDB locks too, and so waits for XA transactions that have no session.
	lock := "SET SESSION autocommit = 0, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 3"
	if len(locks) > 0 {
		lock += "; LOCK TABLES " + strings.Join(locks, ", ")
	}
	_, err := a.control.ExecContext(ctx, lock)
	if number := errorNumber(err); number == errLockTimeout || number == errDeadlock {
		err = errBusy
	}
	if err == nil {
		if err = a.begin(ctx); err == nil {
			err = locate()
		}
	}
	// That this succeeds proves that the lock was held throughout.
	if _, lost := a.control.ExecContext(ctx, "UNLOCK TABLES; SET SESSION autocommit = 1, wait_timeout = DEFAULT"); lost != nil {
		return lost
	}
	return err
}

// withoutLock returns no place if it takes a lock to find one.
func (a *aligner) withoutLock(ctx context.Context) ([]*mysql.Conn, *cursor.Cursor, error) {
	switch a.floor.Scheme {
	case cursor.MariaDBGTIDs:
		return a.askMariaDB(ctx)
	case cursor.MySQLGTIDs:
		at, err := a.betweenCommits(ctx)
		return a.readers, at, err
	}
	return nil, nil, nil
}

// betweenCommits succeeds if MySQL neither finishes nor starts a commit while the readers begin.
func (a *aligner) betweenCommits(ctx context.Context) (*cursor.Cursor, error) {
	for range lockFreeTries {
		before, _, err := gtidsIn(ctx, a.control, "SELECT @@global.gtid_executed")
		if err == nil {
			err = a.begin(ctx)
		}
		if err != nil {
			return nil, err
		}
		after, settled, err := loggedGTIDs(ctx, a.control)
		if err != nil || settled && before.Covers(after) {
			return before, err
		}
	}
	return nil, nil
}

// askMariaDB uses the place that MariaDB keeps for each view. It is exact except at an XA COMMIT,
// which moves the place before its rows are visible. If the readers never agree, those that
// agree with the first are enough.
func (a *aligner) askMariaDB(ctx context.Context) (agreeing []*mysql.Conn, at *cursor.Cursor, err error) {
	xaCommits := func() (string, error) {
		status, err := show(ctx, a.control, "GLOBAL STATUS", "Com_xa_commit")
		return status["Com_xa_commit"], err
	}
	before, err := xaCommits()
	if err == nil && before != "0" {
		err = connection.Sleep(ctx, xaSettling)
	}
	var place settings
	for try := 0; err == nil && try < lockFreeTries && len(agreeing) < len(a.readers); try++ {
		agreeing, place, err = a.beginMariaDB(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	if after, err := xaCommits(); err != nil || after != before {
		return nil, nil, err
	}
	offset, err := strconv.ParseUint(place["Binlog_snapshot_position"], 10, 64)
	if err == nil {
		at, err = mariadbPlace(ctx, a.control, place["Binlog_snapshot_file"], offset)
	}
	return agreeing, at, err
}

func (a *aligner) beginMariaDB(ctx context.Context) (agreeing []*mysql.Conn, first settings, err error) {
	if err := a.begin(ctx); err != nil {
		return nil, nil, err
	}
	for _, reader := range a.readers {
		place, err := show(ctx, reader, "SESSION STATUS", "Binlog_snapshot_file", "Binlog_snapshot_position")
		if err != nil {
			return nil, nil, err
		}
		if first == nil {
			first = place
		}
		if maps.Equal(place, first) {
			agreeing = append(agreeing, reader)
		}
	}
	return agreeing, first, nil
}
