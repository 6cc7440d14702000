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
		isSetUp, err := c.isSetUp(ctx, conn)
		if isSetUp {
			head, err = c.head(ctx, conn)
		}
		return err
	})
	return event.Position(head), err
}
