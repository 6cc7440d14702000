package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Examiner is a source that sqlsync check can look into.
type Examiner interface {
	// Examine changes nothing, and may run beside a node that captures the stream. It returns the
	// whole definitions of the selected tables, as far as it can read them, and all that is wrong,
	// joined with errors.Join.
	Examine(ctx context.Context) ([]*event.Table, error)
}
