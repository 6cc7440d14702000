package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const (
	// releaseInterval is how often log is released while the backlog is read in bulk.
	releaseInterval = 10 * time.Second
	// safePatience is how long a position that has been read is given to become safe.
	safePatience = 300 * time.Millisecond
	safePoll     = 20 * time.Millisecond
)

// bringForward moves the slot's restart address after what was read in bulk. A stream would begin
// by decoding all that again, which takes ten times as long as passing over it. A first pass
// confirms the position, and only a second takes up the last restart address before it.
func (s *session) bringForward(ctx context.Context, position event.Position) {
	lags := func() bool { return span(s.slot.Load().restart, position) > bulkThreshold }
	if !lags() {
		return
	}
	for deadline := time.Now().Add(safePatience); event.Position(s.safe.Load()) < position && time.Now().Before(deadline); {
		if connection.Sleep(ctx, safePoll) != nil {
			return
		}
	}
	for range 2 {
		if ctx.Err() != nil || !lags() {
			return
		}
		s.releaseBeside(ctx)
	}
}

// releaseBeside releases what is safe, on a connection of its own. A failure only makes the source
// keep its log for longer.
func (s *session) releaseBeside(ctx context.Context) {
	conn, err := s.connectRaw(ctx, "release", false, func(version int) string { return pg.SetSession(pg.Settings(version)...) })
	if err == nil {
		defer hangUp(conn)
		err = s.release(ctx, conn, event.Position(s.safe.Load()))
	}
	if err == nil {
		err = s.use(ctx, func(conn *pg.Conn) error {
			_, err := s.readSlot(ctx, conn)
			return err
		})
	}
	if err != nil && ctx.Err() == nil {
		s.log.Debug("the source's log was not released", "error", err)
	}
}

// release confirms a position on the slot while nobody streams from it. A call that is cancelled
// is still awaited, since it holds the slot against the last confirmation until it has ended.
func (s *session) release(ctx context.Context, conn *pgconn.PgConn, safe event.Position) error {
	lingering, cancel := linger(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.CancelRequest(lingering) })() // or else the connection is closed
	return conn.Exec(lingering, fmt.Sprintf(`SELECT pg_catalog.pg_replication_slot_advance(slot_name, greatest(confirmed_flush_lsn, '%s'))
		FROM pg_catalog.pg_replication_slots WHERE slot_name = '%s'`, lsn(safe), s.name)).Close()
}
