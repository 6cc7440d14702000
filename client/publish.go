package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/client/wire"
)

// Op says what a write does.
type Op string

// The ops.
const (
	Upsert Op = "upsert"
	Delete Op = "delete"
)

// Write is a queued upsert or delete.
type Write struct {
	// Sequence rises with each write of a publish store.
	Sequence uint64          `json:"seq"`
	Op       Op              `json:"op"`
	Table    string          `json:"table"`
	Row      json.RawMessage `json:"row"`
}

// Upsert queues a whole row, as encoding/json writes it, and returns its sequence number. Columns
// that it lacks are NULL. Flush waits for the group to have it.
//
// If the store is full, Upsert waits for room as long as the connection is alive, and otherwise
// returns ErrStoreFull.
func (c *Client) Upsert(ctx context.Context, table string, row any) (sequence uint64, err error) {
	return c.publish(ctx, Upsert, table, row)
}

// Delete is like Upsert. The row needs only its key.
func (c *Client) Delete(ctx context.Context, table string, row any) (sequence uint64, err error) {
	return c.publish(ctx, Delete, table, row)
}

func (c *Client) publish(ctx context.Context, op Op, table string, row any) (uint64, error) {
	text, err := json.Marshal(row)
	w := Write{Op: op, Table: table, Row: text}
	switch {
	case err != nil:
		return 0, &wire.Error{Code: wire.IllTyped, Message: "the row has no JSON form: " + err.Error()}
	case text[0] != '{':
		return 0, &wire.Error{Code: wire.IllTyped, Message: fmt.Sprintf("a %T is no row: pass a struct or a map", row)}
	case w.size() > wire.MaxWriteSize:
		return 0, &wire.Error{Code: wire.TooLarge, Message: fmt.Sprintf("the write has about %d bytes, and the limit is %d", w.size(), wire.MaxWriteSize)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.awaitQueue(ctx); err != nil {
			return 0, err
		}
		w.Sequence = c.store.Last() + 1
		err := c.store.Append(w)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrStoreFull) || c.session == nil || len(c.store.Pending()) == 0 || c.inCallback() {
			return 0, err
		}
		if waitErr := c.sleep(ctx); waitErr != nil {
			return 0, errors.Join(err, waitErr)
		}
	}
	c.wake.Ring()
	return w.Sequence, nil
}

// awaitQueue waits while ReachedAlive has the queue, unless it is the caller, who holds mu.
func (c *Client) awaitQueue(ctx context.Context) error {
	for c.held && !c.closed && !c.inCallback() {
		if err := c.sleep(ctx); err != nil {
			return err
		}
	}
	if c.closed {
		return ErrClosed
	}
	return nil
}

// Flush waits until the group has persisted or rejected every write that was queued before the
// call. Without a FailedWriteHandler, it returns a *WriteError for each rejection since the last Flush.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inCallback() {
		return ErrInCallback
	}
	for last := c.store.Last(); ; {
		if writes := c.store.Pending(); len(writes) == 0 || writes[0].Sequence > last {
			return c.takeRejections()
		}
		if !c.running && !c.closed && c.death == nil {
			return fmt.Errorf("%w: call Connect first", errNotConnected)
		}
		if err := c.await(ctx); err != nil {
			return err
		}
	}
}

// Queued returns the writes that are not acknowledged, oldest first. Their rows must not be changed.
func (c *Client) Queued() []Write { return slices.Clone(c.pending()) }

// Erase takes writes out of the queue. It is meant for ReachedAlive, when none is on its way. It
// does not undo a write that the group took before a connection was lost.
func (c *Client) Erase(ctx context.Context, sequences ...uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitQueue(ctx); err != nil {
		return err
	}
	defer c.changed.Raise()
	return c.store.Erase(sequences...)
}

func (c *Client) pending() []Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Pending()
}
