package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Describe returns the whole definitions of those tables that exist, under the names and in the
// order asked for, in four round trips, and one for each list of labels or default that holds a
// question mark. Views are not tables. Triggers may be seen only with the TRIGGER privilege.
//
// A FULLTEXT, SPATIAL or VECTOR index has that word at the start of its Native, although CREATE
// INDEX wants it before the word INDEX.
func Describe(ctx context.Context, conn *Conn, names []event.TableName) ([]*event.Table, error) {
	if len(names) == 0 {
		return nil, nil
	}
	c := catalog{conn: conn, names: names, tables: map[event.TableName]*definition{}}
	for _, read := range []func(context.Context) error{c.readTables, c.readColumns, c.readStatements, c.readTriggers, c.readLostCharacters} {
		if err := read(ctx); err != nil {
			return nil, fmt.Errorf("read the definitions of tables: %w", err)
		}
	}
	var tables []*event.Table
	for _, name := range names {
		if found := c.tables[c.conn.FullName(name)]; found != nil {
			table := found.Table
			table.TableName = name
			tables = append(tables, &table)
		}
	}
	return tables, nil
}

// Parents returns, by FullName, the tables that a foreign key refers to.
func Parents(ctx context.Context, conn *Conn) (map[event.TableName]bool, error) {
	parents := map[event.TableName]bool{}
	err := dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var name event.TableName
		err := rows.Scan(&name.Schema, &name.Name)
		parents[conn.FullName(name)] = true
		return err
	}, `SELECT REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE
		WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys') AND REFERENCED_TABLE_NAME IS NOT NULL`)
	return parents, err
}

type catalog struct {
	conn   *Conn
	names  []event.TableName
	tables map[event.TableName]*definition // by full name
}

// FullName is the same for all spellings of one table's name.
func (c *Conn) FullName(name event.TableName) event.TableName {
	name.Schema = cmp.Or(name.Schema, c.Database)
	if c.foldsNames {
		return event.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
	}
	return name
}

// each scans into targets the fields of every row of an information_schema view that is about a
// wanted table, and then calls visit.
func (c *catalog) each(ctx context.Context, query, schemaField, tableField string, targets []any, visit func(event.TableName)) error {
	schemas, tables := map[string]bool{}, map[string]bool{}
	for _, name := range c.names {
		name = c.conn.FullName(name)
		schemas[Quoter.Literal(name.Schema)], tables[Quoter.Literal(name.Name)] = true, true
	}
	in := func(field string, set map[string]bool) string {
		return field + " IN (" + strings.Join(slices.Sorted(maps.Keys(set)), ", ") + ")"
	}
	var name event.TableName
	targets = append([]any{&name.Schema, &name.Name}, targets...)
	return dialect.EachRow(ctx, c.conn, func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		if err == nil {
			visit(c.conn.FullName(name))
		}
		return err
	}, fmt.Sprintf(query, schemaField+", "+tableField, in(schemaField, schemas)+" AND "+in(tableField, tables)))
}

const isTable = "TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"

func (c *catalog) readTables(ctx context.Context) error {
	wanted := map[event.TableName]bool{}
	for _, name := range c.names {
		wanted[c.conn.FullName(name)] = true
	}
	var engine string
	var rows int64
	return c.each(ctx, `SELECT %s, COALESCE(ENGINE, ''), COALESCE(TABLE_ROWS, 0) FROM information_schema.TABLES
		WHERE %s AND `+isTable,
		"TABLE_SCHEMA", "TABLE_NAME", []any{&engine, &rows}, func(name event.TableName) {
			if wanted[name] {
				c.tables[name] = &definition{
					Table:    event.Table{TableName: name, Engine: c.conn.Engine, Options: "ENGINE=" + engine, EstimatedRows: rows},
					database: c.conn.FullName(event.TableName{}).Schema,
				}
			}
		})
}

func (c *catalog) readColumns(ctx context.Context) error {
	var column event.Column
	var native, charset string
	var inKey bool
	return c.each(ctx, `SELECT %s, COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE = 'NO', COALESCE(CHARACTER_SET_NAME, ''),
		COALESCE(COLLATION_NAME, ''), COLUMN_KEY = 'PRI' FROM information_schema.COLUMNS WHERE %s ORDER BY ORDINAL_POSITION`,
		"TABLE_SCHEMA", "TABLE_NAME", []any{&column.Name, &native, &column.NotNull, &charset, &column.Collation, &inKey},
		func(name event.TableName) {
			d := c.tables[name]
			if d == nil {
				return
			}
			column.Type = ParseType(native)
			column.Type.Charset = charset
			column.Loose = column.Type.Kind == event.KindText && !isExact(column.Collation)
			d.Columns = append(d.Columns, column)
			if inKey {
				d.serverKey = append(d.serverKey, column.Name)
			}
		})
}

// readStatements takes the rest from SHOW CREATE TABLE, since information_schema garbles
// expressions in MySQL, and hides constraints from a user who may only read in MariaDB.
func (c *catalog) readStatements(ctx context.Context) error {
	return c.eachStatement(ctx, (*definition).parse)
}

// eachStatement visits the CREATE TABLE of each table that was found.
func (c *catalog) eachStatement(ctx context.Context, visit func(d *definition, statement string) error) error {
	if len(c.tables) == 0 {
		return nil
	}
	definitions := slices.Collect(maps.Values(c.tables))
	var query strings.Builder
	for _, d := range definitions {
		query.WriteString("SHOW CREATE TABLE " + Quoter.Table(d.TableName) + ";")
	}
	rows, err := c.conn.QueryContext(ctx, query.String())
	if err != nil {
		return err
	}
	defer rows.Close()
	for i, d := range definitions {
		if i > 0 && !rows.NextResultSet() || !rows.Next() {
			return cmp.Or(rows.Err(), sql.ErrNoRows)
		}
		var name, statement string
		if err := rows.Scan(&name, &statement); err != nil {
			return err
		}
		if err := visit(d, statement); err != nil {
			return fmt.Errorf("%s: %w", d.TableName, err)
		}
	}
	return rows.Err()
}

// TriggerExtra starts the entry in a table's Extras for each of its triggers.
const TriggerExtra = "trigger "

func (c *catalog) readTriggers(ctx context.Context) error {
	var trigger string
	return c.each(ctx, `SELECT %s, TRIGGER_NAME FROM information_schema.TRIGGERS WHERE %s ORDER BY TRIGGER_NAME`,
		"EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", []any{&trigger}, func(name event.TableName) {
			if d := c.tables[name]; d != nil {
				d.Extras = append(d.Extras, TriggerExtra+trigger)
			}
		})
}
