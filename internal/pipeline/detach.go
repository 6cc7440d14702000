package pipeline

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
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// detachPatience is how long a reload waits for a listener to finish with a table that it loses.
const detachPatience = 15 * time.Second

// ClearDetached returns nil once each listener has all that was committed before the call to the
// tables that an amendment takes from it.
func (s *Service) ClearDetached(ctx context.Context, m *Amendment) error {
	p := s.pipeline()
	captured := p.capturedTables()
	m.cleared = p
	return flow.Each(p.attached(), func(a *attachment) error {
		next := m.Next.Listener(a.Name)
		if next == nil || m.Discard || len(config.Lacking(config.Patterns(a.Tables), next.Tables)) == 0 {
			return nil
		}
		losing, owed := slices.DeleteFunc(a.among(captured), next.Tables.Matches), p.owed(a)
		loses := func(t event.TableName) bool {
			return slices.Contains(losing, t) || owed.Matches(t) && a.Tables.Matches(t) && !next.Tables.Matches(t)
		}
		if len(losing) == 0 {
			// A table that is captured no more may still have events in the queue.
			gone, err := p.firstQueued(ctx, a.Name, p.queue.Head().Position, loses)
			if gone == nil {
				return err
			}
			losing = append(losing, *gone)
		}
		patient, cancel := context.WithTimeout(ctx, detachPatience)
		defer cancel()
		position, err := p.barrier(patient)
		if err != nil {
			return fmt.Errorf("cannot tell whether listener %s/%s has all events of table %s: %w; to detach it all the same, run: sqlsync reload --discard", p.name, a.Name, losing[0], err)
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
		table, err := p.firstQueued(ctx, a.Name, position, loses)
		if table == nil {
			return err
		}
		return fmt.Errorf("listener %s/%s is %s, and has undelivered events of table %s, which the config detaches: "+
			"let it catch up and reload again, or run: sqlsync reload --discard", p.name, a.Name, p.listenerStatus(a).State, table)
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

// owed selects the tables of which no copy would stand in for a listener's queued events. One that
// keeps its own copies would make them anew.
func (p *pipeline) owed(a *attachment) (tables event.Selection) {
	cursor, _ := p.queue.Cursor(a.Name)
	if a.NoSnapshot || a.Snapshot == nil {
		return selectionOf(cursor)
	}
	for table := range cursor.Copied {
		tables = append(tables, table.Pattern().Optional())
	}
	return tables
}

// replaceTables moves the cursor of a listener that is not running from some tables to others.
func (p *pipeline) replaceTables(name string, from, to event.Selection) error {
	cursor, _ := p.queue.Cursor(name)
	cursor.Tables = slices.Concat(config.Lacking(config.Lacking(cursor.Tables, from), to), config.Patterns(to))
	slices.Sort(cursor.Tables)
	maps.DeleteFunc(cursor.Copied, func(t event.TableName, _ event.Position) bool { return from.Matches(t) && !to.Matches(t) })
	return p.queue.SetCursor(name, cursor)
}

// attachOnly detaches a listener that is not running from all other tables.
func (p *pipeline) attachOnly(name string, tables event.Selection) error {
	cursor, _ := p.queue.Cursor(name)
	return p.replaceTables(name, selectionOf(cursor), tables)
}

// finishDetaching deals with tables that a listener lost by a restart or a takeover. It fails if
// that would discard events.
func (p *pipeline) finishDetaching(ctx context.Context, a *attachment) error {
	if cursor, _ := p.queue.Cursor(a.Name); len(config.Lacking(cursor.Tables, a.Tables)) == 0 {
		return nil
	}
	if owed := p.owed(a); len(owed) > 0 {
		table, err := p.firstQueued(ctx, a.Name, a.madeAt, func(t event.TableName) bool { return !a.Tables.Matches(t) && owed.Matches(t) })
		if err != nil {
			return err
		}
		if table != nil {
			return fmt.Errorf("table %s is detached, but the listener has undelivered events of it: "+
				"attach it again and run sqlsync reload, or run: sqlsync reload --discard", table)
		}
	}
	err := p.attachOnly(a.Name, a.Tables)
	_, recaptureErr := p.recapture()
	return cmp.Or(err, recaptureErr)
}

// firstQueued returns the first chosen table that has an event between a listener's cursor and a
// position, or nil.
func (p *pipeline) firstQueued(ctx context.Context, name string, upTo event.Position, chosen func(event.TableName) bool) (*event.TableName, error) {
	cursor, _ := p.queue.Cursor(name)
	reader, err := p.queue.Read(max(cursor.Position, p.queue.Oldest()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var decoder event.Decoder
	var events []event.Event
	passedOver := map[event.TableName]bool{}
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
			case passedOver[e.Table.TableName] || at <= max(cursor.Position, cursor.Copied[e.Table.TableName]):
			case chosen(e.Table.TableName):
				return &e.Table.TableName, nil
			default:
				passedOver[e.Table.TableName] = true
			}
		}
	}
	return nil, ctx.Err()
}
