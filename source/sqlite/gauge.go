package sqlite

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// gauge keeps its connection, because a new one parses the whole schema.
type gauge struct {
	connector *Connector
	conn      *sqlite.Conn
}

// Gauge implements source.Gauged.
func (c *Connector) Gauge() source.Gauge { return &gauge{connector: c} }

func (g *gauge) Measure(ctx context.Context, captured source.Checkpoint) (level source.Level, err error) {
	c := g.connector
	if g.conn == nil || g.conn.CheckFile() != nil {
		g.Close()
		if g.conn, err = sqlite.Open(ctx, c.path); err != nil {
			return level, err
		}
	}
	err = reading(ctx, g.conn, func() error {
		head, err := c.head(ctx, g.conn)
		if level.End = event.Position(head); err == nil && level.End > captured.Position {
			level.UnreadBytes, err = c.sizeAfter(ctx, g.conn, int64(captured.Position))
		}
		return err
	})
	if err != nil {
		g.Close()
	}
	return level, err
}

func (g *gauge) Close() {
	if g.conn != nil {
		_, g.conn = g.conn.Close(), nil // it only reads
	}
}
