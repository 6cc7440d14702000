package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// lockPatience is how long a write that cannot be put off waits for the application's.
const lockPatience = 30 * time.Second

// reading runs work in a read transaction.
func reading(ctx context.Context, conn *sqlite.Conn, work func() error) error {
	if _, err := conn.ExecContext(ctx, "BEGIN"); err != nil {
		return err
	}
	return finish(ctx, conn, work)
}

// writing runs work with the write lock, and commits if it succeeds.
func writing(ctx context.Context, conn *sqlite.Conn, patience time.Duration, work func() error) error {
	if err := lock(ctx, conn, patience); err != nil {
		return err
	}
	return finish(ctx, conn, work)
}

// finish runs work in the transaction that has begun, and ends that.
func finish(ctx context.Context, conn *sqlite.Conn, work func() error) error {
	err := conn.SkimSchema(ctx)
	if err == nil {
		err = work()
	}
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = conn.ExecContext(ctx, "ROLLBACK") // the failure may have rolled back already
	}
	return err
}

// lock asks for the write lock every millisecond. SQLite's own waiting backs off so far that it
// would rarely hit a gap between the transactions of a busy application.
func lock(ctx context.Context, conn *sqlite.Conn, patience time.Duration) error {
	var usual int
	if err := conn.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&usual); err != nil {
		return err
	}
	brief := context.WithoutCancel(ctx)
	attempt := func() error {
		_, err := conn.ExecContext(brief, "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE")
		_, restoring := conn.ExecContext(brief, fmt.Sprint("PRAGMA busy_timeout = ", usual))
		return errors.Join(err, restoring)
	}
	for deadline := time.Now().Add(patience); ; {
		switch err := attempt(); {
		case sqlite.IsReadOnly(err):
			return connection.Rejected(fmt.Errorf("capture adds triggers to the source, so let this user write the file and its folder, or use --copy-only: %w", err))
		case !sqlite.IsBusy(err):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("another process has held the source's write lock for %v: end its transaction: %w", patience, err)
		}
		if err := connection.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
}

// number runs a query for one integer.
func number(ctx context.Context, conn *sqlite.Conn, query string, args ...any) (n int64, err error) {
	err = conn.QueryRowContext(ctx, query, args...).Scan(&n)
	return n, err
}
