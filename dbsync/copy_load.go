package dbsync

import (
	"context"
	"fmt"
	"sync"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

var _ listener.Unpacker = (*Synchronizer)(nil)

var chunkAppliers = sync.Pool{New: func() any { return new(applier) }}

func (s *Synchronizer) writeChunk(ctx context.Context, events []event.Event) error {
	return s.load(ctx, s.tables[events[0].Table.TableName], events, func(target.Session) error { return nil })
}

// load writes one chunk of a copy, and what goes with it, in a transaction of its own.
func (s *Synchronizer) load(ctx context.Context, t *table, events []event.Event, note func(target.Session) error) error {
	a := chunkAppliers.Get().(*applier)
	defer chunkAppliers.Put(a)
	changes, err := a.prepare(s.tables, events)
	if err != nil {
		return err
	}
	return s.fencedTransact(ctx, func(session target.Session) error {
		if err := note(session); err != nil || len(changes) == 0 {
			return err
		}
		a.start(s, session)
		if err := a.applyOrdered(ctx, changes); err != nil {
			return err
		}
		return s.confirmChunk(ctx, session, t)
	})
}

// ProcessChunk implements listener.Resumer.
func (s *Synchronizer) ProcessChunk(ctx context.Context, chunk listener.Chunk) error {
	t := s.tables[chunk.Table.TableName]
	note := func(session target.Session) error {
		if t.Progress == nil {
			return nil
		}
		return s.ledger.saveSpan(ctx, session, t.Attempt, chunk)
	}
	if chunk.Packed != nil {
		return s.sessions.explain(ctx, s.loadPacked(ctx, t, chunk.Packed, note))
	}
	return s.sessions.explain(ctx, s.load(ctx, t, chunk.Events, note))
}

// TakesPacked implements listener.Unpacker.
func (s *Synchronizer) TakesPacked(definition *event.Table) bool {
	t := s.tables[definition.TableName]
	unpacker, can := s.sessions.main.(target.Unpacker)
	return can && !t.Keep && t.fromCopy.Identity() && unpacker.Unpacks(definition, t.plan.Table)
}

// loadPacked is load for packed rows. It leaves it to events to overwrite a row, or to find a bad one.
func (s *Synchronizer) loadPacked(ctx context.Context, t *table, rows []event.Row, note func(target.Session) error) error {
	err := s.fencedTransact(ctx, func(session target.Session) error {
		if err := note(session); err != nil {
			return err
		}
		if err := session.(target.Unpacker).InsertPacked(ctx, t.plan.Table, rows); err != nil {
			return fmt.Errorf("table %s: %w", t.Definition, classify(s.db, err))
		}
		return s.confirmChunk(ctx, session, t)
	})
	if isBadData(err) {
		return listener.ErrPacked
	}
	return err
}
