package listener

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Examiner is a listener that sqlsync check can look into.
type Examiner interface {
	// Examine is the only call before Close. It changes nothing, and may run beside a node that
	// runs the listener. It gets the tables as a copy would show them, or none if they are not
	// known, and returns all that is wrong, joined with errors.Join.
	Examine(ctx context.Context, tables []*event.Table) error
}
