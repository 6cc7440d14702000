// Package event defines what flows from a source to a listener: tables, values, events and
// batches, and the block encoding in which the queue holds them.
package event

import "time"

// Position orders a source's commits: a log address in PostgreSQL, a count of transactions in
// MySQL, a change number in SQLite. It is the same on every node. Zero is before everything.
type Position uint64

// Op says what an event did.
type Op byte

// The values are Debezium's, except for OpSchemaChange, which Debezium sends apart.
const (
	OpInsert   Op = 'c'
	OpUpdate   Op = 'u'
	OpDelete   Op = 'd'
	OpRead     Op = 'r' // a row of a copy
	OpTruncate Op = 't'
	// OpSchemaChange reports that the table, or its rows, changed in a way that no row event
	// describes. Its Table holds only the name that it had; Alteration says what happened.
	OpSchemaChange Op = 's'
)

// Transaction identifies a source commit.
type Transaction struct {
	Position     Position
	CommitMicros int64 // since the Unix epoch
	// Trail is set if a DBSynchronizer wrote the transaction.
	Trail Trail
}

// CommitTime is when the source committed.
func (t Transaction) CommitTime() time.Time { return time.UnixMicro(t.CommitMicros) }

// Event is one change to one table.
type Event struct {
	Op Op
	// Cascades is set when the source carried out the foreign-key actions of this update or
	// delete without logging them, as InnoDB does.
	Cascades bool
	// PossibleDuplicate is set when the listener may have been given this event before.
	PossibleDuplicate bool
	// Ordinal counts the transaction's earlier events on the same table.
	Ordinal uint32
	// TotalOrder is the event's place in its transaction over all tables, from one. It is zero in a copy.
	TotalOrder uint32
	Table      *Table
	// Before is the old row of a delete or update, or just its key, with the other columns
	// absent. It is nil for an update that kept its key, if the source sends no old rows.
	Before Row
	// After is the new row. In an update, a column that did not change may be absent.
	After       Row
	Transaction Transaction
}

// Batch is what a listener handles at once: whole transactions in commit order, a part of one
// large transaction, or a chunk of a copy. It is valid only until the listener returns.
type Batch struct {
	// Epoch rises with every takeover. A batch with a lower one than an earlier batch is stale.
	Epoch  uint64
	Events []Event
	// Position is reached once the batch is handled. It may lie past the last event. It is
	// zero in a chunk of a copy, and in a batch that continues.
	Position Position
	// Proof ties Position to the source's history, for a listener that owns its checkpoint. It is
	// printable ASCII, to be stored with Position, or with any earlier position in the batch.
	Proof string
	// Continues marks a part of a transaction whose end is still to come. After any failure the
	// transaction comes again from its beginning.
	Continues bool
	// CaughtUp is set if nothing more was queued when the batch was made.
	CaughtUp bool
}

// IsCopy reports whether the batch is a chunk of a copy. Its events are all of one table.
func (b Batch) IsCopy() bool { return len(b.Events) > 0 && b.Events[0].Op == OpRead }
