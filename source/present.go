package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Presenter is a Database that can tell another process how far its stream has to go.
type Presenter interface {
	// Present returns a position at or past everything committed before the call, which a running
	// stream reaches. It needs no Init and writes nothing. like is any position that the stream has had.
	Present(ctx context.Context, like event.Position) (event.Position, error)
}
