package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Definition is a table with the details that only SQLite has.
type Definition struct {
	*event.Table
	// Statement is the CREATE TABLE that the catalog keeps.
	Statement            string
	WithoutRowID, Strict bool
	// ResolvesConflicts is set if a constraint has an ON CONFLICT clause.
	ResolvesConflicts bool
	// Uniques holds the unique indexes, that of the primary key first. A rowid has none.
	Uniques []Unique
	// Triggers holds the triggers that are not sqlsync's.
	Triggers []Trigger
}

// Trigger is a trigger on a table.
type Trigger struct {
	Name, Statement string
	// Order rises with the time of creation. Newer triggers fire first.
	Order int64
	After bool
	// Stops is set if it can keep a change and yet stop the triggers that would follow it.
	Stops bool
}

var rowIDNames = []string{"_rowid_", "rowid", "oid"}

// IsRowIDName reports whether a name means the rowid in a table that has no such column.
func IsRowIDName(name string) bool {
	return slices.ContainsFunc(rowIDNames, func(other string) bool { return SameName(name, other) })
}

// Locator returns the quoted names of what finds one row: the rowid, or in a table without one,
// the primary key. It is empty if columns hide all names of the rowid.
func (d *Definition) Locator() []string {
	if d.WithoutRowID {
		var names []string
		for _, term := range d.Uniques[0].Terms {
			names = append(names, Quoter{}.Name(d.Columns[term.Column].Name))
		}
		return names
	}
	for _, name := range rowIDNames {
		if !slices.ContainsFunc(d.Columns, func(c event.Column) bool { return SameName(c.Name, name) }) {
			return []string{name}
		}
	}
	return nil
}

// Describe returns the whole definitions of those of the tables that exist, in the given order.
func Describe(ctx context.Context, q dialect.Querier, names []event.TableName) (tables []*event.Table, err error) {
	definitions, err := DefineAll(ctx, q, names)
	for _, d := range definitions {
		tables = append(tables, d.Table)
	}
	return tables, err
}

// Define reads a table's definition, or returns nil if there is no such table.
func Define(ctx context.Context, q dialect.Querier, name string) (*Definition, error) {
	definitions, err := DefineAll(ctx, q, []event.TableName{{Name: name}})
	return cmp.Or(definitions...), err
}

// DefineAll reads the definitions of those of the tables that exist, in the given order.
func DefineAll(ctx context.Context, q dialect.Querier, names []event.TableName) (definitions []*Definition, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	all, err := readCatalog(ctx, q, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		listed := all[Folded(name.Name)]
		if listed == nil || listed.statement == "" {
			continue
		}
		d := &Definition{Table: &event.Table{TableName: event.TableName{Name: listed.name}, Engine: event.SQLite}, Statement: listed.statement}
		if err := d.read(ctx, q, listed); err != nil {
			return nil, fmt.Errorf("read the definition of table %q: %w", name.Name, err)
		}
		definitions = append(definitions, d)
	}
	return definitions, nil
}

func (d *Definition) read(ctx context.Context, q dialect.Querier, listed *listing) error {
	if err := d.readColumns(ctx, q); err != nil {
		return err
	}
	references := d.readCreate(d.Statement)
	if err := d.readIndexes(ctx, q, listed.indexes); err != nil {
		return err
	}
	d.readAutoincrement(d.Statement)
	for _, trigger := range listed.triggers {
		d.Triggers, d.Extras = append(d.Triggers, trigger), append(d.Extras, "trigger "+trigger.Name)
	}
	if len(references) == 0 {
		return nil
	}
	return d.readForeignKeys(ctx, q, references)
}

func (d *Definition) readColumns(ctx context.Context, q dialect.Querier) error {
	const hiddenVirtual = 2
	keyPlaces := map[int]int{}
	err := dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var c event.Column
		var declared string
		var keyOrder, hidden int
		if err := rows.Scan(&c.Name, &declared, &c.NotNull, &c.Default, &keyOrder, &hidden); err != nil {
			return err
		}
		c.Type, c.Default, c.Virtual = TypeOf(declared), defaultExpression(c.Default), hidden == hiddenVirtual
		if keyOrder > 0 {
			keyPlaces[keyOrder-1] = len(d.Columns)
		}
		d.Columns = append(d.Columns, c)
		return nil
	}, `SELECT name, type, "notnull", coalesce(dflt_value, ''), pk, hidden FROM pragma_table_xinfo(?) ORDER BY cid`, d.Name)
	for order := range len(d.Columns) {
		if place, ok := keyPlaces[order]; ok {
			d.Key = append(d.Key, place)
		}
	}
	return err
}

// readForeignKeys relies on the pragma numbering the keys from the last declared to the first.
func (d *Definition) readForeignKeys(ctx context.Context, q dialect.Querier, references []reference) error {
	actions := map[string]event.Action{"CASCADE": event.Cascade, "SET NULL": event.SetNull, "SET DEFAULT": event.SetDefault}
	return dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var place int
		var parent, column, parentColumn, onUpdate, onDelete string
		if err := rows.Scan(&place, &parent, &column, &parentColumn, &onUpdate, &onDelete); err != nil {
			return err
		}
		if place == 0 {
			declared := references[len(d.ForeignKeys)]
			d.ForeignKeys = append(d.ForeignKeys, event.ForeignKey{
				Name: declared.name, Parent: event.TableName{Name: parent}, OnUpdate: actions[onUpdate], OnDelete: actions[onDelete],
				Deferrable: declared.deferrable, Deferred: declared.deferred,
			})
		}
		key := &d.ForeignKeys[len(d.ForeignKeys)-1]
		key.Columns, key.ParentColumns = append(key.Columns, column), append(key.ParentColumns, parentColumn)
		return nil
	}, `SELECT f.seq, coalesce(m.name, f."table"), f."from", coalesce(
			(SELECT name FROM pragma_table_info(m.name) WHERE name = f."to" COLLATE NOCASE OR f."to" IS NULL AND pk = f.seq + 1),
			f."to", ''), f.on_update, f.on_delete
		FROM pragma_foreign_key_list(?) f
		LEFT JOIN pragma_table_list(f."table") m ON m.schema = 'main' AND m.type IN ('table', 'shadow')
		ORDER BY f.id DESC, f.seq`, d.Name)
}

// ListTables returns the ordinary tables, and apart from them the virtual tables together with
// the shadow tables that hold their data. SQLite's own tables are left out.
func ListTables(ctx context.Context, q dialect.Querier) (ordinary, virtual []event.TableName, err error) {
	// The driver lacks FTS3 and FTS4, so SQLite cannot tell their shadow tables.
	err = dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var name event.TableName
		var isVirtual bool
		err := rows.Scan(&name.Name, &isVirtual)
		if isVirtual {
			virtual = append(virtual, name)
		} else {
			ordinary = append(ordinary, name)
		}
		return err
	}, `SELECT name, type <> 'table' OR name IN (
			SELECT v.name || s.column1 FROM sqlite_master v, (VALUES ('_content'), ('_segments'), ('_segdir'), ('_docsize'), ('_stat')) s
			WHERE v.sql LIKE 'CREATE VIRTUAL TABLE%USING%fts%' AND v.sql NOT LIKE '%fts5%'
				AND NOT (s.column1 = '_content' AND replace(v.sql, ' ', '') LIKE '%content=%'))
		FROM pragma_table_list WHERE schema = 'main' AND type <> 'view' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`)
	return ordinary, virtual, err
}
