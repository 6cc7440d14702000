package control

import (
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// Destination finds the position after which a rewound listener goes on.
type Destination func(*eventqueue.Queue) (event.Position, error)

// ParseDestination reads "start", a time or a bookmark. Delivery is by whole transactions, so the
// one that holds a bookmark comes again.
func ParseDestination(text string) (Destination, error) {
	if text == "start" {
		return (*eventqueue.Queue).Earliest, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return func(q *eventqueue.Queue) (event.Position, error) { return q.PositionAt(at) }, nil
	}
	bookmark, err := event.ParseBookmark(text)
	switch {
	case err != nil:
		return nil, errors.New("a rewind goes to start, to an event's id, or to a time with its zone, such as 2027-01-31T09:30:00Z")
	case bookmark.Copied:
		return nil, errors.New("that is the id of a copied row, which was never in the queue: give the id of a change, or run sqlsync listener resync")
	case !bookmark.IsEnd() && bookmark.Position > 0:
		bookmark.Position--
	}
	return func(*eventqueue.Queue) (event.Position, error) { return bookmark.Position, nil }, nil
}
