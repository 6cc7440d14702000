package dispatch

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

var (
	errNotRunning   = errors.New("the listener is not running: start it first")
	errNothingShown = errors.New("the listener's tables and options now show none of this transaction's events: change them back, or discard it")
)

// replay is a request to deliver a parked transaction.
type replay struct {
	ctx context.Context
	txn event.Position
	// after is the position that the listener must reach first.
	after event.Position
	done  chan error
}

// Replay gives the listener a parked transaction, between batches, and discards it once the
// listener has taken it. Any goroutine may call it.
func (d *Dispatcher) Replay(ctx context.Context, txn event.Position) error {
	switch err := d.requestReplay(ctx, txn); {
	case err == nil:
		return d.Queue.Discard(ctx, d.Name, txn)
	case listener.IsBadData(err):
		return errors.Join(err, d.Queue.Park(ctx, d.Name, txn, err.Error()))
	default:
		return err
	}
}

func (d *Dispatcher) requestReplay(ctx context.Context, txn event.Position) error {
	request := &replay{ctx: ctx, txn: txn, done: make(chan error, 1)}
	if _, rereads := d.Listener.(listener.Replayer); rereads {
		request.after = d.Queue.Head().Position
	}
	for replays := d.replays; ; {
		s, changed := d.progress.watch()
		if replays == nil {
			changed = nil // a request that was taken is always answered
		} else if !s.running {
			return errNotRunning
		}
		select {
		case replays <- request:
			replays = nil
		case err := <-request.done:
			return err
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// freeForReplay returns where requests come from, or nil while one is in hand.
func (d *Dispatcher) freeForReplay() <-chan *replay {
	if d.replaying != nil {
		return nil
	}
	return d.replays
}

func (d *Dispatcher) answerReplay(err error) {
	if d.replaying != nil {
		d.replaying.done <- err
		d.replaying = nil
	}
}

func (f *follower) replayDue() bool {
	select {
	case f.replaying = <-f.freeForReplay():
	default:
	}
	return f.replaying != nil && f.open == 0 && f.settled && f.reached >= f.replaying.after
}

// replay leaves the listener's position where it is.
func (f *follower) replay(ctx context.Context) error {
	if err := f.replaying.ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.replaying.ctx, cancel)()
	method := f.Listener.ProcessEvents
	if replayer, rereads := f.Listener.(listener.Replayer); rereads {
		method = replayer.Replay
	}
	// A Copier needs nothing that a later copy has given it.
	wants := f.selected
	if f.copies {
		wants = func(table event.TableName) event.Position {
			if snapshot, found := f.copied[table]; found {
				return snapshot
			}
			return forever
		}
	}
	begun := false
	return f.readParked(ctx, f.replaying.txn, wants, func(ctx context.Context, batch event.Batch) error {
		if len(batch.Events) == 0 && (batch.Continues || !begun) {
			if !batch.Continues && !f.copies {
				return errNothingShown
			}
			return nil
		}
		for i := range batch.Events {
			batch.Events[i].PossibleDuplicate = true
		}
		if begun = true; !batch.Continues {
			batch.Position, batch.Proof = f.reached, f.proof
		}
		return f.process(ctx, method, batch)
	})
}

// selected wants all events of the listener's tables.
func (d *Dispatcher) selected(table event.TableName) event.Position {
	if d.Tables.Matches(table) {
		return 0
	}
	return forever
}

// Parked passes on the events of a parked transaction as the listener would get them. Any
// goroutine may call it.
func (d *Dispatcher) Parked(txn event.Position, each func(*event.Event) (more bool)) error {
	enough := errors.New("enough")
	err := d.readParked(context.Background(), txn, d.selected, func(_ context.Context, batch event.Batch) error {
		for i := range batch.Events {
			if !each(&batch.Events[i]) {
				return enough
			}
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// readParked passes on a parked transaction in parts, as the view shows it today.
func (d *Dispatcher) readParked(ctx context.Context, txn event.Position, wants func(event.TableName) event.Position, take func(context.Context, event.Batch) error) error {
	reader, err := d.Queue.ReadLetter(d.Name, txn)
	if err != nil {
		return err
	}
	defer reader.Close()
	parts, lens := &batcher{reader: reader, wants: wants, limit: usualBatchEvents}, d.View.Lens()
	for more := true; more; more = parts.Continues {
		parts.reset()
		if err := parts.fill(); err != nil {
			return err
		}
		events, err := lens.Apply(nil, parts.Events)
		if err != nil {
			return err
		}
		if err := take(d.View.Handling(ctx, parts.Events), event.Batch{Events: events, Continues: parts.Continues}); err != nil {
			return err
		}
	}
	return nil
}
