package mysql

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

// Present implements source.Presenter.
func (c *Connector) Present(ctx context.Context, like event.Position) (event.Position, error) {
	return connected(ctx, c, func(conn *mysql.Conn) (event.Position, error) {
		server, err := readSettings(ctx, conn)
		if err != nil {
			return 0, err
		}
		scheme := server.scheme()
		if cursor.IsOffset(like) { // a stream that began without GTIDs stays so
			scheme = cursor.Offsets
		}
		end, err := logEnd(ctx, conn, scheme)
		if err != nil {
			return 0, err
		}
		return end.Position(), nil
	})
}
