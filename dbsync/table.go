package dbsync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// table binds a source table, as it was copied, to the target's table as it is now.
type table struct {
	record
	// outdated is set if the copy is whole, but is to be made again.
	outdated bool
	// replaces is set if the copy in progress deletes rows that another stream may have written.
	replaces bool
	// spared is set if truncating it would cost rows that never were the source's.
	spared bool
	// loaded is set once the copy in progress has written a chunk.
	loaded atomic.Bool
	// stamp was read before the description in plan.
	stamp dialect.Stamp
	plan  plan.Table
	// streamed is the definition that the stream must have, and checked the last that had it.
	streamed, checked *event.Table
	fromCopy          *convert.Converter
	fromStream        *convert.Converter
}

func (s *Synchronizer) places(sources []event.TableName) []event.TableName {
	places := make([]event.TableName, len(sources))
	for i, source := range sources {
		places[i] = s.db.Place(source)
	}
	return places
}

// describe returns the target's tables by the names of their sources.
func (s *Synchronizer) describe(ctx context.Context, sources []event.TableName) (map[event.TableName]*target.Description, error) {
	places := s.places(sources)
	found, err := s.sessions.main.Describe(ctx, places)
	if err != nil {
		return nil, classify(s.db, err)
	}
	bySource := map[event.TableName]*target.Description{}
	for i, source := range sources {
		if description := found[places[i]]; description != nil {
			bySource[source] = description
		}
	}
	return bySource, nil
}

func (s *Synchronizer) bind(t *table, description *target.Description) error {
	source := t.Definition
	mapping, err := convert.NewMapping(source, description.Table, s.settings.Types.Rules, &s.replacements)
	if err != nil {
		return err
	}
	t.streamed, t.spared = source.Streamed(), s.resends && (t.Keep || s.settings.Existing == keepExisting)
	if t.fromCopy, err = mapping.Converter(source); err != nil {
		return err
	}
	if t.fromStream, err = mapping.Converter(t.streamed); err != nil {
		return err
	}
	own := func(c event.Column) bool {
		return c.Generated == "" && !slices.ContainsFunc(mapping.Columns, func(m event.Column) bool { return m.Name == c.Name })
	}
	t.plan = plan.Table{
		Table:       &target.Table{Name: s.db.Place(source.TableName), Columns: mapping.Columns, Key: mapping.Key, Description: description},
		Source:      source.TableName,
		KeyLoose:    mapping.KeyLoose,
		KeyMayMerge: mapping.KeyMayMerge,
		Partial:     t.NoRows,
		KeepsRows:   slices.ContainsFunc(description.Columns, own),
	}
	t.plan.Unique = uniqueColumns(t.plan.Table)
	return nil
}

// uniqueColumns returns the columns of the unique indexes that the key does not settle. An index
// on an expression or on some rows may depend on any.
func uniqueColumns(t *target.Table) (columns []int) {
	written := &event.Table{Columns: t.Columns}
	key := written.ColumnNames(t.Key)
	for place, column := range t.Columns {
		constrains := func(index event.Index) bool {
			lacks := func(name string) bool { return !slices.Contains(index.Columns, name) }
			return index.Unique && slices.ContainsFunc(key, lacks) && (index.Columns == nil || !lacks(column.Name))
		}
		if !slices.Contains(t.Key, place) && slices.ContainsFunc(t.Description.Indexes, constrains) {
			columns = append(columns, place)
		}
	}
	return columns
}

func (s *Synchronizer) tableNames() []event.TableName {
	return slices.SortedFunc(maps.Keys(s.tables), event.TableName.Compare)
}

// check compares a definition from the stream with the one that was copied.
func (t *table) check(is *event.Table) error {
	if is == t.checked {
		return nil
	}
	if change := difference(t.streamed, is); change != "" {
		return t.schemaChanged(change)
	}
	t.checked = is
	return nil
}

func (t *table) schemaChanged(cause string) error { return schemaChange{t.Definition.TableName, cause} }

// schemaChange is a change to a source table that shows only in its rows.
type schemaChange struct {
	table event.TableName
	cause string
}

func (c schemaChange) Error() string {
	return fmt.Sprintf("source table %s %s: to have it copied again, run sqlsync listener resync", c.table, c.cause)
}

// difference says how the columns changed, or returns "".
func difference(was, is *event.Table) string {
	for _, c := range is.Columns {
		if was.ColumnIndex(c.Name) < 0 {
			return fmt.Sprintf("has a new or renamed column %q", c.Name)
		}
	}
	for place, c := range was.Columns {
		switch now := is.ColumnIndex(c.Name); {
		case now < 0:
			return fmt.Sprintf("lost its column %q", c.Name)
		case now != place && len(was.Columns) == len(is.Columns):
			return fmt.Sprintf("has its column %q in another place", c.Name)
		case !sameType(c.Type, is.Columns[now].Type):
			return fmt.Sprintf("has another type for column %q, which was %s", c.Name, c.Type.Native)
		}
	}
	return ""
}

// sameType allows for a log that does not tell a column's declaration.
func sameType(was, is event.Type) bool {
	return was.Kind == is.Kind && (is.Native == "" || was.Native == "" || was.Native == is.Native)
}
