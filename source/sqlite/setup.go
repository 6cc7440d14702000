package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"regexp"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

var ownName = regexp.MustCompile(`^` + event.OwnPrefix + `([0-9a-f]+)_(changes|layouts|state|skip_(begin|end|trail)|\d+_(before|after)_(insert|update|delete))$`)

// object is a table or trigger that a stream has made.
type object struct {
	stream, kind, name, table, statement string
	order                                int64
}

// ownObjects lists the objects of all streams, triggers first.
func ownObjects(ctx context.Context, conn *sqlite.Conn) (objects []object, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var o object
		err := rows.Scan(&o.order, &o.kind, &o.name, &o.table, &o.statement)
		if match := ownName.FindStringSubmatch(o.name); match != nil {
			o.stream = match[1]
			objects = append(objects, o)
		}
		return err
	}, "SELECT rowid, type, name, tbl_name, sql FROM sqlite_master WHERE type IN ('table', 'trigger') ORDER BY type DESC, name")
	return objects, err
}

func (o object) drop(ctx context.Context, conn *sqlite.Conn) error {
	_, err := conn.ExecContext(ctx, "DROP "+o.kind+" IF EXISTS "+quote.Name(o.name))
	return err
}

func isWAL(ctx context.Context, conn *sqlite.Conn) (bool, error) {
	is, err := number(ctx, conn, "SELECT journal_mode = 'wal' FROM pragma_journal_mode")
	return is == 1, err
}

// switchedToWAL reports whether any stream found the file in another mode.
func switchedToWAL(ctx context.Context, conn *sqlite.Conn, objects []object) (bool, error) {
	for _, o := range objects {
		if state := namesOf(o.stream).state; quote.Name(o.name) == state {
			if switched, err := number(ctx, conn, "SELECT ifnull(max(switched_to_wal), 0) FROM "+state); err != nil || switched == 1 {
				return switched == 1, err
			}
		}
	}
	return false, nil
}

// setUp makes the stream's tables, unless an earlier attempt did, and returns where to start.
func (c *Connector) setUp(ctx context.Context, conn *sqlite.Conn) (start *anchor, err error) {
	var existed bool
	err = writing(ctx, conn, lockPatience, func() (err error) {
		if existed, err = c.isSetUp(ctx, conn); err == nil && !existed {
			err = c.createTables(ctx, conn)
		}
		if err != nil {
			return err
		}
		first, _, err := c.nextMarker(ctx, conn, 0)
		if err == nil {
			start, err = c.anchorAt(ctx, conn, first)
		}
		return err
	})
	if err == nil && !existed {
		c.log.Info("created the change table, its two helper tables and "+source.SkipMark+" on the source", "prefix", c.names.prefix)
	}
	return start, err
}

func (c *Connector) createTables(ctx context.Context, conn *sqlite.Conn) error {
	objects, err := ownObjects(ctx, conn)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(objects, c.owns) {
		return c.gap("holds only a part of this stream's tables")
	}
	wal, err := isWAL(ctx, conn)
	if err != nil {
		return err
	}
	// Every stream remembers an earlier one's switch, so that the last to leave can undo it.
	switched, err := switchedToWAL(ctx, conn, objects)
	if err != nil {
		return err
	}
	// The change table has no constraint, since the application's OR clause would govern it.
	_, err = conn.ExecContext(ctx, fmt.Sprintf(`
		CREATE TABLE %s (seq INTEGER PRIMARY KEY, op, at, tbl, link, fate%s);
		CREATE TABLE %s (id INTEGER PRIMARY KEY, layout TEXT, retired INTEGER, keep INTEGER);
		CREATE TABLE %s (version INTEGER, file TEXT, switched_to_wal INTEGER, given_up INTEGER, census TEXT);
		INSERT INTO %[4]s VALUES (?, ?, ?, 0, NULL)`, c.names.changes, valueColumns(width), c.names.layouts, c.names.state),
		formatVersion, rand.Text(), switched || !wal)
	if err == nil {
		err = c.offerSkipping(ctx, conn)
	}
	if err == nil {
		_, err = c.note(ctx, conn, opMarker)
	}
	return err
}

func (c *Connector) owns(o object) bool { return o.stream == c.config.Stream }

func (c *Connector) useWAL(ctx context.Context, conn *sqlite.Conn) error {
	if wal, err := isWAL(ctx, conn); err != nil || wal {
		return err
	}
	if err := conn.UseWAL(ctx); err != nil {
		return err
	}
	c.log.Info("switched the source to WAL mode, so that reading it never blocks the application")
	return nil
}

// Streams implements source.Database.
func (c *Connector) Streams(ctx context.Context) (streams []string, err error) {
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		objects, err := ownObjects(ctx, conn)
		for _, o := range objects {
			streams = append(streams, o.stream)
		}
		return err
	})
	slices.Sort(streams)
	return slices.Compact(streams), err
}

// Teardown implements source.Database.
func (c *Connector) Teardown(ctx context.Context) (done []string, err error) {
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		var dropped []string
		var restore bool
		err := writing(ctx, conn, lockPatience, func() error {
			objects, err := ownObjects(ctx, conn)
			if err != nil {
				return err
			}
			if restore, err = switchedToWAL(ctx, conn, objects); err != nil {
				return err
			}
			own := slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !c.owns(o) })
			if len(own) < len(objects) {
				restore = false
			} else if len(own) > 0 {
				own = append(own, object{kind: "table", name: source.SkipMark})
			}
			isTable := func(o object) bool { return o.kind == "table" }
			if err := dropTriggers(ctx, conn, slices.DeleteFunc(slices.Clone(own), isTable)); err != nil {
				return err
			}
			for _, o := range own {
				if isTable(o) {
					if err := o.drop(ctx, conn); err != nil {
						return err
					}
				}
				dropped = append(dropped, fmt.Sprintf("dropped %s %s", o.kind, o.name))
			}
			return nil
		})
		if err != nil {
			return err
		}
		if done = dropped; restore {
			done = append(done, leaveWAL(ctx, conn))
		}
		return nil
	})
	return done, err
}

func leaveWAL(ctx context.Context, conn *sqlite.Conn) string {
	var mode string
	if err := conn.QueryRowContext(ctx, "PRAGMA journal_mode = DELETE").Scan(&mode); err != nil || mode != "delete" {
		return "left the file in WAL mode, since another process has it open: once that has closed it, run PRAGMA journal_mode = DELETE"
	}
	return "switched the file back from WAL mode to a rollback journal"
}
