package dispatch

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
)

// Rewind durably moves the listener back, so that it gets the transactions after a position
// again. Run must not be running.
func (d *Dispatcher) Rewind(context.Context, event.Position) error { return errors.ErrUnsupported }

// Resync durably marks the selected tables, or all if there is no selection, to be copied again.
// Run must not be running.
func (d *Dispatcher) Resync(event.Selection) error { return errors.ErrUnsupported }

// Replay gives the listener a parked transaction, between batches.
func (d *Dispatcher) Replay(context.Context, event.Position) error { return errors.ErrUnsupported }

// Parked passes on the events of a parked transaction as the listener would get them.
func (d *Dispatcher) Parked(event.Position, func(*event.Event) (more bool)) error {
	return errors.ErrUnsupported
}
