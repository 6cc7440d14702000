package dbsync

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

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

// clearWay prepares tables for being copied again in place. It alters those whose definitions have
// changed, or drops them and takes them out of found if sqlsync made them and they were never whole.
func (s *Synchronizer) clearWay(ctx context.Context, c listener.Copy, found map[event.TableName]*target.Description) error {
	if c.NoRows {
		return nil
	}
	var obsolete, emptied []event.TableName
	var reshaped []*event.Table
	for _, definition := range c.Tables {
		name := definition.TableName
		t := s.tables[name]
		if t == nil || found[name] == nil || c.Progress[name].Rows > 0 {
			continue
		}
		if t.Created && !t.Served && !sameLayout(t.Definition, definition) && !hasOwnColumns(found[name], t.Definition) {
			obsolete = append(obsolete, name)
			continue
		}
		if s.needsReshape(t.record, definition) {
			reshaped = append(reshaped, definition)
		}
		if !t.Keep && s.sessions.main.Server().ChecksStayOn {
			emptied = append(emptied, name)
		}
	}
	if err := s.dropReferences(ctx, slices.Concat(obsolete, emptied), nil, found); err != nil {
		return err
	}
	for _, name := range obsolete {
		place := s.db.Place(name)
		if err := s.alter(ctx, "DROP TABLE "+s.db.Table(place)); err != nil {
			return fmt.Errorf("table %s has other columns or keys now, and cannot be made anew on the target: %w; drop %s there yourself", name, err, place)
		}
		delete(found, name)
	}
	for _, definition := range reshaped {
		name := definition.TableName
		t, place := s.tables[name], s.db.Place(name)
		err := s.fencedTransact(ctx, func(session target.Session) error {
			voided := &table{record: t.record}
			err := s.void(ctx, session, voided)
			if err == nil && !t.Keep {
				err = classify(s.db, session.Truncate(ctx, []*target.Table{{Name: place, Description: found[name]}}))
			}
			if err != nil {
				return err
			}
			return s.reshape(ctx, session, place, t.record, definition, hides(c.Hidden[name], t.Definition))
		})
		if err != nil {
			return err
		}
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

// dropReferences removes the foreign keys that sqlsync made to the parents, and from the children.
// PostgreSQL would hold them against tables that are not as the others. Settle adds them again.
func (s *Synchronizer) dropReferences(ctx context.Context, parents, children []event.TableName, found map[event.TableName]*target.Description) error {
	if len(parents) == 0 || s.sessions.main.Server().Engine != event.Postgres {
		return nil
	}
	names, places := s.tableNames(), s.places(parents)
	for _, name := range names {
		child := s.tables[name]
		if !child.Created || found[name] == nil {
			continue
		}
		made, err := s.madeKeys(child)
		if err != nil {
			return err
		}
		for _, key := range found[name].ForeignKeys {
			if !slices.Contains(places, key.Parent) && !slices.Contains(children, name) || !made(key) {
				continue
			}
			if err := s.alter(ctx, "ALTER TABLE "+s.db.Table(s.db.Place(name))+" DROP CONSTRAINT "+s.db.Name(key.Name)); err != nil {
				return fmt.Errorf("table %s: setting foreign key %q aside for a copy: %w", name, key.Name, err)
			}
		}
	}
	return nil
}
