package dbsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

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
	like, err := s.lend(db.live[name], made.Table, t.Definition)
	if like == nil {
		return err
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
func (s *Synchronizer) lend(l liveTable, designed, source *event.Table) (*event.Table, error) {
	plan, err := s.migration(l.record, schema.ByName(l.Definition, source))
	if err != nil {
		return nil, err
	}
	like, differs := *designed, false
	like.TableName, like.Columns = source.TableName, slices.Clone(designed.Columns)
	for i, c := range like.Columns {
		was, is, own := l.Definition.ColumnIndex(c.Name), source.ColumnIndex(c.Name), findColumn(l.there.Table, c.Name)
		if is < 0 || own < 0 || sameColumn(c, l.there.Columns[own]) {
			continue
		}
		if was >= 0 && !sameColumn(l.Definition.Columns[was], source.Columns[is]) || plan.Retypes(c.Name) {
			continue
		}
		like.Columns[i], differs = bareColumn(l.there.Columns[own], c.NotNull), true
		like.Columns[i].Name = c.Name
	}
	if !differs {
		return nil, nil
	}
	like.Indexes = bare(&like).Indexes
	return &like, nil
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
