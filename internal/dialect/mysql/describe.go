package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Describe returns the whole definitions of those tables that exist, under the names and in the
// order asked for, in one round trip, and one for each list of labels or default that holds a
// question mark. Views are not tables. Triggers may be seen only with the TRIGGER privilege.
//
// A FULLTEXT, SPATIAL or VECTOR index has that word at the start of its Native, although CREATE
// INDEX wants it before the word INDEX.
func Describe(ctx context.Context, conn *Conn, names []event.TableName) ([]*event.Table, error) {
	if len(names) == 0 {
		return nil, nil
	}
	c := newCatalog(conn, names)
	err := c.read(ctx, (*definition).parse, c.tablesQuery(), c.columnsQuery(), c.triggersQuery())
	if err == nil {
		err = c.readLostCharacters(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("read the definitions of tables: %w", err)
	}
	var tables []*event.Table
	for _, name := range names {
		if found := c.tables[c.conn.FullName(name)]; found != nil {
			table := found.Table
			table.TableName, table.Extras = name, slices.Concat(table.Extras, found.triggers)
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

const isTable = "TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"

func (c *catalog) tablesQuery() Query {
	var engine string
	var rows int64
	return c.query(`SELECT %s, COALESCE(ENGINE, ''), COALESCE(TABLE_ROWS, 0) FROM information_schema.TABLES WHERE %s AND `+isTable,
		"TABLE_SCHEMA", "TABLE_NAME", []any{&engine, &rows}, func(name event.TableName) {
			c.tables[name] = &definition{
				Table:    event.Table{TableName: name, Engine: c.conn.Engine, Options: "ENGINE=" + engine, EstimatedRows: rows},
				database: c.conn.FullName(event.TableName{}).Schema,
			}
		})
}

// columnsQuery leaves the rest to SHOW CREATE TABLE, since information_schema garbles expressions
// in MySQL, and hides constraints from a user who may only read in MariaDB.
func (c *catalog) columnsQuery() Query {
	var column event.Column
	var native, charset string
	var inKey bool
	return c.query(`SELECT %s, COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE = 'NO', COALESCE(CHARACTER_SET_NAME, ''),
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

// TriggerExtra starts the entry in a table's Extras for each of its triggers.
const TriggerExtra = "trigger "

func (c *catalog) triggersQuery() Query {
	var trigger string
	return c.query(`SELECT %s, TRIGGER_NAME FROM information_schema.TRIGGERS WHERE %s ORDER BY TRIGGER_NAME`,
		"EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE", []any{&trigger}, func(name event.TableName) {
			if d := c.tables[name]; d != nil {
				d.triggers = append(d.triggers, TriggerExtra+trigger)
			}
		})
}
