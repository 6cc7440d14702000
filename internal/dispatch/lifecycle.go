package dispatch

import (
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
)

// Rewind durably moves the listener back, so that it gets the transactions after a position
// again. Run must not be running.
func (d *Dispatcher) Rewind(event.Position) error { return errors.ErrUnsupported }

// Resync durably marks the selected tables, or all if there is no selection, to be copied again.
// Run must not be running.
func (d *Dispatcher) Resync(event.Selection) error { return errors.ErrUnsupported }
