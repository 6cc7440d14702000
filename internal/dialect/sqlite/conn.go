// Package sqlite opens SQLite files, quotes for them, moves values in and out by storage class,
// and reads their catalog.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/sqlsync-io/sqlsync/connection"
)

// busyTimeout is the pragma with which every connection starts.
const busyTimeout = "busy_timeout(5000)"

// Path returns the absolute path in "sqlite:PATH". All that follows the colon is the path, with
// no escapes and no options. A relative one starts from dir.
func Path(address, dir string) (string, error) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	if !ok || path == "" || path == ":memory:" {
		return "", errors.New("a SQLite address needs the path of a file: write sqlite:PATH, such as sqlite:shop.db")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// Conn is one connection to a file.
type Conn struct {
	*sql.Conn
	pool *sql.DB
	path string
	file fs.FileInfo

	engine  engine
	skimmed skimmed
}

// Open connects to a file that exists, and applies pragmas such as "synchronous(FULL)".
func Open(ctx context.Context, path string, pragmas ...string) (*Conn, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, connection.Rejected(fmt.Errorf("there is no SQLite file %q: check the path after \"sqlite:\"", path))
	}
	return open(ctx, path, "rw", pragmas)
}

// OpenOrCreate is Open that creates a missing file.
func OpenOrCreate(ctx context.Context, path string, pragmas ...string) (*Conn, error) {
	return open(ctx, path, "rwc", pragmas)
}

func open(ctx context.Context, path, mode string, pragmas []string) (*Conn, error) {
	options := url.Values{"mode": {mode}, "_pragma": append([]string{busyTimeout}, pragmas...)}
	pool, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?"+options.Encode())
	if err != nil {
		return nil, err
	}
	c := &Conn{pool: pool, path: path}
	if c.Conn, err = pool.Conn(ctx); err != nil {
		return nil, errors.Join(explainOpen(path, err), pool.Close())
	}
	// Opening reads nothing, so it takes a query to find out what the file is. This one leaves the
	// schema unparsed, which with thousands of triggers takes long.
	if _, err = c.ExecContext(ctx, "PRAGMA schema_version"); err == nil {
		c.file, err = os.Stat(path)
	}
	if err == nil {
		err = c.Raw(c.engine.attach)
	}
	if err != nil {
		return nil, errors.Join(explainOpen(path, err), c.Close())
	}
	return c, nil
}

func explainOpen(path string, err error) error {
	switch Code(err) & 0xff {
	case lib.SQLITE_NOTADB:
		return connection.Rejected(fmt.Errorf("%q is not a SQLite database, or is encrypted: check the path after \"sqlite:\"", path))
	case lib.SQLITE_CANTOPEN, lib.SQLITE_READONLY, lib.SQLITE_PERM:
		return connection.Rejected(fmt.Errorf("cannot open %q: check that its folder exists, and that this user may write the file and the folder: %w", path, err))
	}
	return fmt.Errorf("open %q: %w", path, err)
}

// CheckFile fails if the path no longer leads to the open file. SQLite itself would carry on with
// a file that nobody else can see.
func (c *Conn) CheckFile() error {
	now, err := os.Stat(c.path)
	if err != nil || !os.SameFile(c.file, now) {
		return fmt.Errorf("the file %q was deleted or replaced while it was open", c.path)
	}
	return nil
}

// Ping fails on a connection that is closed, or whose file is gone.
func (c *Conn) Ping(ctx context.Context) error { return errors.Join(c.CheckFile(), c.PingContext(ctx)) }

// EndRivals can do nothing: a file's locks end only with the process or transaction that holds them.
func (c *Conn) EndRivals(context.Context) error { return nil }

// Identity is the same for one file under any path or link.
func (c *Conn) Identity() string { return "sqlite:" + fileID(c.path, c.file) }

// UseWAL switches the file to write-ahead logging, in which readers never block the writer.
func (c *Conn) UseWAL(ctx context.Context) error {
	var mode string
	attempt := func() error { return c.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode) }
	// The switch turns a read lock into a write lock, for which SQLite does not wait by itself.
	const patience = 10 * time.Second
	err := attempt()
	for began := time.Now(); IsBusy(err) && time.Since(began) < patience && connection.Sleep(ctx, time.Millisecond) == nil; {
		err = attempt()
	}
	if err != nil {
		return fmt.Errorf("switch %q to WAL mode, which needs a moment with no open transaction: %w", c.path, err)
	}
	if mode != "wal" {
		return connection.Rejected(fmt.Errorf("%q cannot use WAL mode: move it to a local disk", c.path))
	}
	return nil
}

// Close closes the connection, which rolls back an open transaction.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	c.engine.detach()
	return errors.Join(err, c.pool.Close())
}

// Code returns SQLite's extended result code, whose low byte is the primary one, or zero for an
// error that is not SQLite's.
func Code(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code()
	}
	if failure, ok := errors.AsType[*engineError](err); ok {
		return failure.code
	}
	return 0
}

// IsBusy reports whether another connection held a lock for too long.
func IsBusy(err error) bool { return Code(err)&0xff == lib.SQLITE_BUSY }

// IsReadOnly reports whether a write failed for lack of permission.
func IsReadOnly(err error) bool { return Code(err)&0xff == lib.SQLITE_READONLY }
