package dbsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// stage is a second Synchronizer on the same target, for copies beside the stream. It loads a table
// that the first one has into a staging table, and any other in its own place.
type stage struct {
	*Synchronizer
	// kin holds the first one's unlogged foreign keys.
	kin map[event.TableName][]event.ForeignKey
	// parks is set if the first one parks bad transactions, and refused if this one has met bad data.
	parks   bool
	refused atomic.Bool
}

// Resume implements listener.CheckpointOwner.
func (st *stage) Resume(ctx context.Context, claim listener.Claim) (listener.Checkpoint, error) {
	at, err := st.Synchronizer.Resume(ctx, claim)
	if err == nil && st.refused.Swap(false) {
		err = st.sessions.explain(ctx, st.followMending(ctx))
	}
	if err == nil {
		at.UnloggedKeys = maps.Clone(st.kin)
		maps.Copy(at.UnloggedKeys, st.unloggedKeys())
	}
	return at, err
}

// followMending gives up the staging tables whose types are no longer those of their live tables,
// which are what an operator mends.
func (st *stage) followMending(ctx context.Context) error {
	db := st.db.(stagingDatabase)
	var outdated []event.TableName
	for name, live := range db.live {
		place, stagePlace := db.Database.Place(name), db.Place(name)
		found, err := st.sessions.main.Describe(ctx, []event.TableName{place, stagePlace})
		if err != nil {
			return classify(db, err)
		}
		if found[place] != nil {
			live.there = live.lasting(found[place])
			db.live[name] = live
		}
		t, made := st.tables[name], found[stagePlace]
		if t == nil || made == nil {
			continue
		}
		if like, err := st.lend(live, made.Table, t.Definition); err != nil {
			return err
		} else if like != nil {
			outdated = append(outdated, name)
		}
	}
	if outdated == nil {
		return nil
	}
	return st.beginAgain(ctx, outdated, "the target's columns have changed")
}

func (st *stage) beginAgain(ctx context.Context, tables []event.TableName, cause string) error {
	st.log.Info("copies begin again", "tables", fmt.Sprint(tables), "cause", cause)
	return cmp.Or(st.Forget(ctx, tables), listener.ErrResume)
}

func (st *stage) noteRefusal(err error) error {
	if isBadData(err) {
		st.refused.Store(true)
	}
	return err
}

// ProcessChunk implements listener.Resumer.
func (st *stage) ProcessChunk(ctx context.Context, chunk listener.Chunk) error {
	return st.noteRefusal(st.Synchronizer.ProcessChunk(ctx, chunk))
}

// Settle leaves foreign keys and counters to the listener that adopts the tables.
func (*stage) Settle(context.Context) error { return nil }

// ProcessEvents writes even the changes that came from the target: a staging table has not had them.
func (st *stage) ProcessEvents(ctx context.Context, batch event.Batch) error {
	if batch.IsCopy() {
		return st.noteRefusal(st.Synchronizer.ProcessEvents(ctx, batch))
	}
	_, err := st.withoutReturning(ctx, batch.Events) // which notes them
	if err == nil {
		err = st.passAlterations(ctx, &batch)
	}
	if err == nil && (len(batch.Events) > 0 || !batch.Continues) {
		err = st.noteRefusal(st.writeBatch(ctx, batch))
	}
	// A stage cannot park a transaction, but a newer snapshot lies past it.
	if bad, known := errors.AsType[*badChange](err); known && st.parks && bad.table != nil {
		err = st.beginAgain(ctx, []event.TableName{bad.table.Source}, err.Error())
	}
	return st.sessions.explain(ctx, err)
}

// passAlterations takes out of a batch the schema changes that are not to be made in a stage. Their
// tables are copied again, unless they touch neither columns nor key.
func (st *stage) passAlterations(ctx context.Context, batch *event.Batch) error {
	var void []event.TableName
	var redefined []*table
	batch.Events = slices.DeleteFunc(batch.Events, func(e event.Event) bool {
		if e.Op != event.OpSchemaChange {
			return false
		}
		name, a := e.Table.TableName, e.Alteration()
		switch t := st.tables[name]; {
		case a.Dropped || a.Recopy || a.NewName(name) != name:
			void = append(void, name)
		case !t.Staged:
			return false
		case !a.KeepsColumns(name) || !a.Whole || st.stream.open != 0 || !sameLayout(bare(t.Definition), bare(a.Definition)):
			void = append(void, name)
		default:
			t.Definition, redefined = a.Definition, append(redefined, t)
		}
		return true
	})
	if void == nil && redefined == nil {
		return nil
	}
	if _, err := st.reconnect(ctx); err != nil { // which ends any open transaction
		return err
	}
	if void == nil {
		return st.enter(ctx, copied, redefined...)
	}
	return st.beginAgain(ctx, void, "they were altered as they were copied")
}
