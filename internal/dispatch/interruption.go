package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

// An interrupted copy goes on in a newer snapshot. The rows that it has loaded are right in that one
// too, but for those that the queue shows to have changed in between. Where the queue cannot name
// them, the table begins again.

// resumeTries is how often in a row a copy may go on and fail without getting further.
const resumeTries = 5

// attempt counts the tries at going on from so many rows.
type attempt struct {
	rows  int64
	tries int
}

func (t *tableCopy) resumed() bool { return t.progress != nil && t.progress.Rows > 0 }

// takeUp finds the tables whose copies can go on.
func (c *copier) takeUp(ctx context.Context, tables []*tableCopy) error {
	// Each holds one of the snapshot's readers while it waits for a second, so one must stay free.
	c.restoring = make(chan struct{}, copyWorkers-1)
	var resumed []*tableCopy
	for _, t := range tables {
		stored, found := c.at.Unfinished[t.shown.TableName]
		if !found || stored.Rows == 0 {
			continue
		}
		t.progress, t.actions = &stored, c.actionsOn(t.source.TableName, c.at.UnloggedKeys, c.attached)
		if obstacle, err := c.obstacle(ctx, t); err != nil {
			return err
		} else if obstacle != "" {
			c.beginAgain(t, obstacle)
		} else {
			resumed = append(resumed, t)
		}
	}
	if len(resumed) == 0 {
		return nil
	}
	return c.scan(ctx, resumed, func(t *tableCopy, e *event.Event) error {
		if !t.resumed() {
			return nil
		}
		t.changed = true
		err := t.changedBy(e, func(int, event.Row) error { return nil })
		if err != nil {
			c.beginAgain(t, err.Error())
		}
		return nil
	})
}

func (c *copier) beginAgain(t *tableCopy, cause string) {
	c.Log.Warn("an interrupted copy begins again", "table", t.source.String(), "cause", cause)
	t.progress = nil
}

// obstacle says why a copy cannot go on, whatever the queue holds, or returns "".
func (c *copier) obstacle(ctx context.Context, t *tableCopy) (string, error) {
	name, stored, captured := t.source.TableName, t.progress, c.Queue.Captured()
	if captured == nil {
		return "the source is not followed", nil
	}
	tried := c.attempts[name]
	if tried.rows != stored.Rows {
		tried = attempt{rows: stored.Rows}
	}
	tried.tries++
	c.attempts[name] = tried
	switch broke := func(a action) bool { return captured.Since[a.Parent] > stored.Snapshot }; {
	case tried.tries > resumeTries:
		delete(c.attempts, name)
		return "it has failed each time that it went on", nil
	case stored.Layout != t.layout():
		return "its columns, key or options have changed", nil
	case !c.spanner.Continues(t.source, stored.Origin):
		return "the source has rewritten it", nil
	case captured.Since[name] > stored.Snapshot || slices.ContainsFunc(t.actions, broke) || c.Queue.Oldest() > stored.Snapshot || c.position < stored.Snapshot:
		return "the queue lacks some of the changes since", nil
	}
	if reached, err := c.awaitQueue(ctx); err != nil || !reached {
		return "the queue has no room for the changes since", err
	}
	if stored.Proof == "" || c.Prove == nil {
		return "", nil
	}
	began, err := parseProof(stored.Proof)
	if err != nil {
		return "", err
	}
	queued, err := firstFrom(c.Queue, began.Position)
	if err == nil {
		err = c.Prove(ctx, began, queued)
	}
	if connection.IsFatal(err) {
		return "the source has lost changes that it holds", nil
	}
	return "", err
}

// awaitQueue waits for the queue to reach the snapshot, unless it is full: this copy keeps it so.
func (c *copier) awaitQueue(ctx context.Context) (reached bool, _ error) {
	for c.Queue.Stats().Paused == "" {
		patient, cancel := context.WithTimeout(ctx, time.Second)
		err := c.Queue.AwaitReadable(patient, c.position)
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err == nil, err
		}
	}
	return c.Queue.Readable() >= c.position, nil
}

// scan passes on the events, between each table's first snapshot and this one, that bear on it.
func (c *copier) scan(ctx context.Context, tables []*tableCopy, each func(*tableCopy, *event.Event) error) error {
	concerned, began, from := map[event.TableName][]*tableCopy{}, map[*tableCopy]event.Position{}, c.position
	for _, t := range tables {
		began[t], from = t.progress.Snapshot, min(from, t.progress.Snapshot)
		concerned[t.source.TableName] = append(concerned[t.source.TableName], t)
		for _, a := range t.actions {
			if !slices.Contains(concerned[a.Parent], t) {
				concerned[a.Parent] = append(concerned[a.Parent], t)
			}
		}
	}
	reader, err := c.Queue.Read(from)
	if err != nil {
		return err
	}
	defer reader.Close()
	var decoder event.Decoder
	var events []event.Event
	for reached := from; reached < c.position && ctx.Err() == nil; {
		block, ok, err := reader.Next()
		if err == nil && !ok {
			err = fmt.Errorf("the queue ends at position %d, before that of the snapshot", reached)
		}
		if err == nil {
			events, err = decoder.Decode(block, events[:0])
		}
		if err != nil {
			return err
		}
		for i := range events[:startOf(events, c.position+1)] {
			for _, t := range concerned[events[i].Table.TableName] {
				if events[i].Transaction.Position <= began[t] {
					continue
				}
				if err := each(t, &events[i]); err != nil {
					return err
				}
			}
		}
		if reached = block.Through(); block.Reach() > c.position {
			break
		}
	}
	return ctx.Err()
}

// byKey stands for a table's key, beside the places of its actions.
const byKey = -1

// changedBy passes on the values that find the rows which an event changed. It fails if there are none such.
func (t *tableCopy) changedBy(e *event.Event, found func(by int, values event.Row) error) error {
	for i, a := range t.actions {
		if !a.setOffBy(e) {
			continue
		}
		// Any row that refers to this parent again has an event of its own.
		values, known := valuesOf(e.Table, e.Before, a.ParentColumns)
		if !a.direct || e.Op != event.OpDelete || a.OnDelete != event.Cascade || !known {
			return fmt.Errorf("a change to table %s has set off foreign-key actions that are not logged", e.Table)
		}
		if err := found(i, values); err != nil {
			return err
		}
	}
	switch {
	case e.Table.TableName != t.source.TableName:
		return nil
	case e.Op == event.OpTruncate:
		return errors.New("it was truncated")
	case e.Op == event.OpSchemaChange:
		if !e.Alteration().KeepsColumns(e.Table.TableName) {
			return errors.New("it " + e.Cause())
		}
		return nil
	}
	after := e.After
	if e.Before != nil && after != nil {
		after = event.Row(nil).AppendMerged(e.Before, after)
	}
	for _, row := range []event.Row{e.Before, after} {
		if row == nil {
			continue
		}
		key, known := valuesOf(e.Table, row, t.key)
		if !known {
			return errors.New("the key of a changed row is NULL or was not logged")
		}
		if err := found(byKey, key); err != nil {
			return err
		}
	}
	return nil
}
