package dbsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// stageSuffix ends the listener's name in the checkpoint of its stage.
const stageSuffix = " (stage)"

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

// stagingDatabase is the target as a stage sees it.
type stagingDatabase struct {
	target.Database
	owner string
	// live holds the tables that readers see while their next copies are staged.
	live map[event.TableName]liveTable
}

type liveTable struct {
	record
	there *target.Description
}

func (d stagingDatabase) Place(source event.TableName) event.TableName {
	if _, staged := d.live[source]; staged {
		return d.own("stage", source)
	}
	return d.Database.Place(source)
}

// own names a table that serves a new copy of another. It lies in the same schema.
func (d stagingDatabase) own(purpose string, source event.TableName) event.TableName {
	place := d.Database.Place(source)
	place.Name = event.OwnPrefix + purpose + "_" + digest(d.owner + "\x00" + source.Schema + "\x00" + source.Name)[:16]
	return place
}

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
	side.sessions.file, side.sessions.ofStage = s.sessions.file, true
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
		if t, made := st.tables[name], found[stagePlace]; t != nil && made != nil && live.lend(made.Table, t.Definition) != nil {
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

// bare returns the definition of a staging table: the columns and the key.
func bare(whole *event.Table) *event.Table {
	t := &event.Table{TableName: whole.TableName, Engine: whole.Engine, Key: whole.Key, Requires: whole.Requires, Options: whole.Options}
	for i, c := range whole.Columns {
		t.Columns = append(t.Columns, bareColumn(c, slices.Contains(whole.Key, i)))
	}
	key := whole.ColumnNames(whole.Key)
	for _, index := range whole.Indexes {
		if len(key) > 0 && index.Unique && slices.Equal(index.Columns, key) || index.Primary && index.Columns == nil {
			t.Indexes = append(t.Indexes, index)
		}
	}
	return t
}

func bareColumn(c event.Column, inKey bool) event.Column {
	return event.Column{
		Name: c.Name, Type: c.Type, NotNull: c.NotNull && inKey, Generated: c.Generated, Virtual: c.Virtual, Unsent: c.Unsent,
		Collation: c.Collation, Loose: c.Loose,
	}
}

// clearStages drops the staging tables of the copies that do not go on.
func (s *Synchronizer) clearStages(ctx context.Context, c listener.Copy) error {
	db, _ := s.db.(stagingDatabase)
	for _, definition := range c.Tables {
		name := definition.TableName
		if _, staged := db.live[name]; staged && c.Progress[name].Rows == 0 {
			if err := s.drop(ctx, db.Place(name)); err != nil {
				return err
			}
			delete(s.tables, name)
		}
	}
	return nil
}

// createForCopy makes a missing table, or its staging table.
func (s *Synchronizer) createForCopy(ctx context.Context, designer schema.Designer, t *table) error {
	db, isStage := s.db.(stagingDatabase)
	if !t.Staged {
		if isStage {
			designer.Place = db.Database.Place // its foreign keys are to the tables that stay
		}
		return s.create(ctx, designer, t)
	}
	name, draft := t.Definition.TableName, &table{record: t.record}
	draft.Definition = bare(t.Definition)
	if err := s.create(ctx, designer, draft); err != nil {
		return err
	}
	made, err := s.describeOne(ctx, name)
	if err != nil {
		return err
	}
	like := db.live[name].lend(made.Table, t.Definition)
	if like == nil {
		return nil
	}
	designer.Overrides = schema.Overrides{}
	blueprint, err := designer.Design(like)
	if err == nil {
		err = s.drop(ctx, db.Place(name))
	}
	if err == nil {
		err = s.createFrom(ctx, blueprint, draft)
	}
	if err != nil {
		return fmt.Errorf("creating a staging table for %s on the target: %w", name, err)
	}
	return nil
}

// lend returns a staging table's definition with the live table's types wherever those will stay, so
// that values are checked against them as they are loaded. It returns nil if none differs.
func (l liveTable) lend(designed, source *event.Table) *event.Table {
	like, differs := *designed, false
	like.TableName, like.Columns = source.TableName, slices.Clone(designed.Columns)
	for i, c := range like.Columns {
		was, is, own := l.Definition.ColumnIndex(c.Name), source.ColumnIndex(c.Name), findColumn(l.there.Table, c.Name)
		if is < 0 || own < 0 || was >= 0 && !sameColumn(l.Definition.Columns[was], source.Columns[is]) || sameColumn(c, l.there.Columns[own]) {
			continue
		}
		like.Columns[i], differs = bareColumn(l.there.Columns[own], c.NotNull), true
		like.Columns[i].Name = c.Name
	}
	if !differs {
		return nil
	}
	like.Indexes = bare(&like).Indexes
	return &like
}

func sameColumn(a, b event.Column) bool {
	return a.Type.Native == b.Type.Native && a.Type.Kind == b.Type.Kind && a.Type.Charset == b.Type.Charset &&
		a.Collation == b.Collation && (a.Generated == "") == (b.Generated == "")
}

// findColumn returns the place of the column that a name means in a target's table, or -1.
func findColumn(t *event.Table, name string) int {
	if place := t.ColumnIndex(name); place >= 0 || t.Engine == event.Postgres {
		return place
	}
	return placesIn(t, []string{name})[0]
}
