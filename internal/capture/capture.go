// Package capture carries a connector's changes into the queue. It packs the next block while
// the previous ones are being synced.
package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/source"
)

// maxWaiting is the size of finished blocks at which the connector waits for the writer.
const maxWaiting = 4 * event.BlockSize

// Capture is the source.Store of a queue, and the only one that appends to it.
type Capture struct {
	// MayBeEmpty says that a first list of captured tables counts even if it holds none.
	MayBeEmpty bool

	queue *eventqueue.Queue

	mu       sync.Mutex
	progress sync.Cond // the writer has taken blocks, or has stopped
	ctx      context.Context
	abort    func(error)

	builder  *event.BlockBuilder
	txn      transaction
	state    []byte // at the builder's position
	cutState []byte // at the last cut
	// altered is the last transaction with a schema change.
	altered event.Position

	waiting      []eventqueue.Write
	waitingBytes int
	flushWanted  bool
	writing      bool
	failure      error // of a write; nothing more is taken until Finish
}

var _ source.Store = (*Capture)(nil)

type transaction struct {
	position  event.Position
	open      bool
	hasEvents bool
	refusal   error // why it cannot commit
}

// New returns a Capture that goes on from the queue's head. It holds nothing that needs closing.
func New(queue *eventqueue.Queue) *Capture {
	c := &Capture{queue: queue, ctx: context.Background(), abort: func(error) {}}
	c.progress.L = &c.mu
	c.rewind()
	return c
}

// rewind forgets all that is not in the queue.
func (c *Capture) rewind() {
	head := c.queue.Head()
	c.builder, c.txn, c.altered = event.NewBlockBuilder(head.Position), transaction{}, 0
	c.state, c.cutState = bytes.Clone(head.State), head.State
	c.waiting, c.waitingBytes, c.flushWanted, c.failure = nil, 0, false, nil
}

// Start implements source.Store.
func (c *Capture) Start(ctx context.Context, abort func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx, c.abort = ctx, abort
}

// Begin implements source.Sink.
func (c *Capture) Begin(txn event.Transaction) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.txn.open {
		c.txn.refusal = misuse("began transaction %d inside transaction %d", txn.Position, c.txn.position)
		return
	}
	c.txn = transaction{position: txn.Position, open: true}
	c.builder.Begin(txn)
}

// Add implements source.Sink.
func (c *Capture) Add(e *event.Event) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkOpen(); err != nil {
		return err
	}
	if !c.txn.hasEvents && c.txn.position <= c.builder.Position() {
		c.txn.refusal = misuse("sent transaction %d after position %d", c.txn.position, c.builder.Position())
		return c.txn.refusal
	}
	if !c.builder.Fits(e) {
		if err := c.makeRoom(e); err != nil {
			return err
		}
	}
	if e.Op == event.OpSchemaChange {
		c.altered = c.txn.position
	}
	c.txn.hasEvents, c.txn.refusal = true, connection.Fatal(c.builder.Add(e))
	return c.txn.refusal
}

func (c *Capture) makeRoom(e *event.Event) error {
	for c.waitingBytes >= maxWaiting && c.failure == nil {
		c.progress.Wait()
	}
	if c.failure != nil {
		return c.failure
	}
	c.cut()
	if !c.builder.Fits(e) {
		c.enqueue(c.builder.CutPiece())
	}
	c.startWriter()
	return nil
}

// Commit implements source.Sink.
func (c *Capture) Commit(state []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkOpen(); err != nil {
		return err
	}
	if c.txn.hasEvents {
		c.builder.Commit()
	}
	c.txn.open = false
	return c.advance(c.txn.position, state)
}

func (c *Capture) checkOpen() error {
	switch {
	case c.failure != nil:
		return c.failure
	case !c.txn.open:
		return misuse("sent an event or a commit outside a transaction")
	}
	return c.txn.refusal
}

// Advance implements source.Sink.
func (c *Capture) Advance(to source.Checkpoint) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.txn.open {
		return misuse("advanced to position %d inside transaction %d", to.Position, c.txn.position)
	}
	return c.advance(to.Position, to.State)
}

func (c *Capture) advance(to event.Position, state []byte) error {
	if to < c.builder.Position() {
		return misuse("went back from position %d to %d", c.builder.Position(), to)
	}
	c.builder.Advance(to)
	c.state = append(c.state[:0], state...)
	return c.failure
}

func misuse(format string, args ...any) error {
	return connection.Fatal(fmt.Errorf("the connector "+format+": start again to resume from the last safe position, and report this if it recurs", args...))
}

// Flush implements source.Sink.
func (c *Capture) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	return c.failure
}

// Sync implements source.Store.
func (c *Capture) Sync() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sync()
}

func (c *Capture) sync() error {
	for c.flush(); c.writing; {
		c.progress.Wait()
	}
	return c.failure
}

// Finish implements source.Store.
func (c *Capture) Finish() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.sync()
	if errors.Is(err, c.ctx.Err()) {
		err = nil // what found no room is still on the source
	}
	c.rewind()
	return errors.Join(err, c.queue.DropTail())
}

// Capturing implements source.Sink.
func (c *Capture) Capturing(tables []event.TableName, since event.Position) error {
	if len(tables) == 0 && !c.MayBeEmpty && c.queue.Captured() == nil {
		return nil // a step of setting up, which would pass for a stream with nothing to copy
	}
	if err := c.syncAlterations(); err != nil {
		return err
	}
	return c.queue.SetCaptured(tables, since)
}

// syncAlterations lets listeners read of a rename before they see its new name among the captured
// tables, which they would otherwise copy.
func (c *Capture) syncAlterations() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.altered <= c.queue.Head().Position {
		return nil
	}
	return c.sync()
}

// CapturedSince implements source.Store.
func (c *Capture) CapturedSince() map[event.TableName]event.Position {
	if captured := c.queue.Captured(); captured != nil {
		return captured.Since
	}
	return nil
}

// AwaitReadable implements source.Store.
func (c *Capture) AwaitReadable(ctx context.Context, position event.Position) error {
	return c.queue.AwaitReadable(ctx, position)
}

// Checkpoint implements source.Store.
func (c *Capture) Checkpoint() source.Checkpoint {
	head := c.queue.Head()
	return source.Checkpoint{Position: head.Position, State: bytes.Clone(head.State)}
}

// Changed implements source.Store.
func (c *Capture) Changed() <-chan struct{} { return c.queue.Changed() }
