// Package outlet holds what the built-in listeners share. Like them, it uses only sqlsync's
// public packages.
package outlet

import (
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Link is the state of the connection to where a listener's events go.
type Link struct{ state *connection.Connection }

// NewLink returns a link that has not been tried. The name holds no secret.
func NewLink(name string) Link { return Link{connection.New(name)} }

// Track records an outcome, and returns its error with the link's name. One who refuses data has
// been reached.
func (l Link) Track(err error) error {
	if err != nil {
		err = fmt.Errorf("%s: %w", l.state.Name(), err)
	}
	if err != nil && !listener.IsBadData(err) {
		return l.state.Failed(err)
	}
	l.state.Connected()
	return err
}

// Report implements listener.Reporter.
func (l Link) Report() listener.Report { return listener.Report{Connection: l.state.State()} }

// TooLarge is the refusal of an event whose encoding exceeds a limit.
func TooLarge(e *event.Event, size int, limit Size, remedy string) error {
	return listener.BadEvent(e, fmt.Errorf("event %s takes %s, and the limit is %s: %s, or exclude the table's large column",
		e.ID(), Size(size), limit, remedy))
}

// AppendList adds events with commas between them, as many as keep dst within limit, and returns
// their number. The first is always added.
func AppendList(dst []byte, encoder *event.JSONEncoder, events []event.Event, limit int) ([]byte, int) {
	dst = encoder.Append(dst, &events[0])
	for n := 1; n < len(events); n++ {
		size := len(dst)
		if dst = encoder.Append(append(dst, ','), &events[n]); len(dst) > limit {
			return dst[:size], n
		}
	}
	return dst, len(events)
}

// Reuse empties a buffer, and lets go of one that a huge event has grown.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > 4<<20 {
		return nil
	}
	return buffer[:0]
}
