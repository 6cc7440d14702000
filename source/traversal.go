package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// Traversal takes the rows that a Traverser finds, from one goroutine. It copies what it keeps,
// and blocks while the queue is full. Events are saved about once a second, and when the traversal
// ends for any reason, together with the cursor and checkpoint that were last set.
type Traversal struct {
	// Tables are those of Describe's that somebody is attached to.
	Tables []*event.Table

	ctx    context.Context
	ledger *ledger
	full   bool
	// whole is set for a full traversal that has not been interrupted.
	whole  bool
	spools []*spool
	rows   int
}

// Put reports a row, which holds a value for each column of the table.
func (t *Traversal) Put(table *event.Table, row event.Row) error {
	tracked, key, err := t.identify(table, row)
	if tracked == nil {
		return err
	}
	seen, err := t.ledger.put(tracked, key, row)
	if err != nil {
		return err
	}
	if seen && t.whole {
		return fmt.Errorf("table %s has two rows with the key %s: choose a key that is unique", table, showKey(table, row))
	}
	for _, s := range t.spools {
		s.add(table.TableName, row)
	}
	return t.counted()
}

// Delete reports that a row is gone. Only its key is read. It is for incremental traversals.
func (t *Traversal) Delete(table *event.Table, row event.Row) error {
	if t.full {
		return connection.Fatal(errors.New("the connector deleted a row in a full traversal, which deletes a row by leaving it out"))
	}
	tracked, key, err := t.identify(table, row)
	if tracked == nil {
		return err
	}
	if err := t.ledger.delete(tracked, key); err != nil {
		return err
	}
	return t.counted()
}

// identify returns no table, and no error, for one that nobody is attached to.
func (t *Traversal) identify(table *event.Table, row event.Row) (*trackedTable, []byte, error) {
	tracked := t.ledger.catalog.find(table)
	if tracked == nil {
		return nil, nil, nil
	}
	key, err := tracked.keyOf(row)
	if err != nil {
		return nil, nil, err
	}
	return tracked, key, nil
}

func (t *Traversal) counted() error {
	const rowsPerLook = 256
	if t.rows++; t.rows%rowsPerLook != 0 && !t.ledger.filled() {
		return nil
	}
	return t.pause()
}

func (t *Traversal) pause() error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	return t.ledger.commitIfDue()
}

// Resume returns the last Checkpoint of a full traversal that was interrupted, for it to go on
// from there. It is empty for one that starts at the beginning.
func (t *Traversal) Resume() []byte {
	if !t.full {
		return nil
	}
	return bytes.Clone(t.ledger.progress.Resume)
}

// Checkpoint tells how far a full traversal has come. All rows before that place have been put.
func (t *Traversal) Checkpoint(resume []byte) error {
	if t.full {
		t.ledger.set(&t.ledger.progress.Resume, resume)
	}
	return t.pause()
}

// Cursor returns what SetCursor was last given, in this traversal or an earlier one. It is empty
// at first, and on a node that has taken over; then a full traversal comes first.
func (t *Traversal) Cursor() []byte { return bytes.Clone(t.ledger.progress.Cursor) }

// SetCursor tells where the next incremental traversal starts. All changes before that place have
// been put.
func (t *Traversal) SetCursor(cursor []byte) error {
	t.ledger.set(&t.ledger.progress.Cursor, cursor)
	return t.pause()
}

// sweep ends a full traversal, and deletes the rows that it did not find.
func (t *Traversal) sweep(fetcher Fetcher) error {
	l := t.ledger
	return l.endPass(func(key []byte) error {
		tracked := l.catalog.owner(key)
		if err := l.delete(tracked, key); err != nil {
			return err
		}
		if tracked != nil && fetcher != nil && slices.ContainsFunc(tracked.whole.Key, tracked.isLoose) {
			if err := t.restoreTwin(fetcher, tracked, key); err != nil {
				return err
			}
		}
		return t.counted()
	})
}

// restoreTwin sends a row again whose key has changed only in spelling, such as from "a" to "A".
// A target that takes both for equal has just lost it to the delete of the old spelling.
func (t *Traversal) restoreTwin(fetcher Fetcher, tracked *trackedTable, deleted []byte) error {
	twin, err := fetcher.FetchRow(t.ctx, tracked.streamed, tracked.rowOf(deleted))
	if err != nil || twin == nil {
		return err
	}
	key, err := tracked.keyOf(twin)
	if err != nil {
		return err
	}
	return t.ledger.repeat(tracked, key, twin)
}
