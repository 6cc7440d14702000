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
)

// catalog is one look at some tables, which it knows by their full names.
type catalog struct {
	conn   *Conn
	wanted map[event.TableName]bool
	// tables holds those that exist.
	tables map[event.TableName]*definition
}

func newCatalog(conn *Conn, names []event.TableName) *catalog {
	c := &catalog{conn, map[event.TableName]bool{}, map[event.TableName]*definition{}}
	for _, name := range names {
		c.wanted[conn.FullName(name)] = true
	}
	return c
}

// FullName is the same for all spellings of one table's name.
func (c *Conn) FullName(name event.TableName) event.TableName {
	name.Schema = cmp.Or(name.Schema, c.Database)
	if c.foldsNames {
		return event.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
	}
	return name
}

// query scans into targets the fields of every row of an information_schema view that is about a
// wanted table, and then calls visit.
func (c *catalog) query(format, schemaField, tableField string, targets []any, visit func(event.TableName)) Query {
	schemas, tables := map[string]bool{}, map[string]bool{}
	for name := range c.wanted {
		schemas[Quoter.Literal(name.Schema)], tables[Quoter.Literal(name.Name)] = true, true
	}
	in := func(field string, set map[string]bool) string {
		return field + " IN (" + strings.Join(slices.Sorted(maps.Keys(set)), ", ") + ")"
	}
	var name event.TableName
	targets = append([]any{&name.Schema, &name.Name}, targets...)
	return Query{SQL: fmt.Sprintf(format, schemaField+", "+tableField, in(schemaField, schemas)+" AND "+in(tableField, tables)), Scan: func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		if full := c.conn.FullName(name); err == nil && c.wanted[full] {
			visit(full)
		}
		return err
	}}
}

// read runs queries that find which tables exist, and then visits the CREATE TABLE of each. It
// takes a second round trip only if one is missing.
func (c *catalog) read(ctx context.Context, visit func(d *definition, statement string) error, queries ...Query) error {
	names := slices.Collect(maps.Keys(c.wanted))
	answered, err := c.conn.Ask(ctx, append(queries, c.statementQueries(names, visit)...)...)
	missing := func(name event.TableName) bool { return c.tables[name] == nil }
	if failed := answered - len(queries); ErrorNumber(err) != 0 && 0 <= failed && failed < len(names) && missing(names[failed]) {
		_, err = c.conn.Ask(ctx, c.statementQueries(slices.DeleteFunc(names[failed:], missing), visit)...)
	}
	return err
}

func (c *catalog) statementQueries(names []event.TableName, visit func(d *definition, statement string) error) []Query {
	queries := make([]Query, len(names))
	for i, name := range names {
		queries[i] = Query{SQL: "SHOW CREATE TABLE " + Quoter.Table(name), Scan: func(rows *sql.Rows) error {
			d := c.tables[name]
			if d == nil { // a view or a sequence
				return nil
			}
			var statement string
			if err := rows.Scan(new(string), &statement); err != nil {
				return err
			}
			if err := visit(d, statement); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}}
	}
	return queries
}
