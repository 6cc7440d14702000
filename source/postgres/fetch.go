package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// FetchRow implements source.Database.
func (c *Connector) FetchRow(ctx context.Context, table *event.Table, row event.Row) (found event.Row, err error) {
	from, err := rowByKey(table, row)
	if err != nil {
		return nil, err
	}
	conn := c.fetcher.Take()
	if conn == nil {
		if conn, err = c.connectRaw(ctx, "fetch", false, func(version int) string {
			return pg.SetSession(append(pg.Settings(version), readerSettings...)...)
		}); err != nil {
			return nil, err
		}
	}
	if err := CopyRows(ctx, conn, table, from, func(rows []event.Row) error {
		found = slices.Clone(rows[0])
		return nil
	}); err != nil {
		hangUp(conn)
		return nil, err
	}
	c.fetcher.Keep(conn, hangUp)
	return found, nil
}

// rowByKey returns a FROM clause that looks in the table and its partitions, but not in its heirs.
func rowByKey(table *event.Table, row event.Row) (string, error) {
	name := pg.Quoter.Table(table.TableName)
	from := fmt.Sprintf("%s WHERE (tableoid = %s::pg_catalog.regclass OR pg_catalog.pg_partition_root(tableoid) IS NOT NULL)", name, pg.Quoter.Literal(name))
	if len(table.Key) == 0 {
		return "", fmt.Errorf("table %q has no key by which to fetch a row", table.TableName)
	}
	for _, place := range table.Key {
		c, v := table.Columns[place], row.At(place)
		if !v.HasData() {
			return "", fmt.Errorf("a row of table %q cannot be fetched without its key column %q", table.TableName, c.Name)
		}
		text := string(v.Data)
		if c.Type.Kind == event.KindBytes {
			text = `\x` + hex.EncodeToString(v.Data)
		}
		from += " AND " + pg.Quoter.Name(c.Name) + " = " + pg.Quoter.Literal(text)
		if c.Type.Kind == event.KindOther { // a composite's literal must be told its type
			from += "::" + c.Type.Base
		}
	}
	return from, nil
}
