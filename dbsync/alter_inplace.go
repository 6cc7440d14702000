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
