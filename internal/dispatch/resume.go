package dispatch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// place is where a listener stands. Its Copied has the source's names, not the view's.
type place struct {
	listener.Checkpoint
	cursor eventqueue.Cursor
	// reached is the position after which the listener needs the queue.
	reached event.Position
}

// resume returns where the listener stands: by its own checkpoint if it has one.
func (d *Dispatcher) resume(ctx context.Context) (at place, err error) {
	at.cursor = d.loadCursor()
	at.cursor.Views = maps.Clone(at.cursor.Views)
	maps.DeleteFunc(at.cursor.Views, func(t event.TableName, _ string) bool { return !d.Tables.Matches(t) })
	maps.DeleteFunc(at.cursor.Copied, func(t event.TableName, _ event.Position) bool { return !d.Tables.Matches(t) || at.resyncs(t) })
	if err := guarded(func() error { return d.ask(ctx, &at) }); err != nil {
		return at, err
	}
	if at.reached = max(at.Position, at.cursor.Position); len(at.Copied) > 0 {
		at.reached = max(at.Position, slices.Min(slices.Collect(maps.Values(at.Copied))))
	}
	return at, d.saveCursor(at.cursor)
}

// newest returns the position of the latest snapshot, from which on all tables stand at one position.
func (at place) newest() (position event.Position) {
	for _, snapshot := range at.Copied {
		position = max(position, snapshot)
	}
	return position
}

// proof goes with reached.
func (at place) proof() string {
	if at.reached > at.Position {
		return at.CopyProofs[at.reached]
	}
	return at.Proof
}

func (at place) resyncs(table event.TableName) bool { return marksResync(at.cursor.Views[table]) }

// lostCheckpoint reports whether a listener that is no Copier has none, though it went past its copies.
func (at place) lostCheckpoint() bool {
	return at.Position == 0 && len(at.cursor.Copied) > 0 && at.cursor.Position > slices.Max(slices.Collect(maps.Values(at.cursor.Copied)))
}

// ask fills in the checkpoint, from the listener as far as it keeps one.
func (d *Dispatcher) ask(ctx context.Context, at *place) error {
	if starter, starts := d.Listener.(listener.Starter); starts && !d.started {
		if err := starter.Start(ctx); err != nil {
			return err
		}
		d.started = true
	}
	if err := d.claim(ctx, at); err != nil {
		return err
	}
	if _, copies := d.Listener.(listener.Copier); !copies {
		if !d.NoSnapshot && at.lostCheckpoint() {
			d.Log.Warn("the listener's checkpoint is gone, so its tables are copied again")
			clear(at.cursor.Copied)
		}
		at.Copied, at.Views = at.cursor.Copied, nil
		return nil
	}
	at.cursor.Copied = nil // a listener of another type may have had the name
	void, err := d.sortCopies(at)
	d.givenUp = nil
	forgetter, forgets := d.Listener.(listener.Forgetter)
	if err != nil || void == nil || !forgets {
		return err
	}
	d.Log.Info("copies are void, since options have changed or a resync was asked for", "tables", fmt.Sprint(void))
	if err := forgetter.Forget(ctx, void); err != nil {
		return err
	}
	// The listener may void further copies, which depend on these.
	if err = d.claim(ctx, at); err == nil {
		_, err = d.sortCopies(at)
	}
	return err
}

func (d *Dispatcher) claim(ctx context.Context, at *place) (err error) {
	owner, owns := d.Listener.(listener.CheckpointOwner)
	if !owns {
		at.Position = at.cursor.Position
		return nil
	}
	attached := slices.Concat(d.Tables, d.View.NewNames())
	if d.parent != nil {
		attached = exactly(d.shownNames(slices.DeleteFunc(slices.Clone(d.family), func(t event.TableName) bool { return !d.Tables.Matches(t) })))
	}
	at.Checkpoint, err = owner.Resume(ctx, listener.Claim{
		Epoch: d.Epoch, Holder: d.Holder, Home: at.cursor.Home, Attached: attached,
		Parks: d.DeadLetter || d.Queue.CountLetters(d.Name) > 0,
	})
	at.cursor.Home = at.Home
	return err
}

// sortCopies gives a Copier's copies the source's names, and takes out those that today's options
// would not give, or that an operator has asked for again.
func (d *Dispatcher) sortCopies(at *place) (void []event.TableName, _ error) {
	stamps := at.Views
	if stamps == nil {
		stamps = map[event.TableName]string{}
		for table, stamp := range at.cursor.Views {
			stamps[d.View.Name(table)] = stamp
		}
	}
	valid := map[event.TableName]event.Position{}
	for _, name := range slices.SortedFunc(maps.Keys(at.Copied), event.TableName.Compare) {
		source, current := d.View.Recall(name, stamps[name])
		switch {
		case !d.Tables.Matches(source) || d.View.Name(source) != name || at.resyncs(source) || marksResync(stamps[name]) || slices.Contains(d.givenUp, source):
			void = append(void, name)
		case current:
			valid[source] = at.Copied[name]
		case d.Snapshot == nil:
			return nil, fmt.Errorf("the options of table %s have changed, and the source has no rows to copy again: undo the change, or run sqlsync listener resync, which leaves the rows of %s as they are", source, name)
		case d.NoSnapshot:
			return nil, fmt.Errorf("the options of table %s, or of one that it refers to, have changed, and snapshot is never: undo the change, or run sqlsync listener resync", source)
		default:
			void = append(void, name)
		}
	}
	at.Copied = valid
	return void, nil
}

// outdated lists the tables that were copied with other options or only in part, for a listener that is no Copier.
func (d *Dispatcher) outdated(at place, captured *eventqueue.Captured) (tables []event.TableName) {
	for table, snapshot := range at.cursor.Copied {
		_, current := d.View.Recall(table, at.cursor.Views[table])
		if since, isCaptured := d.since(table, captured); !current && !d.NoSnapshot && isCaptured && snapshot >= since {
			tables = append(tables, table)
		}
	}
	slices.SortFunc(tables, event.TableName.Compare)
	return tables
}

// since returns when capture of a table began, if it is captured and there to be copied.
func (d *Dispatcher) since(table event.TableName, captured *eventqueue.Captured) (event.Position, bool) {
	if captured == nil || d.vanished[table] == captured {
		return 0, false
	}
	since, found := captured.Since[table]
	return since, found
}

// attached lists the listener's tables.
func (d *Dispatcher) attached(captured *eventqueue.Captured) []event.TableName {
	if captured == nil {
		return nil
	}
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(captured.Since), event.TableName.Compare),
		func(t event.TableName) bool { return !d.Tables.Matches(t) || d.vanished[t] == captured })
}

// missing lists the tables that have no copy, or one from before a break in their capture.
func (d *Dispatcher) missing(copied map[event.TableName]event.Position, captured *eventqueue.Captured) []event.TableName {
	if d.Snapshot == nil {
		return nil
	}
	return slices.DeleteFunc(d.attached(captured), func(t event.TableName) bool {
		snapshot, found := copied[t]
		return found && snapshot >= captured.Since[t]
	})
}
