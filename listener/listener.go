// Package listener defines the contract between the dispatcher and the code that handles
// events, and the registry of listener types.
package listener

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// Listener handles the events of the tables that it is attached to. It may also implement
// io.Closer, any other interface of this package, and connection.StateListener, by which it hears
// the states of the source's connection, on another goroutine than its batches.
type Listener interface {
	// ProcessEvents returns nil once the batch is safely handled. On an error the batch comes
	// again, unless the error is marked with connection.Fatal. See also BadData and RetryAfter.
	// Other listeners share the events' rows and tables, so it must not change them.
	ProcessEvents(ctx context.Context, batch event.Batch) error
}

// Starter is a listener with work to do before its first batch, on the node that runs it.
type Starter interface {
	// Start is tried until it succeeds, as a batch is. The context is for the call alone.
	Start(ctx context.Context) error
}

// Replayer is a listener that must not be given old changes after newer ones.
type Replayer interface {
	// Replay is called at the queue's head, in place of ProcessEvents, with each part of a parked
	// transaction. It makes the rows that the events name as they are on the source today.
	// A CheckpointOwner is resumed afterwards.
	Replay(ctx context.Context, batch event.Batch) error
}

// Checker is a listener that can tell, without changing anything, whether it could take a first
// copy. A new stream leaves its source untouched until one of its listeners passes.
type Checker interface {
	Check(ctx context.Context, tables []event.TableName) error
}

// CheckpointOwner is a listener that stores each batch's position together with its effects,
// and so sees every event exactly once. It also gets empty batches, which only move the position.
// It cannot be rewound.
type CheckpointOwner interface {
	// Resume is called before the first batch and after every failure. It abandons any
	// unfinished transaction, shuts out earlier holders, and returns what is stored.
	Resume(ctx context.Context, claim Claim) (Checkpoint, error)
}

// Claim is what a CheckpointOwner is told when it resumes.
type Claim struct {
	// Epoch rises with every takeover. A store that has seen a higher one must refuse the claim.
	Epoch uint64
	// Holder names who has the epoch. A store that has seen the same epoch with another holder must
	// refuse the claim too. A refusal is a SupersededError, marked with connection.Fatal.
	Holder string
	// Home is the Checkpoint.Home that the listener last reported, if any.
	Home string
	// Attached is the listener's tables. Copies of other tables go stale and must be forgotten.
	Attached event.Selection
	// Parks is set if the listener may lack transactions that are, or will be, parked.
	Parks bool
}

// SupersededError is a store's refusal of a Claim.
type SupersededError struct {
	// Epoch is the store's. A claim must exceed it.
	Epoch uint64
}

func (e SupersededError) Error() string {
	return fmt.Sprintf("another node has claimed this listener's checkpoint, with epoch %d", e.Epoch)
}

// Checkpoint is how far a CheckpointOwner has come.
type Checkpoint struct {
	// Home names the store, with no secret in it.
	Home     string
	Position event.Position
	// Proof is that of the batch that led to Position. Without it, nothing notices when a failover
	// of the source undoes changes that the store has and the queue lacks.
	Proof string
	// Copied gives, for each table whose copy is whole, the position of its snapshot.
	Copied map[event.TableName]event.Position
	// CopyProofs gives the Copy.Proof of each of those snapshots.
	CopyProofs map[event.Position]string
	// Views gives each copy's entry in Copy.Views. If it is nil, the queue's record counts.
	Views map[event.TableName]string
	// Void lists the tables whose old rows await a new copy. Of their events the listener gets only
	// one: that the table was dropped, which stands for a new name too.
	Void []event.TableName
	// Unfinished holds a Resumer's interrupted copies.
	Unfinished map[event.TableName]Progress
	// UnloggedKeys lists each table's foreign keys whose actions the source does not log.
	UnloggedKeys map[event.TableName][]event.ForeignKey
	// InUse is set once a Stager's first copy is over. Staged lists the tables that its stages have left.
	InUse  bool
	Staged []event.TableName
}

// Copier is a CheckpointOwner that keeps track of its copies. It gets chunks of a copy from
// several goroutines at once, but never beside a batch of the stream. See also Resumer and Stager.
type Copier interface {
	CheckpointOwner
	// BeginCopy prepares to take tables from their first row. It returns them in stages, each to
	// be finished before the next begins.
	BeginCopy(ctx context.Context, c Copy) ([][]*event.Table, error)
	// FinishTable records that a table has had all its chunks.
	FinishTable(ctx context.Context, table *event.Table) error
	// Settle is called once all tables stand at one position, after a copy and after Resume.
	Settle(ctx context.Context) error
}

// Forgetter is a Copier that can be made to copy tables again.
type Forgetter interface {
	// Forget is called after Resume. It durably voids the tables' copies, so that Resume reports
	// them no more. The tables stay the listener's own; their next copy may have other columns.
	Forget(ctx context.Context, tables []event.TableName) error
}

// Copy describes a copy that is about to begin.
type Copy struct {
	Tables   []*event.Table
	Snapshot event.Position
	// Proof is to Snapshot what event.Batch's is to its position.
	Proof string
	// Attached lists all the listener's tables, whether they are in this copy or not.
	Attached []event.TableName
	// Views stands for the options, such as filters and masks, of each table that has any. A copy
	// that was made with other options is forgotten and made again.
	Views map[event.TableName]string
	// Hidden lists, for each table, the source's columns that its options leave out.
	Hidden map[event.TableName][]string
	// Progress has the tables that a Resumer gets by spans. Those with Rows go on from there.
	Progress map[event.TableName]Progress
	// NoRows means that no chunks follow, because of snapshot: never or a source without
	// snapshots. Rows that the listener already has must stay.
	NoRows bool
}

// Reporter is a listener with a connection and counts of its own to show in the status.
type Reporter interface {
	// Report may be called at any time, from any goroutine.
	Report() Report
}

// Report is a listener's part of the status.
type Report struct {
	Connection connection.State
	// Problem says what keeps the batch in hand from being handled, while the listener waits it out.
	Problem string
	// Conflicts counts the rows that were not as the source's changes expected.
	Conflicts uint64
	// Replacements counts the values that a configured rule replaced.
	Replacements uint64
}
