package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Deferrer is a connector that may report a schema change at a later position than that of the
// change itself.
type Deferrer interface {
	// Reported is called once the stream has reached a barrier. It waits until the schema changes
	// up to there are reported, and returns a position at or past their events.
	Reported(ctx context.Context, barrier event.Position) (event.Position, error)
}
