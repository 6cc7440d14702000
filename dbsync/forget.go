package dbsync

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Forget implements listener.Forgetter. The rows stay until the next copy begins.
func (s *Synchronizer) Forget(ctx context.Context, names []event.TableName) error {
	return s.sessions.explain(ctx, s.fencedTransact(ctx, func(session target.Session) error {
		for _, name := range names {
			if t := s.tables[name]; t != nil {
				if err := s.void(ctx, session, t); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

func (s *Synchronizer) void(ctx context.Context, session target.Session, t *table) error {
	t.Phase, t.Voided = loading, true
	return s.ledger.save(ctx, session, t.record)
}

// clearWay prepares the tables that sqlsync made for being copied again. It drops those whose new
// definition no longer fits, and takes them out of found.
func (s *Synchronizer) clearWay(ctx context.Context, c listener.Copy, found map[event.TableName]*target.Description) error {
	if c.NoRows {
		return nil
	}
	var obsolete, emptied []event.TableName
	for _, definition := range c.Tables {
		name := definition.TableName
		t := s.tables[name]
		switch {
		case t == nil || found[name] == nil || t.Keep:
		case t.Created && t.Voided && !sameLayout(t.Definition, definition) && !hasOwnColumns(found[name], t.Definition):
			obsolete = append(obsolete, name)
		case s.sessions.main.Server().ChecksStayOn:
			emptied = append(emptied, name)
		}
	}
	if err := s.dropReferences(ctx, slices.Concat(obsolete, emptied), found); err != nil {
		return err
	}
	for _, name := range obsolete {
		place := s.db.Place(name)
		if err := s.alter(ctx, "DROP TABLE "+s.db.Table(place)); err != nil {
			return fmt.Errorf("table %s has other columns or keys now, and cannot be made anew on the target: %w; drop %s there yourself", name, err, place)
		}
		s.log.Warn("dropped the target's table to make it anew, since its columns or keys have changed; repeat any grants and indexes that you gave it", "table", place.String())
		delete(found, name)
	}
	return nil
}

// sameLayout compares as JSON, in which one of the definitions has been stored.
func sameLayout(a, b *event.Table) bool {
	layout := func(t *event.Table) []byte {
		text, _ := json.Marshal(event.Table{Columns: t.Columns, Key: t.Key, ForeignKeys: t.ForeignKeys}) // it holds only plain values
		return text
	}
	return bytes.Equal(layout(a), layout(b))
}

func hasOwnColumns(there *target.Description, copied *event.Table) bool {
	return slices.ContainsFunc(there.Columns, func(c event.Column) bool { return copied.ColumnIndex(c.Name) < 0 })
}

// dropReferences removes the foreign keys to the parents that sqlsync made, and that PostgreSQL
// would hold against dropping or emptying them. Settle adds them again.
func (s *Synchronizer) dropReferences(ctx context.Context, parents []event.TableName, found map[event.TableName]*target.Description) error {
	if len(parents) == 0 || s.sessions.main.Server().Engine != event.Postgres {
		return nil
	}
	names, places := s.tableNames(), s.places(parents)
	designer := s.designer(names)
	for _, name := range names {
		child := s.tables[name]
		if !child.Created || found[name] == nil {
			continue
		}
		blueprint, err := designer.Design(child.Definition)
		if err != nil {
			return err
		}
		for _, key := range found[name].ForeignKeys {
			if !slices.Contains(places, key.Parent) || !slices.ContainsFunc(blueprint.ForeignKeys, func(p schema.Part) bool { return p.Name == key.Name }) {
				continue
			}
			if err := s.alter(ctx, "ALTER TABLE "+s.db.Table(s.db.Place(name))+" DROP CONSTRAINT "+s.db.Name(key.Name)); err != nil {
				return fmt.Errorf("table %s: setting foreign key %q aside for a copy: %w", name, key.Name, err)
			}
		}
	}
	return nil
}
