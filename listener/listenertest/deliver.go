package listenertest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// firstPosition is where the source stands before any transaction.
const firstPosition event.Position = 1

type transaction struct {
	events    []event.Event
	position  event.Position
	attempted bool
}

func (h *Harness) head() event.Position { return firstPosition + event.Position(len(h.history)) }

// Commit queues a transaction, and delivers all that is queued. What fails stays queued.
func (h *Harness) Commit(changes ...Change) error {
	h.t.Helper()
	txn := &transaction{position: h.head() + 1, events: h.events(changes, h.head()+1)}
	for i := range txn.events {
		txn.events[i].TotalOrder = uint32(i + 1)
	}
	h.history = append(h.history, txn)
	return h.Retry()
}

func (h *Harness) events(changes []Change, position event.Position) []event.Event {
	h.t.Helper()
	events := make([]event.Event, len(changes))
	txn := event.Transaction{Position: position, CommitMicros: time.Now().UnixMicro()}
	counts := map[event.TableName]uint32{}
	for i, c := range changes {
		must(h.t, c.err)
		events[i] = c.event
		events[i].Transaction, events[i].Ordinal = txn, counts[c.event.Table.TableName]
		counts[c.event.Table.TableName]++
	}
	return events
}

// Retry delivers what is queued, as a node does after a failure.
func (h *Harness) Retry() error { return h.attempt(h.follow) }

// Copy delivers what is queued, and then rows as the copy of a table. A failed one is not retried.
func (h *Harness) Copy(table Table, rows ...Row) error {
	h.t.Helper()
	reads := make([]Change, len(rows))
	for i, row := range rows {
		reads[i] = table.change(event.OpRead, nil, table.whole(row))
	}
	events := h.events(reads, h.head())
	if err := h.Retry(); err != nil {
		return err
	}
	return h.attempt(func(ctx context.Context) error {
		copier, copies := h.Listener.(listener.Copier)
		if copies {
			begin := listener.Copy{Tables: []*event.Table{table.Table}, Snapshot: h.head(), Attached: []event.TableName{table.TableName}}
			if _, err := copier.BeginCopy(ctx, begin); err != nil {
				return err
			}
		}
		for chunk := range slices.Chunk(events, h.batchSize(events)) {
			if err := h.process(ctx, event.Batch{Events: chunk}, false); err != nil {
				return err
			}
		}
		if !copies {
			return nil
		}
		if err := copier.FinishTable(ctx, table.Table); err != nil {
			return err
		}
		return copier.Settle(ctx)
	})
}

// attempt runs work on a listener that is started and resumed.
func (h *Harness) attempt(work func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the listener panicked: %v", cause)
		}
		h.resumed = err == nil
	}()
	ctx := h.t.Context()
	if starter, starts := h.Listener.(listener.Starter); starts && !h.started {
		if err := starter.Start(ctx); err != nil {
			return err
		}
	}
	h.started = true
	if owner, owns := h.Listener.(listener.CheckpointOwner); owns && !h.resumed {
		all, _ := event.ParsePattern("*.*") // it is valid
		at, err := owner.Resume(ctx, listener.Claim{Epoch: h.epoch, Holder: "listenertest", Home: h.home, Attached: event.Selection{all}})
		if err != nil {
			return err
		}
		if at.Position > h.head() {
			return fmt.Errorf("the listener's checkpoint is at %d, but the source has only reached %d", at.Position, h.head())
		}
		h.home, h.delivered = at.Home, int(max(at.Position, firstPosition)-firstPosition)
	}
	return work(ctx)
}

func (h *Harness) follow(ctx context.Context) error {
	_, owns := h.Listener.(listener.CheckpointOwner)
	for ; h.delivered < len(h.history); h.delivered++ {
		txn := h.history[h.delivered]
		repeat, rest := txn.attempted && !owns, txn.events
		txn.attempted = true
		for size := h.batchSize(rest); len(rest) > size; rest = rest[size:] {
			if err := h.process(ctx, event.Batch{Events: rest[:size], Continues: true}, repeat); err != nil {
				return err
			}
		}
		if len(rest) == 0 && !owns {
			continue
		}
		if err := h.process(ctx, event.Batch{Events: rest, Position: txn.position}, repeat); err != nil {
			return err
		}
	}
	return nil
}

func (h *Harness) batchSize(events []event.Event) int {
	if h.BatchSize > 0 {
		return h.BatchSize
	}
	return max(len(events), 1)
}

// process lends the listener a batch, and wipes it afterwards: one that keeps events without
// cloning them fails here, and not under load.
func (h *Harness) process(ctx context.Context, batch event.Batch, repeat bool) error {
	lent := batch.Clone()
	lent.Epoch = h.epoch
	for i := range lent.Events {
		lent.Events[i].PossibleDuplicate = repeat
	}
	defer func() {
		for _, e := range lent.Events {
			clear(e.Before)
			clear(e.After)
		}
		clear(lent.Events)
	}()
	return h.Listener.ProcessEvents(ctx, lent)
}
