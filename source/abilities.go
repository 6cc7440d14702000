package source

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// Lister is a Connector that can name its tables before it has started, so that a mistake in the
// configuration stops a start or a reload.
type Lister interface {
	// Tables lists the selected tables. It changes nothing.
	Tables(ctx context.Context) ([]event.TableName, error)
}

// Barrierer is a Connector that knows how far its source has come. For any other, a wait is for
// what is in the queue.
type Barrierer interface {
	// Barrier returns a position at or past everything committed before the call. The stream
	// reaches it promptly, even if the source is quiet. Any goroutine may call it.
	Barrier(ctx context.Context) (event.Position, error)
}

// Fetcher is a source whose rows can be read again, to mend a target or replay a dead letter.
type Fetcher interface {
	// FetchRow reads today's row with the key that row has, or returns nil if there is none. Any
	// goroutine may call it, at any time.
	FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error)
}

// Identifier is a source that a listener's target could be by mistake.
type Identifier interface {
	// Identity is equal for two connections exactly when they reach the same running database.
	// Any goroutine may call it, at any time.
	Identity(ctx context.Context) (string, error)
}

// Namer is a source that gives events the name of a database. For any other, that is the group's name.
type Namer interface {
	Name() string
}

// SavePacer is a Connector that chooses the least time between two calls of SaveCheckpoint, which
// is otherwise 200 ms.
type SavePacer interface {
	SaveInterval() time.Duration
}
