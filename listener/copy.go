package listener

import (
	"context"
	"errors"
	"io"

	"github.com/sqlsync-io/sqlsync/event"
)

// Resumer is a Copier that keeps the rows of an interrupted copy. The rest then come from a newer
// snapshot. Rows that have changed between the two are removed first and restored last, so that the
// table ends as that snapshot has it.
type Resumer interface {
	Copier
	// ProcessChunk takes the place of ProcessEvents for a table in Copy.Progress. It stores the rows
	// together with what is left of their span.
	ProcessChunk(ctx context.Context, chunk Chunk) error
	// RemoveRows deletes the rows that equal, in the given columns, the Before of any event.
	RemoveRows(ctx context.Context, table *event.Table, by []string, events []event.Event) error
	// RestoreRows follows the table's last chunk, and adds those of the rows whose keys are not there.
	RestoreRows(ctx context.Context, table *event.Table, events []event.Event) error
}

// Unpacker is a Resumer that can take rows as the source's engine packs them, which spares printing
// and parsing each value. Only PostgreSQL packs rows, in COPY's binary format.
type Unpacker interface {
	Resumer
	// TakesPacked is called after BeginCopy. If it agrees, the table's rows may come to ProcessChunk
	// as Chunk.Packed, whether or not it is in Copy.Progress.
	TakesPacked(table *event.Table) bool
}

// ErrPacked is an Unpacker's answer to a chunk that it has not stored, and wants again as events.
var ErrPacked = errors.New("the packed rows were refused")

// Chunk is some rows of a copy. A filter may have left none of them.
type Chunk struct {
	Table  *event.Table
	Events []event.Event
	// Packed takes the place of Events for an Unpacker. Each has one value, which is the whole row.
	Packed []event.Row
	// Span is a place in Progress.Spans, and Rest what stands there from now on.
	Span int
	Rest string
	// Rows is to be added to Progress.Rows.
	Rows int64
}

// Progress is how far the copy of one table has come.
type Progress struct {
	// Snapshot is the one in which the copy began, and Proof goes with it.
	Snapshot event.Position `json:"snapshot"`
	Proof    string         `json:"proof,omitempty"`
	// Layout stands for the table's columns, key and options.
	Layout string `json:"layout"`
	// Origin and Spans are the source's description of the rows that are left.
	Origin string   `json:"origin"`
	Spans  []string `json:"spans"`
	// Rows counts those that have been read. The rows of a copy with none are not kept.
	Rows int64 `json:"-"`
}

// Stager is a Copier that can have tables copied beside its stream, and keeps showing their old
// rows meanwhile.
type Stager interface {
	Copier
	// Stage voids the tables' copies, and returns a listener that takes their new ones and the
	// changes since, with a checkpoint of its own. It returns nil if they must be copied in place.
	Stage(ctx context.Context, tables []event.TableName) (Stage, error)
	// Adopt makes the stage's whole copies the listener's own, all at once. Both have just been
	// resumed, and stand at the position.
	Adopt(ctx context.Context, stage Stage, at event.Position, proof string) error
	// Unstage discards what stages have left, but for the given tables. None is open.
	Unstage(ctx context.Context, keep []event.TableName) error
}

// Stage works beside its Stager, on other goroutines. It may be resumed after it was closed.
type Stage interface {
	Listener
	Copier
	Forgetter
	io.Closer
}
