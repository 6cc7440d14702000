package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const (
	// The watcher rests restFactor times as long as it worked in vain, so that a large catalog costs
	// no more. It then looks again as soon as the log moves, or else after idleRest.
	shortestRest = 100 * time.Millisecond
	longestRest  = 30 * time.Second
	restFactor   = 200
	idleRest     = 2 * time.Second
)

// digestQuery gives another result whenever a row that a survey reads has been written.
const digestQuery = `
SELECT count(*) || ' ' || coalesce(sum(hashtext(xmin::text)), 0) FROM (
	SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
	UNION ALL SELECT a.xmin FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
		WHERE attrelid >= 16384 AND attnum > 0 AND relkind IN ('r', 'p') AND relpersistence <> 't'
	UNION ALL SELECT xmin FROM pg_index
	UNION ALL SELECT xmin FROM pg_constraint WHERE oid >= 16384
	UNION ALL SELECT xmin FROM pg_inherits
	UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typtype IN ('e', 'd')
	UNION ALL SELECT xmin FROM pg_enum
	UNION ALL SELECT xmin FROM pg_namespace
	UNION ALL SELECT xmin FROM pg_publication
	UNION ALL SELECT xmin FROM pg_publication_rel
) written`

// watch looks at the slot and the catalog. It is quick to, since a table that has lost its key
// refuses updates until it is given another replica identity. It ends only with ctx, on a gap, or
// when the server shuts down or is no longer the primary.
func (s *session) watch(ctx context.Context) error {
	w := watcher{session: s, slotSeen: time.Now()}
	for failing := false; ; {
		if err := w.rest(ctx); err != nil {
			return err
		}
		err := s.use(ctx, func(conn *pg.Conn) error {
			if err := w.lookAtSlot(ctx, conn); err != nil {
				return err
			}
			return w.lookAtCatalog(ctx, conn)
		})
		if connection.IsFatal(err) || errors.Is(err, errMoved) || pg.Code(err) == shuttingDown {
			return err
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("the source cannot be checked for new and changed tables; retrying", "error", err)
		}
		failing = err != nil
	}
}

type watcher struct {
	*session
	took, tookBefore time.Duration // one slow turn means little
	slotSeen         time.Time
	stalled          bool
}

func (w *watcher) rest(ctx context.Context) error {
	idle := time.NewTimer(idleRest)
	defer idle.Stop()
	if err := connection.Sleep(ctx, min(max(min(w.took, w.tookBefore)*restFactor, shortestRest), longestRest)); err != nil {
		return err
	}
	select {
	case <-w.logMoved:
	case <-idle.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *watcher) lookAtSlot(ctx context.Context, conn *pg.Conn) error {
	if time.Since(w.slotSeen) < idleRest {
		return nil
	}
	earlier := w.slot.Load()
	slot, err := w.readSlot(ctx, conn)
	if err != nil {
		return err
	}
	if w.slotSeen = time.Now(); slot.readOnly && w.server.FollowsPrimary {
		return fmt.Errorf("%w: %w", errMoved, dialect.ErrNotPrimary)
	}
	wasStalled := w.stalled
	if w.stalled = slot.stalledSince(earlier); w.stalled && !wasStalled {
		w.log.Warn(standbysStalled)
	}
	return nil
}

func (w *watcher) lookAtCatalog(ctx context.Context, conn *pg.Conn) error {
	began, revision, seen := time.Now(), w.ledger.Load().Revision, w.seen.Load()
	err := w.inspect(ctx, conn)
	switch {
	case w.ledger.Load().Revision != revision:
		w.took, w.tookBefore = 0, w.took // a migration may have more steps
	case err != nil || w.seen.Load() != seen: // the catalog was read
		w.took, w.tookBefore = time.Since(began), w.took
	}
	for name, cause := range w.unfit {
		w.warnings.say(fmt.Sprintf("table %q is not being captured: it %v", name, cause))
	}
	for name, cause := range w.unfilterable {
		w.warnings.say(fmt.Sprintf("table %q %v", name, cause))
	}
	return err
}

// inspect brings the publication, the ledger and the sink up to date with the catalog.
func (s *session) inspect(ctx context.Context, conn *pg.Conn) error {
	if s.digest != "" && len(s.unfit)+len(s.unfilterable) == 0 {
		// The catalog is not even read unless some transaction has ended.
		now, digest := &visibility{}, ""
		if err := conn.QueryRowContext(ctx, "SELECT pg_current_snapshot()").Scan(now); err != nil || now.equal(s.seen.Load()) {
			return err
		}
		if err := conn.QueryRowContext(ctx, digestQuery).Scan(&digest); err != nil {
			return err
		}
		if digest == s.digest {
			s.seen.Store(now)
			return nil
		}
	}
	return s.settle(ctx, conn, nil)
}
