package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// Each deletion takes the write lock, and may collide with an application that does not wait for
// locks. So they are rare and short, and give way.
const (
	releaseAtBytes  = 64 << 20
	releaseAtQuiet  = 3 * time.Second
	releaseSlice    = 20_000
	releasePatience = 100 * time.Millisecond
	releasePause    = time.Second
)

// SaveCheckpoint implements source.Connector. Before shutdown, Traverse picks the time to delete.
func (c *Connector) SaveCheckpoint(ctx context.Context, safe source.Checkpoint, shutdown bool) error {
	if int64(safe.Position) < c.safe.Load() {
		return nil // it lies before a backlog that was given up
	}
	c.safe.Store(int64(safe.Position))
	if !shutdown {
		return nil
	}
	to, err := anchorOf(safe)
	if err != nil || to == nil {
		return err
	}
	return c.connected(ctx, func(conn *sqlite.Conn) error {
		// Capture may have ended because the file is not the one that it was.
		if err := reading(ctx, conn, func() error { return c.proveHistory(ctx, conn, to) }); err != nil {
			return err
		}
		if err := c.release(ctx, conn, to.Seq); !sqlite.IsBusy(err) {
			return err
		}
		return nil // the next run deletes the rest
	})
}

func (p *poller) releaseIfDue(ctx context.Context) error {
	safe := p.safe.Load()
	rows := safe - p.oldest
	due := rows >= releaseSlice || rows*p.rowBytes >= releaseAtBytes || time.Since(p.lastChange) >= releaseAtQuiet
	if rows <= 0 || !due || time.Now().Before(p.nextRelease) {
		return nil
	}
	err := p.release(ctx, p.conn, safe)
	p.nextRelease = time.Now().Add(releasePause)
	if sqlite.IsBusy(err) {
		return nil
	}
	if err == nil {
		p.oldest = safe
		p.estimate(p.reached.Load().Seq)
	}
	return err
}

// release deletes the changes before safe, and leaves of that one only the time, as its anchor.
func (c *Connector) release(ctx context.Context, conn *sqlite.Conn, safe int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest, err := c.oldest(ctx, conn)
	for err == nil && oldest < safe {
		oldest = min(oldest+releaseSlice, safe)
		began := time.Now()
		err = writing(ctx, conn, releasePatience, func() error {
			_, err := conn.ExecContext(ctx, fmt.Sprintf(`DELETE FROM %s WHERE seq < ?1;
				REPLACE INTO %[1]s (seq, op, at) SELECT seq, %[2]d, at FROM %[1]s WHERE seq = ?2 AND ?1 = ?2;
				DELETE FROM %[3]s WHERE retired < ?1 AND NOT keep`, c.names.changes, opMarker, c.names.layouts), oldest, safe)
			return err
		})
		if err == nil && oldest < safe {
			err = connection.Sleep(ctx, time.Since(began)) // the application's turn
		}
	}
	return err
}
