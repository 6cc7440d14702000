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

// Peeker is a Database whose position also moves while no captured table changes, and that can tell the two apart.
type Peeker interface {
	// NothingAfter reports whether it is certain that a stream which is not running has no change
	// after a position, neither on the source nor in its queue. It needs no Init and releases nothing.
	// The checkpoint's state may be empty, or that of an earlier position.
	NothingAfter(ctx context.Context, applied Checkpoint) bool
}
