// Package source defines the connector contract, and runs a connector through its life.
package source

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Connector captures a source's committed changes. It keeps only soft state: whatever it needs
// after a restart is in the Checkpoint that it is given, or on the source.
type Connector interface {
	// DefaultID names the source in logs and the status. It holds no secret.
	DefaultID() string
	// Init connects, proves that the checkpoint lies in this source's history, and only then
	// sets up capture and tells the sink which tables are captured. A new stream has the zero
	// checkpoint, and gets its first from Sink.Advance. Init is tried again after a delay, unless
	// its error is marked with connection.Fatal.
	Init(ctx context.Context, from Checkpoint, sink Sink) error
	// Traverse sends the changes after the checkpoint until ctx ends or it fails. If the error
	// handler chooses to retry, Destroy and Init come before the next Traverse.
	Traverse(ctx context.Context, from Checkpoint, sink Sink) error
	// SaveCheckpoint says that everything up to the checkpoint is safe, so the source may forget
	// it. It is called beside Traverse, and once more, with shutdown set, after the last one.
	SaveCheckpoint(ctx context.Context, safe Checkpoint, shutdown bool) error
	// Destroy frees what Init took. It follows every Init, even one that failed.
	Destroy() error
}

// Checkpoint is where capture resumes.
type Checkpoint struct {
	Position event.Position
	// State is the connector's own, such as the server's identity or a GTID set. It is saved in
	// the same write as the events that it covers.
	State []byte
}

// Sink takes a connector's changes, from one goroutine. It copies what it keeps, and blocks
// while the queue is full. Positions must rise.
type Sink interface {
	// Begin opens a transaction, and Add adds an event to it; the event's Ordinal and
	// Transaction are ignored. Events of one table definition must share one *event.Table.
	Begin(txn event.Transaction)
	Add(e *event.Event) error
	// Commit ends the transaction, with the connector's state after it. One without events acts
	// as Advance.
	Commit(state []byte) error
	// Advance moves the position between transactions, over log that holds nothing to capture.
	// The same position may be given again with another state.
	Advance(to Checkpoint) error
	// Flush starts writing what is committed, without waiting for the disk. A connector calls it
	// whenever it is about to wait for the source, and after Advance about once a second.
	Flush() error
	// Capturing durably records the captured tables; any goroutine may call it. Those that are
	// new count as captured since the given position, and need a copy from then or later. Call
	// it without a table before that table's capture stops, or on finding that it had a break.
	Capturing(tables []event.TableName, since event.Position) error
}
