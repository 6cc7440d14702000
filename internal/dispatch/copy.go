package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Snapshot is a view of source tables that holds exactly the transactions up to its position.
type Snapshot interface {
	Position() event.Position
	State() []byte
	Tables() []*event.Table
	Parts(table *event.Table) int
	Read(ctx context.Context, table *event.Table, part int, emit func(rows []event.Row) error) error
	Close() error
}

// copyError is a failed copy, with the time that it cost.
type copyError struct {
	error
	took time.Duration
}

func (e *copyError) Unwrap() error { return e.error }

// CopyOnly copies the tables once, for a source that is not followed.
func (d *Dispatcher) CopyOnly(ctx context.Context, tables []event.TableName) error {
	at, err := d.resume(ctx)
	if err != nil {
		return err
	}
	c := &copier{Dispatcher: d, at: at, attached: tables}
	if err := c.open(ctx, tables, false); err != nil {
		return err
	}
	defer c.snapshot.Close()
	if err := c.run(ctx); err != nil {
		return err
	}
	if copier, copies := d.Listener.(listener.Copier); copies {
		return copier.Settle(ctx)
	}
	return nil
}

// copy gives the listener some or all of the tables that it lacks.
func (d *Dispatcher) copy(ctx, eager context.Context, at place, tables []event.TableName, captured *eventqueue.Captured) (err error) {
	c, began := &copier{Dispatcher: d, at: at, attached: d.attached(captured)}, time.Now()
	if d.parent != nil {
		c.attached = d.family
	}
	d.progress.update(func(s *standing) { s.consistent = false })
	if err := c.admit(ctx, eager, tables, captured); err != nil {
		return &copyError{err, time.Since(began)}
	}
	withRows := slices.DeleteFunc(slices.Clone(tables), func(t event.TableName) bool { return d.NoSnapshot && !at.resyncs(t) })
	if d.stages(at) && len(withRows) < len(tables) { // these first, before the stream passes their changes
		tables, withRows = slices.DeleteFunc(tables, func(t event.TableName) bool { return slices.Contains(withRows, t) }), nil
		if err := c.refuseGap(tables); err != nil {
			return err
		}
	} else if d.stages(at) && d.aside == nil {
		if err := d.openAside(eager, tables, captured); err != nil || d.aside != nil {
			return cmp.Or(err, listener.ErrResume)
		}
	} else if d.aside != nil {
		return d.streamBeside(ctx, eager, at, captured)
	}
	if len(withRows) > 0 {
		tables, err = withRows, c.copyRows(ctx, eager, withRows)
	} else {
		tables, err = c.skipRows(eager, tables, captured)
	}
	if err != nil {
		d.mayHaveCopied = d.mayHaveCopied || c.delivered.Load()
		return &copyError{err, time.Since(began)}
	}
	for _, name := range tables {
		if eager.Err() == nil && !slices.ContainsFunc(c.tables, func(t *event.Table) bool { return t.TableName == name }) {
			d.vanished[name] = captured
		}
	}
	return nil
}

// copyRows copies those of the tables that exist, from one snapshot. A copy tells of no delete, so
// a listener that had one of them first gets the changes before that snapshot.
func (c *copier) copyRows(ctx, eager context.Context, tables []event.TableName) error {
	owed := c.keepsNoCopies() && slices.ContainsFunc(tables, c.had)
	// Most of them are delivered before the source has to keep a snapshot open.
	if owed {
		if err := c.catchUp(ctx, eager, c.Queue.Head().Position); err != nil {
			return err
		}
	}
	if err := c.open(eager, tables, false); err != nil {
		return err
	}
	defer c.snapshot.Close()
	if owed {
		if err := c.catchUp(ctx, eager, c.position); err != nil {
			return err
		}
	}
	if err := c.refuseEscapes(eager); err != nil {
		return err
	}
	return c.run(eager)
}

// skipRows attaches tables without their rows. It takes those that start at one position, and
// returns them.
func (c *copier) skipRows(ctx context.Context, tables []event.TableName, captured *eventqueue.Captured) ([]event.TableName, error) {
	start := func(t event.TableName) event.Position { return max(c.at.reached, captured.Since[t]) }
	position := start(slices.MinFunc(tables, func(a, b event.TableName) int { return cmp.Compare(start(a), start(b)) }))
	tables = slices.DeleteFunc(tables, func(t event.TableName) bool { return start(t) != position })
	if _, copies := c.Listener.(listener.Copier); copies || c.View != nil || c.SnapshotAfter != nil {
		if err := c.open(ctx, tables, true); err != nil {
			return nil, err
		}
		c.snapshot.Close() // only its definitions are needed
		c.snapshot = nil
	} else {
		for _, name := range tables {
			c.tables = append(c.tables, &event.Table{TableName: name})
		}
	}
	if c.SnapshotAfter == nil {
		c.position, c.proof = position, c.at.CopyProofs[position]
	}
	if err := c.refuseEscapes(ctx); err != nil {
		return tables, err
	}
	return tables, c.run(ctx)
}

// open takes a snapshot of those of the tables that exist.
func (c *copier) open(ctx context.Context, tables []event.TableName, noRows bool) (err error) {
	c.progress.update(func(s *standing) { s.consistent, s.copy = false, CopyProgress{Tables: len(tables)} })
	if c.SnapshotAfter != nil {
		c.snapshot, err = c.SnapshotAfter(ctx, tables, max(c.at.Position, c.at.cursor.Position), noRows)
	} else {
		c.snapshot, err = c.Snapshot(ctx, tables)
	}
	if err != nil {
		return fmt.Errorf("opening a snapshot of the source: %w", err)
	}
	c.tables, c.position = c.snapshot.Tables(), c.snapshot.Position()
	c.proof = proofOf(c.position, c.snapshot.State())
	return nil
}
