package dispatch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// A Copier follows a schema change in its own records, and asks to be resumed. For any other
// listener the records are in the cursor.

// alteredMark stands in a cursor for the stamp of a table whose rows changed without events.
const alteredMark = "altered"

// alteration is a schema change that has been read, and that the cursor has yet to show.
type alteration struct {
	event.Alteration
	table    event.TableName
	position event.Position
}

// noteAlteration sees each wanted schema change as it is read, before the events that follow it.
func (f *follower) noteAlteration(e *event.Event) {
	if f.noteDoubt(e); f.copies || f.Snapshot == nil {
		return
	}
	a := alteration{e.Alteration(), e.Table.TableName, e.Transaction.Position}
	f.alterations = append(f.alterations, a)
	if name := a.NewName(a.table); name != a.table && f.Tables.Matches(name) {
		f.copied[name] = a.position - 1
	}
}

// endsVoidTable reports whether a table that awaits a new copy has lost its name, and so will get none.
// It makes the event say just that.
func (f *follower) endsVoidTable(e *event.Event) bool {
	f.noteDoubt(e)
	name := e.Table.TableName
	if e.Transaction.Position <= f.reached || !f.Tables.Matches(name) || !slices.Contains(f.void, f.View.Name(name)) {
		return false
	}
	a := e.Alteration()
	if !a.Dropped && a.NewName(name) == name {
		return false
	}
	e.After = event.Alteration{Cause: a.Cause, Dropped: true}.Event(name).After
	return true
}

// withoutLosses spares a Copier the schema changes of a source that has no log, which say only that a
// table is out of sight. So it keeps its copy, and holds as for any table that is no longer captured.
func (f *follower) withoutLosses(events []event.Event) []event.Event {
	if !f.copies || f.SnapshotAfter == nil {
		return events
	}
	return slices.DeleteFunc(events, func(e event.Event) bool { return e.Op == event.OpSchemaChange })
}

// markAltered precedes the delivery of a batch: a listener that owns its checkpoint may pass the
// change without the cursor moving.
func (f *follower) markAltered(through event.Position) error {
	if err := f.saveDoubts(); err != nil || len(f.alterations) == 0 || f.NoSnapshot {
		return err
	}
	for _, a := range f.alterations {
		if a.Recopy && a.position <= through {
			f.setStamp(a.table, alteredMark)
		}
	}
	return f.moveCursor()
}

// recordAlterations moves and removes the copies of tables that the listener now knows to be renamed
// or dropped. It reports whether the listener's tables have to be looked at again.
func (f *follower) recordAlterations() (changed bool) {
	for ; len(f.alterations) > 0 && f.alterations[0].position <= f.reached; f.alterations = f.alterations[1:] {
		a := f.alterations[0]
		name, stamp := a.NewName(a.table), f.cursor.Views[a.table]
		if a.Dropped || name != a.table {
			delete(f.cursor.Copied, a.table)
			delete(f.cursor.Views, a.table)
			if !a.Dropped && f.Tables.Matches(name) {
				f.cursor.Copied[name] = a.position - 1
				f.setStamp(name, stamp)
			}
		}
		changed = changed || a.Dropped || a.Recopy || name != a.table
	}
	return changed
}

func (f *follower) setStamp(table event.TableName, stamp string) {
	if f.cursor.Views == nil {
		f.cursor.Views = map[event.TableName]string{}
	}
	if delete(f.cursor.Views, table); stamp != "" {
		f.cursor.Views[table] = stamp
	}
}

// renamesEnd returns how far the queue must be followed before tables are copied, since they may be
// the listener's own under new names. Capture queues a rename before it lists the name.
func (d *Dispatcher) renamesEnd(at place, missing []event.TableName, captured *eventqueue.Captured) (end event.Position) {
	if d.SnapshotAfter != nil || d.parent != nil {
		return 0
	}
	if d.listed != captured {
		d.listed, d.listedBy = captured, d.Queue.Head().Position
	}
	if len(broken(at, captured)) > 0 { // what follows a break is of no use
		if d.NoSnapshot {
			return 0
		}
		for _, table := range missing {
			end = max(end, min(captured.Since[table]+1, d.listedBy))
		}
		return end
	}
	for table := range at.Copied {
		if _, found := captured.Since[table]; !found {
			return d.listedBy
		}
	}
	return 0
}

// broken lists the tables whose copies are from before a break in their capture.
func broken(at place, captured *eventqueue.Captured) []event.TableName {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(at.Copied), event.TableName.Compare),
		func(t event.TableName) bool { return at.Copied[t] >= captured.Since[t] })
}

// followRenames gives up on the tables that need a copy anyway, if it fails.
func (d *Dispatcher) followRenames(ctx, eager context.Context, at place, until event.Position, captured *eventqueue.Captured) error {
	d.progress.update(func(s *standing) { s.consistent = false })
	err := d.follow(ctx, eager, at, until)
	if err != nil && !errors.Is(err, listener.ErrResume) {
		d.givenUp = broken(at, captured)
	}
	return err
}
