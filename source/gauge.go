package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Gauged is a Connector that can say how far its source is ahead of capture. The status of any
// other shows a lag only while capture is interrupted.
type Gauged interface {
	// Gauge connects to nothing yet.
	Gauge() Gauge
}

// Gauge only reads. One goroutine uses it, whether or not capture runs.
type Gauge interface {
	// Measure compares the end of the log with a checkpoint. It may bring RetainedBytes up to date.
	Measure(ctx context.Context, captured Checkpoint) (Level, error)
	Close()
}

// Level is how far a source's log has come.
type Level struct {
	// End is a position that the stream reaches within a second or two, unless it is behind.
	End event.Position
	// UnreadBytes is about the size of the log between the checkpoint and End.
	UnreadBytes int64
}
