package sqlite

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// Present implements source.Presenter. It is zero for a stream that has been torn down.
func (c *Connector) Present(ctx context.Context, _ event.Position) (event.Position, error) {
	var head int64
	err := c.connected(ctx, func(conn *sqlite.Conn) error {
		tables, err := number(ctx, conn, "SELECT count(*) FROM sqlite_master WHERE name = ?", c.names.prefix+"changes")
		if err == nil && tables > 0 {
			head, err = c.head(ctx, conn)
		}
		return err
	})
	return event.Position(head), err
}
