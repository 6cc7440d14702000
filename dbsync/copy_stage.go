package dbsync

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// stageSuffix ends the listener's name in the checkpoint of its stage.
const stageSuffix = " (stage)"

func (s *Synchronizer) stageLedger() ledger {
	name := s.ledger.listener + stageSuffix
	return ledger{db: s.db, owner: digest(s.ledger.stream + "/" + name)[:16], stream: s.ledger.stream, listener: name}
}

func (s *Synchronizer) newStage(ctx context.Context, live map[event.TableName]liveTable) (*stage, error) {
	params := s.params
	params.Name += stageSuffix
	made, err := New(ctx, params)
	if err != nil {
		return nil, err
	}
	side := made.(*Synchronizer)
	// It alters only tables that nobody has read yet.
	side.noRows, side.settings.Schema, side.returned = false, followSchema, s.returned
	side.db = stagingDatabase{side.db, side.ledger.owner, live}
	side.sessions.turn, side.sessions.ofStage = s.sessions.turn, true
	return &stage{Synchronizer: side, kin: s.unloggedKeys(), parks: s.stream.claim.Parks}, nil
}

func (s *Synchronizer) unloggedKeys() map[event.TableName][]event.ForeignKey {
	keys := map[event.TableName][]event.ForeignKey{}
	for name, t := range s.tables {
		if unlogged := unloggedKeys(t.Definition); len(unlogged) > 0 {
			keys[name] = unlogged
		}
	}
	return keys
}

// Stage implements listener.Stager.
func (s *Synchronizer) Stage(ctx context.Context, names []event.TableName) (listener.Stage, error) {
	st, err := s.stage(ctx, names)
	if st == nil || err != nil {
		return nil, s.sessions.explain(ctx, err)
	}
	return st, nil
}

func (s *Synchronizer) stage(ctx context.Context, names []event.TableName) (*stage, error) {
	if err := s.ensureAlive(ctx); err != nil {
		return nil, err
	}
	if replicas, err := s.replicas(ctx, names); err != nil || len(replicas) > 0 {
		return nil, err // BeginCopy takes them as they are
	}
	for _, name := range names {
		if err := s.setAside(ctx, name); err != nil {
			return nil, err
		}
	}
	found, err := s.describe(ctx, s.tableNames())
	if err != nil {
		return nil, err
	}
	checked, live := s.sessions.main.Server().ChecksStayOn, map[event.TableName]liveTable{}
	for _, name := range names {
		t, there := s.tables[name], found[name]
		if t == nil || there == nil {
			continue
		}
		if checked && !t.Created && (there.Referenced || len(there.ForeignKeys) > 0) {
			return nil, nil // its old rows would not agree with the others' new ones
		}
		live[name] = liveTable{t.record, t.lasting(there)}
	}
	staged := slices.Collect(maps.Keys(live))
	if err := s.Forget(ctx, staged); err != nil {
		return nil, err
	}
	if checked {
		if err := s.dropReferences(ctx, staged, staged, found); err != nil {
			return nil, err
		}
	}
	s.watchReturns(ctx, staged)
	st, err := s.newStage(ctx, live)
	if err != nil {
		return nil, err
	}
	return st, s.sweep(ctx, st, func(r record) bool {
		_, isLive := live[r.Definition.TableName]
		return r.Staged == isLive
	})
}

// staged lists the tables of which a stage has records.
func (s *Synchronizer) staged(ctx context.Context) (names []event.TableName, _ error) {
	ledger := s.stageLedger()
	records, err := ledger.readRecords(ctx, s.sessions.main)
	for _, r := range records {
		names = append(names, r.Definition.TableName)
	}
	return names, err
}

// Unstage implements listener.Stager.
func (s *Synchronizer) Unstage(ctx context.Context, keep []event.TableName) error {
	st, err := s.newStage(ctx, nil)
	if err == nil {
		err = s.sweep(ctx, st, func(r record) bool { return slices.Contains(keep, r.Definition.TableName) })
	}
	return s.sessions.explain(ctx, err)
}

// sweep shuts out earlier stages, and removes what they made for the tables that are not to be kept.
func (s *Synchronizer) sweep(ctx context.Context, st *stage, keeps func(record) bool) error {
	defer st.Close()
	st.stream.claim = s.stream.claim
	st.stream.claim.Home = ""
	if _, err := st.reconnect(ctx); err != nil {
		return err
	}
	records, err := st.ledger.readRecords(ctx, s.sessions.main)
	if err != nil {
		return err
	}
	db, kept := st.db.(stagingDatabase), slices.ContainsFunc(records, keeps)
	for _, r := range slices.DeleteFunc(records, keeps) {
		name := r.Definition.TableName
		var made []event.TableName
		if r.Staged {
			made = []event.TableName{db.own("stage", name), db.own("kept", name)}
		} else if r.Created {
			made = []event.TableName{s.db.Place(name)}
		}
		for _, place := range made {
			if err := st.drop(ctx, place); err != nil {
				return err
			}
		}
		err := s.fencedTransact(ctx, func(session target.Session) error {
			if made == nil { // the rows in it are this listener's
				if err := s.void(ctx, session, &table{record: r}); err != nil {
					return err
				}
			}
			return st.ledger.forget(ctx, session, name)
		})
		if err != nil {
			return err
		}
	}
	if kept {
		return nil
	}
	return s.fencedTransact(ctx, func(session target.Session) error { return st.ledger.clearSpans(ctx, session) })
}

func (s *Synchronizer) drop(ctx context.Context, place event.TableName) error {
	if err := s.alter(ctx, "DROP TABLE IF EXISTS "+s.db.Table(place)); err != nil {
		return fmt.Errorf("dropping %s, which served a copy, on the target: %w", place, err)
	}
	return nil
}
