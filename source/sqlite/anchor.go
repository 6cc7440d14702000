package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// anchor is a checkpoint. The row that it names stays in the change table, and proves by its time
// that the file has the same history: after a restore, that number is missing or was written later.
type anchor struct {
	Seq     int64   `json:"-"`
	Version int     `json:"version"`
	File    string  `json:"file"` // random, made with the change table
	Path    string  `json:"path"`
	At      float64 `json:"at"`
}

// anchorOf returns nil for a new stream.
func anchorOf(checkpoint source.Checkpoint) (*anchor, error) {
	if checkpoint.Position == 0 {
		return nil, nil
	}
	a := &anchor{Seq: int64(checkpoint.Position)}
	err := json.Unmarshal(checkpoint.State, a)
	if a.Version <= formatVersion && (err != nil || a.File == "") {
		return nil, connection.Fatal(errors.New("this data directory was made for another source, which is not a SQLite file: use that source, or another data directory"))
	}
	return a, checkVersion(a.Version)
}

func checkVersion(version int) error {
	if version == formatVersion {
		return nil
	}
	return connection.Fatal(fmt.Errorf("this stream has format %d, and this sqlsync knows format %d: use the version that made it", version, formatVersion))
}

func (a *anchor) checkpoint() source.Checkpoint {
	state, _ := json.Marshal(a) // cannot fail for these fields
	return source.Checkpoint{Position: event.Position(a.Seq), State: state}
}

func (a *anchor) transaction() event.Transaction {
	const unixEpoch, millisPerDay = 2440587.5, 86_400_000
	return event.Transaction{Position: event.Position(a.Seq), CommitMicros: int64(math.Round((a.At-unixEpoch)*millisPerDay)) * 1000}
}

// anchorAt fails with sql.ErrNoRows if the change is not there.
func (c *Connector) anchorAt(ctx context.Context, conn *sqlite.Conn, seq int64) (*anchor, error) {
	a := &anchor{Seq: seq, Path: c.path}
	err := conn.QueryRowContext(ctx, "SELECT s.version, s.file, c.at FROM "+c.names.state+" s, "+c.names.changes+" c WHERE c.seq = ?", seq).
		Scan(&a.Version, &a.File, &a.At)
	if err != nil {
		return nil, err
	}
	return a, checkVersion(a.Version)
}

// isSetUp reports whether all of the stream's tables are there.
func (c *Connector) isSetUp(ctx context.Context, conn *sqlite.Conn) (bool, error) {
	count, err := number(ctx, conn, `SELECT count(*) FROM sqlite_master
		WHERE type = 'table' AND name IN (?1 || 'changes', ?1 || 'layouts', ?1 || 'state')`, c.names.prefix)
	return count == 3, err
}

// withReached gives a proof the place that capture has reached. The proof must begin its transaction
// only then, since an older view lacks that change. If capture has moved on, the change may be released.
func (c *Connector) withReached(prove func(*anchor) error) error {
	for {
		reached := c.reached.Load()
		if err := prove(reached); !connection.IsFatal(err) || c.reached.Load() == reached {
			return err
		}
	}
}

// proveFile checks that the checkpoint was made for this file, or for one that it is a copy of.
func (c *Connector) proveFile(ctx context.Context, conn *sqlite.Conn, from *anchor, isSetUp bool) error {
	if !isSetUp && from.Path == c.path {
		return c.gap("has lost sqlsync's change table: it was replaced, restored from a backup, or torn down")
	}
	var file string
	if isSetUp {
		if err := conn.QueryRowContext(ctx, "SELECT ifnull(max(file), '') FROM "+c.names.state).Scan(&file); err != nil {
			return err
		}
	}
	if file != from.File {
		return connection.Fatal(fmt.Errorf("this data directory was made for another source, then at %q: use that file, or another data directory", from.Path))
	}
	return c.proveHistory(ctx, conn, from)
}

func (c *Connector) proveHistory(ctx context.Context, conn *sqlite.Conn, from *anchor) error {
	found, err := c.anchorAt(ctx, conn, from.Seq)
	if errors.Is(err, sql.ErrNoRows) && c.config.Shared {
		if oldest, err := c.oldest(ctx, conn); err != nil {
			return err
		} else if oldest > from.Seq {
			return connection.Fatal(fmt.Errorf("another node has released the changes of %q before %d, and this one has read only up to %d: "+
				"let a node that has them be the active one", c.path, oldest, from.Seq))
		}
	}
	if errors.Is(err, sql.ErrNoRows) || err == nil && found.At != from.At {
		return c.gap(fmt.Sprintf("no longer holds change %d, where capture left off: the file or the data directory was restored from a backup, or the change table was edited", from.Seq))
	}
	return err
}

// Prove implements source.Database. A change that has been released can no longer be compared.
func (c *Connector) Prove(ctx context.Context, other, captured source.Checkpoint) error {
	theirs, err := anchorOf(other)
	if err != nil {
		return err
	}
	found, err := anchorOf(captured)
	released := other.Position < captured.Position
	if err == nil && captured.Position != other.Position {
		err = c.connected(ctx, func(conn *sqlite.Conn) error {
			givenUp, err := c.wasGivenUp(ctx, conn, theirs)
			if released = released || givenUp; err == nil {
				found, err = c.anchorAt(ctx, conn, theirs.Seq)
			}
			return err
		})
	}
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case missing && released:
		return nil
	case missing || err == nil && found.At != theirs.At:
		return c.gap(fmt.Sprintf("no longer holds change %d, which was already read: the file was restored from a backup", theirs.Seq))
	}
	return err
}

func (c *Connector) gap(what string) error {
	return connection.Fatal(fmt.Errorf("the source %q %s. Changes may be missing: run \"sqlsync teardown\", and copy again with a new data directory", c.path, what))
}

// proveOwnFile is proveFile for a caller that has not looked for the stream's tables.
func (c *Connector) proveOwnFile(ctx context.Context, conn *sqlite.Conn, from *anchor) error {
	isSetUp, err := c.isSetUp(ctx, conn)
	if err != nil {
		return err
	}
	return c.proveFile(ctx, conn, from, isSetUp)
}
