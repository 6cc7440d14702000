package postgres

import (
	"context"

	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// gauge borrows the session's connection, if there is one.
type gauge struct{ *Connector }

// Gauge implements source.Gauged.
func (c *Connector) Gauge() source.Gauge { return gauge{c} }

func (g gauge) Measure(ctx context.Context, captured source.Checkpoint) (level source.Level, err error) {
	with := g.visit
	if s := g.session.Load(); s != nil {
		with = s.use
	}
	err = with(ctx, func(conn *pg.Conn) error {
		slot, err := statusOf(ctx, conn, g.name)
		if err != nil {
			return err
		}
		var retained int64
		if slot.restart != 0 {
			retained = int64(span(slot.restart, slot.head))
		}
		g.retained.Store(retained)
		level = source.Level{End: slot.head, UnreadBytes: int64(span(captured.Position, slot.head))}
		return nil
	})
	return level, err
}

func (gauge) Close() {}
