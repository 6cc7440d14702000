package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// These stand in a cursor for the stamp of a table that is to be copied again. The second replaces
// the first once nothing is left of any copy that was under way.
const (
	resyncMark = "resync"
	begunMark  = "resync begun"
)

func marksResync(stamp string) bool { return strings.HasPrefix(stamp, resyncMark) }

// Rewind durably moves the listener back, so that it gets the transactions after a position
// again. Run must not be running.
func (d *Dispatcher) Rewind(ctx context.Context, to event.Position) error {
	if _, owns := d.Listener.(listener.CheckpointOwner); owns {
		return errors.New("this listener keeps its own checkpoint, and old changes would overwrite newer ones: to copy its tables again, run sqlsync listener resync")
	}
	if err := d.Queue.Rewind(ctx, d.Name, to); err != nil {
		return err
	}
	// Changes that a copy holds are no longer skipped.
	cursor, _ := d.Queue.Cursor(d.Name)
	if captured := d.Queue.Captured(); captured != nil {
		for table, snapshot := range cursor.Copied {
			cursor.Copied[table] = min(snapshot, max(to, captured.Since[table]))
		}
	}
	d.attempted, d.parked, d.suspect = d.Queue.Head().Position, 0, suspect{}
	d.progress.update(func(s *standing) { s.acknowledged = to })
	return d.Queue.SetCursor(d.Name, cursor)
}

// Resync durably marks the selected tables, or all if there is no selection, to be copied again.
// Where the source has no rows to copy, a Copier is only told their definitions again. Run must not
// be running.
func (d *Dispatcher) Resync(selection event.Selection) error {
	if err := d.CheckResync(); err != nil {
		return err
	}
	tables := d.attached(d.Queue.Captured())
	for _, pattern := range selection {
		if !slices.ContainsFunc(tables, pattern.Matches) {
			return fmt.Errorf("the listener has no table %s: name it as the source does", pattern)
		}
	}
	cursor, _ := d.Queue.Cursor(d.Name)
	marks := map[event.TableName]string{}
	maps.Copy(marks, cursor.Views)
	for _, table := range tables {
		if len(selection) == 0 || selection.Matches(table) {
			marks[table] = d.newResyncMark()
		}
	}
	cursor.Views, d.mayHaveCopied = marks, true
	d.progress.update(func(s *standing) { s.consistent = false })
	return d.Queue.SetCursor(d.Name, cursor)
}

// beginResync discards the unfinished copies of tables that have just been marked. They are from
// before whatever made the operator ask.
func (d *Dispatcher) beginResync(ctx context.Context, at place) error {
	stager, stages := d.Listener.(listener.Stager)
	forgetter, forgets := d.Listener.(listener.Forgetter)
	asked := map[event.TableName]bool{}
	var unfinished []event.TableName
	for table, stamp := range at.cursor.Views {
		if strings.TrimSuffix(stamp, vouchedSuffix) != resyncMark || !stages || !forgets {
			continue
		}
		name := d.View.Name(table)
		asked[name], at.cursor.Views[table] = true, strings.Replace(stamp, resyncMark, begunMark, 1)
		if _, found := at.Unfinished[name]; found {
			unfinished = append(unfinished, name)
		}
	}
	if len(asked) == 0 {
		return nil
	}
	err := guarded(func() error {
		if keep := slices.DeleteFunc(slices.Clone(at.Staged), func(t event.TableName) bool { return asked[t] }); len(keep) < len(at.Staged) {
			if err := stager.Unstage(ctx, keep); err != nil {
				return err
			}
		}
		return forgetter.Forget(ctx, unfinished)
	})
	if err != nil {
		return err
	}
	return cmp.Or(d.saveCursor(at.cursor), listener.ErrResume)
}

// CheckResync returns why Resync would be refused, if it would.
func (d *Dispatcher) CheckResync() error {
	switch _, copies := d.Listener.(listener.Copier); {
	case d.Snapshot != nil:
	case !copies:
		return errors.New("this group's source has only changes, and no rows to copy: use sqlsync listener rewind")
	case d.Queue.CountLetters(d.Name) > 0: // a later replay would take their rows for copied
		return errors.New("it has dead letters, whose rows no copy brings: see sqlsync dead-letters, and discard them first")
	}
	return nil
}
