package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/listener"
)

// detachPatience is how long a reload waits for a listener to finish with a table that it loses.
const detachPatience = 15 * time.Second

// clearDetached returns nil once each listener has all that was committed before the call to the
// tables that an amendment takes from it.
func (p *pipeline) clearDetached(ctx context.Context, m *amendment) error {
	captured := p.capturedTables()
	m.cleared = p
	return each(p.attached(), func(a *attachment) error {
		next := listenerOf(m.next, a.Name)
		if next == nil || m.discard {
			return nil
		}
		losing := slices.DeleteFunc(a.among(captured), next.Tables.Matches)
		if len(losing) == 0 {
			return nil
		}
		patient, cancel := context.WithTimeout(ctx, detachPatience)
		defer cancel()
		position, err := p.barrier(patient)
		if err != nil {
			return fmt.Errorf("cannot tell whether listener %s/%s has all events of table %s: %w; to detach it all the same, run: sqlsync reload --discard", p.Name, a.Name, losing[0], err)
		}
		for p.queue.Head().Position < position || p.isDelivering(a) {
			if moment(patient, func(ctx context.Context) error { return a.Wait(ctx, position) }) == nil {
				return nil
			}
			if patient.Err() != nil {
				break
			}
		}
		if p.queue.Head().Position < position {
			return fmt.Errorf("table %s may have changes that are not captured yet: try again when sqlsync wait succeeds, or run: sqlsync reload --discard", losing[0])
		}
		table, err := p.firstQueued(ctx, a.Name, position, losing)
		if table == nil {
			return err
		}
		return fmt.Errorf("listener %s/%s is %s, and has undelivered events of table %s, which the config detaches: "+
			"let it catch up and reload again, or run: sqlsync reload --discard", p.Name, a.Name, p.listenerStatus(a).State, table)
	})
}

// moment gives a wait a short time.
func moment(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	return wait(ctx)
}

func (p *pipeline) isDelivering(a *attachment) bool {
	state := p.listenerStatus(a).State
	return state == dispatch.Running || state == dispatch.Copying
}

// detached lists the tables that a listener's cursor has and its definition lacks.
func (p *pipeline) detached(definition config.Listener) []event.TableName {
	cursor, _ := p.queue.Cursor(definition.Name)
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(cursor.Copied), event.TableName.Compare), definition.Tables.Matches)
}

// detach takes tables from the cursor of a listener that is not running.
func (p *pipeline) detach(name string, tables []event.TableName) error {
	if len(tables) == 0 {
		return nil
	}
	cursor, _ := p.queue.Cursor(name)
	for _, table := range tables {
		delete(cursor.Copied, table)
	}
	return p.queue.SetCursor(name, cursor)
}

// finishDetaching deals with tables that a listener lost by a restart or a takeover. It fails if
// that would discard events. A listener that keeps copies loses none, since it would copy again.
func (p *pipeline) finishDetaching(ctx context.Context, a *attachment) error {
	tables := p.detached(a.definition)
	if len(tables) == 0 {
		return nil
	}
	if _, copies := a.Listener.(listener.Copier); !copies {
		table, err := p.firstQueued(ctx, a.Name, a.madeAt, tables)
		if err != nil {
			return err
		}
		if table != nil {
			return fmt.Errorf("table %s is detached, but the listener has undelivered events of it: "+
				"attach it again and run sqlsync reload, or run: sqlsync reload --discard", table)
		}
	}
	err := p.detach(a.Name, tables)
	_, recaptureErr := p.recapture()
	return cmp.Or(err, recaptureErr)
}

// firstQueued returns the first of the tables that has an event between a listener's cursor and a
// position, or nil.
func (p *pipeline) firstQueued(ctx context.Context, name string, upTo event.Position, tables []event.TableName) (*event.TableName, error) {
	cursor, _ := p.queue.Cursor(name)
	reader, err := p.queue.Read(max(cursor.Position, p.queue.Oldest()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var decoder event.Decoder
	var events []event.Event
	for ctx.Err() == nil {
		block, ok, err := reader.Next()
		if !ok || err != nil {
			return nil, err
		}
		if events, err = decoder.Decode(block, events[:0]); err != nil {
			return nil, err
		}
		for _, e := range events {
			switch at := e.Transaction.Position; {
			case at > upTo:
				return nil, nil
			case at > max(cursor.Position, cursor.Copied[e.Table.TableName]) && slices.Contains(tables, e.Table.TableName):
				return &e.Table.TableName, nil
			}
		}
	}
	return nil, ctx.Err()
}
