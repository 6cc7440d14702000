package dispatch

import (
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// A stage has no cursor in the queue, but only a position in memory that holds back its parent's.

func (d *Dispatcher) loadCursor() eventqueue.Cursor {
	if d.parent != nil {
		return eventqueue.Cursor{Position: event.Position(d.held.Load())}
	}
	cursor, _ := d.Queue.Cursor(d.Name)
	if d.held != nil {
		cursor.Position = max(cursor.Position, d.unheld)
	}
	return cursor
}

func (d *Dispatcher) saveCursor(cursor eventqueue.Cursor) error {
	switch {
	case d.parent != nil:
		d.held.Store(uint64(cursor.Position))
		return nil
	case d.held != nil:
		d.unheld, cursor.Position = cursor.Position, min(cursor.Position, event.Position(d.held.Load()))
	}
	return d.Queue.SetCursor(d.Name, cursor)
}

// holdCursor keeps the queue from forgetting what a stage may need.
func (d *Dispatcher) holdCursor() {
	if d.held == nil {
		cursor, _ := d.Queue.Cursor(d.Name)
		d.held, d.unheld = new(atomic.Uint64), cursor.Position
		d.held.Store(uint64(cursor.Position))
	}
}
