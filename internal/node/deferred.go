package node

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// Reported returns the position by which the schema changes up to a barrier are in the stream.
func (c connector) Reported(ctx context.Context, barrier event.Position) (event.Position, error) {
	if deferrer, can := ability[source.Deferrer](c); can {
		return deferrer.Reported(ctx, barrier)
	}
	return barrier, nil
}
