package sqlite

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// backlogSamples is how many rows of the change table stand for all.
const backlogSamples = 64

var _ source.LogKeeper = (*Connector)(nil)

// Backlog implements source.LogKeeper. It is an estimate.
func (c *Connector) Backlog(ctx context.Context) (bytes int64, err error) {
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		return reading(ctx, conn, func() (err error) {
			bytes, err = c.sizeAfter(ctx, conn, c.safe.Load())
			return err
		})
	})
	return bytes, err
}

// sizeAfter estimates the bytes of the changes after one. The caller is reading.
func (c *Connector) sizeAfter(ctx context.Context, conn *sqlite.Conn, after int64) (int64, error) {
	oldest, err := c.oldest(ctx, conn)
	if err != nil {
		return 0, err
	}
	head, err := c.head(ctx, conn)
	rows := head - max(oldest, after)
	if err != nil || rows <= 0 {
		return 0, err
	}
	sizes, samples := make([]string, width), make([]string, backlogSamples)
	for i := range sizes {
		sizes[i] = fmt.Sprintf("ifnull(octet_length(v%d), 0)", i)
	}
	for i := range samples {
		// The second term keeps the samples out of step with the entries of a change.
		samples[i] = strconv.FormatInt(head-(rows*int64(i)/backlogSamples+int64(i%7))%rows, 10)
	}
	size, err := number(ctx, conn, "SELECT CAST(ifnull(avg("+strings.Join(sizes, " + ")+"), 0) AS INTEGER) FROM "+c.names.changes+
		" WHERE seq IN ("+strings.Join(samples, ", ")+")")
	return rows * (size + rowOverhead), err
}

// GiveUpBacklog implements source.LogKeeper. The triggers stay, and the log begins anew at a marker.
func (c *Connector) GiveUpBacklog(ctx context.Context) error {
	return c.connected(ctx, func(conn *sqlite.Conn) error {
		var marker int64
		err := writing(ctx, conn, lockPatience, func() error {
			layouts, err := c.readLayouts(ctx, conn)
			if err != nil {
				return err
			}
			if marker, err = c.note(ctx, conn, opMarker); err != nil {
				return err
			}
			for _, l := range layouts {
				if l.retired != 0 {
					continue
				}
				if _, err := c.noteAlteration(ctx, conn, l, event.Alteration{Cause: source.GivenUp, Recopy: true}); err != nil {
					return err
				}
			}
			_, err = conn.ExecContext(ctx, "UPDATE "+c.names.state+" SET given_up = ?", marker)
			return err
		})
		if err != nil {
			return err
		}
		c.retained.Store(0)
		if err := c.release(ctx, conn, marker); !sqlite.IsBusy(err) {
			return err
		}
		return nil // capture deletes the rest
	})
}

// wasGivenUp reports whether the changes that follow a checkpoint were given up.
func (c *Connector) wasGivenUp(ctx context.Context, conn *sqlite.Conn, from *anchor) (bool, error) {
	if isSetUp, err := c.isSetUp(ctx, conn); err != nil || !isSetUp {
		return false, err
	}
	count, err := number(ctx, conn, "SELECT count(*) FROM "+c.names.state+" WHERE file = ? AND given_up > ?", from.File, from.Seq)
	return count > 0, err
}

// pastGivenUp returns where capture goes on: at the checkpoint, unless what follows it was given up.
func (c *Connector) pastGivenUp(ctx context.Context, conn *sqlite.Conn, from *anchor) (*anchor, error) {
	if from == nil {
		return nil, nil
	}
	if gone, err := c.wasGivenUp(ctx, conn, from); err != nil || !gone {
		return from, err
	}
	// Another node may have released more.
	seq, err := number(ctx, conn, "SELECT min(seq) FROM "+c.names.changes+" WHERE seq >= (SELECT given_up FROM "+c.names.state+")")
	if err != nil {
		return nil, err
	}
	return c.anchorAt(ctx, conn, seq)
}
