package dbsync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// rereadBytes is how much of the source's rows is gathered before it is written.
const rereadBytes = 8 << 20

var errNullKey = errors.New("a row's key is NULL or was not logged")

// rereader makes rows of the target as they are on the source today, within an open transaction.
// They may be ahead of the stream, whose later changes lead to them again.
type rereader struct {
	applier
	seen    map[rowName]bool
	pending []event.Event
	bytes   int
}

type rowName struct {
	table event.TableName
	key   string
}

func (s *Synchronizer) newRereader(session target.Session) *rereader {
	r := &rereader{seen: map[rowName]bool{}}
	r.start(s, session)
	return r
}

// reread takes up the rows with the event's old and new key. Its table must have a key.
func (r *rereader) reread(ctx context.Context, e *event.Event) error {
	after := e.After
	if e.Before != nil && after != nil {
		after = event.Row(nil).AppendMerged(e.Before, after)
	}
	if e.Before != nil && (after == nil || plan.Differs(e.Before, after, e.Table.Key)) {
		if err := r.rereadKey(ctx, e, e.Before, false); err != nil {
			return err
		}
	}
	if after == nil {
		return nil
	}
	return r.rereadKey(ctx, e, after, true)
}

// rereadKey is given a row that the event wrote, or else one that it removed.
func (r *rereader) rereadKey(ctx context.Context, e *event.Event, row event.Row, written bool) error {
	t, key := r.tables[e.Table.TableName], plan.AppendColumns(nil, row, e.Table.Key)
	name := rowName{e.Table.TableName, string(key)}
	if r.seen[name] {
		return nil
	}
	r.seen[name] = true
	if slices.ContainsFunc(key.Values(nil), func(v event.Value) bool { return !v.HasData() }) {
		return errNullKey
	}
	today, err := r.source.FetchRow(ctx, e.Table, row)
	if err != nil {
		return fmt.Errorf("table %s, %s: reading the row from the source: %w", e.Table, identify(e), err)
	}
	if today == nil && written && t.passesActionsOn() {
		return errUnloggedActions
	}
	// Where distinct keys can be equal on the target, a row that is there may stand for another.
	claims := t.plan.KeyMayMerge && written && (e.Op == event.OpInsert || e.Before != nil && plan.Differs(e.Before, row, e.Table.Key))
	// The source may have found the row under another spelling of its key.
	if gone := today == nil || !bytes.Equal(key, plan.AppendColumns(nil, today, e.Table.Key)); gone && !claims {
		old := only(row, e.Table.Key)
		if _, misfit := t.fromStream.Append(nil, old); misfit == nil { // or it cannot be on the target
			r.pending = append(r.pending, event.Event{Op: event.OpDelete, Table: e.Table, Before: old, Transaction: e.Transaction})
		}
	}
	if today != nil {
		op := event.OpUpdate
		if claims {
			op = event.OpInsert
		}
		r.pending = append(r.pending, event.Event{Op: op, Table: e.Table, After: today, Transaction: e.Transaction})
	}
	if r.bytes += len(today); r.bytes < rereadBytes {
		return nil
	}
	return r.flush(ctx)
}

// flush writes the rows that have been read.
func (r *rereader) flush(ctx context.Context) error {
	changes, err := r.prepare(r.tables, r.pending)
	if err != nil {
		return err
	}
	if err = r.apply(ctx, changes); failed(err, target.Duplicate) && replaceable(changes) {
		err = r.replace(ctx, changes)
	}
	if err != nil {
		return err
	}
	r.pending, r.bytes = r.pending[:0], 0
	return r.confirmBatch(ctx, r.session, r.touched)
}

// rereadMoved follows a batch of a listener that parks transactions. An update that changes a key
// and leaves values unsent moves the target's own values, which may lack a parked change: and no
// replay would find them under their new key.
func (s *Synchronizer) rereadMoved(ctx context.Context, session target.Session, changes []plan.Change) error {
	var r *rereader
	for i := range changes {
		if c := &changes[i]; c.Moves() && !c.New.Complete() {
			if r == nil {
				r = s.newRereader(session)
			}
			if err := r.rereadKey(ctx, c.Event, event.Row(nil).AppendMerged(c.Event.Before, c.Event.After), false); err != nil {
				return err
			}
		}
	}
	if r == nil {
		return nil
	}
	return r.flush(ctx)
}
