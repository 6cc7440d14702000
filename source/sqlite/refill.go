package sqlite

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// Triggers miss the values of a new column until they are made anew, but they do tell which rows
// were written meanwhile. Those are read again, and follow the report of the column as updates.

// maxRefills bounds the time for which that holds the write lock. With more, the table is copied again.
const maxRefills = 50_000

// writtenRows is a query for the locators of the rows that unread changes have inserted or updated.
func (c *Connector) writtenRows(p *plan, r *refit) string {
	return fmt.Sprintf("SELECT %s FROM %s WHERE seq > %d AND tbl = %d AND op = %d AND v0 IS NOT NULL",
		valueColumns(r.layout.Locators)[2:], c.names.changes, p.read, r.layout.id, opOutcome)
}

// isAmong is the condition that the row t has one of a query's locators.
func (r *refit) isAmong(query string) string {
	return "(" + strings.Join(of("t", r.next.Locator()), ", ") + ") IN (" + query + ")"
}

// keepsLocators is false for a table whose rows VACUUM numbers anew.
func (r *refit) keepsLocators() bool { return len(r.next.Key) > 0 }

// weighWrites completes a table's report, now that no more can be written under its old triggers.
func (c *Connector) weighWrites(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) error {
	if r.ifWritten != "" {
		written, err := number(ctx, conn, "SELECT EXISTS (SELECT 1 FROM "+c.names.changes+" WHERE seq > ? AND tbl = ?)", p.read, r.layout.id)
		if err != nil {
			return err
		}
		if written != 0 {
			r.recopy(r.ifWritten)
		}
	}
	if r.report == nil || len(r.report.Added) == 0 {
		return nil
	}
	written, err := number(ctx, conn, fmt.Sprintf("SELECT count(*) FROM (SELECT DISTINCT * FROM (%s) LIMIT %d)", c.writtenRows(p, r), maxRefills+1))
	switch {
	case err != nil:
		return err
	case written > maxRefills:
		r.recopy(fmt.Sprintf("got a column, and had more than %d rows written before sqlsync's triggers knew of it", maxRefills))
	case written > 0 && !r.keepsLocators() && p.untraced > 0:
		r.recopy("got a column, and has no primary key by which to find the rows that were written since")
	default:
		r.report.Whole = written == 0 // new constraints may not hold until those rows have their values
		return c.readFill(ctx, conn, p, r)
	}
	return nil
}

// addedColumns returns expressions for the new columns of the row t, in the order of their names.
func (r *refit) addedColumns() (names, values []string) {
	names = slices.Sorted(maps.Keys(r.report.Added))
	for _, name := range names {
		values = append(values, "+t."+quote.Name(name))
	}
	return names, values
}

// readFill takes the new columns' values from a row that has not been written since. If all have, any will do.
func (c *Connector) readFill(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) error {
	names, values := r.addedColumns()
	rows := "SELECT " + strings.Join(values, ", ") + " FROM " + quote.Name(r.next.Name) + " AS t"
	return conn.Each(ctx, func(row event.Row) error {
		for i, value := range slices.Clone(row).Values(nil) {
			r.report.Added[names[i]] = value
		}
		return nil
	}, rows+" WHERE NOT "+r.isAmong(c.writtenRows(p, r))+" UNION ALL "+rows+" LIMIT 1")
}

// refill logs the written rows whose new columns differ from what was reported, and then the whole definition.
func (c *Connector) refill(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit, next *layout) error {
	head, err := c.head(ctx, conn)
	if err != nil {
		return err
	}
	names, added := r.addedColumns()
	fills := make([]event.Value, len(names))
	for i, name := range names {
		fills[i] = r.report.Added[name]
		added[i] = fmt.Sprintf("%s COLLATE BINARY IS ?%d AND typeof(%[1]s) = typeof(?%[2]d)", added[i], i+1)
	}
	locator := of("t", r.next.Locator())
	values := slices.Clone(locator)
	for _, column := range r.next.Columns {
		values = append(values, "t."+quote.Name(column.Name))
	}
	for part, kind := 0, opRefill; part*width < len(values); part, kind = part+1, opMore {
		some := values[part*width : min((part+1)*width, len(values))]
		err := conn.Each(ctx, nil, fmt.Sprintf(`INSERT INTO %s (seq, op, at, tbl%s)
			SELECT %d + %d * (row_number() OVER (ORDER BY %s) - 1), %d, %s, %d, %s FROM %s AS t WHERE %s AND NOT (%s)`,
			c.names.changes, valueColumns(len(some)), head+1+int64(part), next.rowsPerImage(), strings.Join(locator, ", "), kind, now, next.id,
			strings.Join(some, ", "), quote.Name(r.next.Name), r.isAmong(c.writtenRows(p, r)), sqlite.All(added)), fills...)
		if err != nil {
			return fmt.Errorf("read the new columns of table %q: %w", r.next.Name, err)
		}
	}
	_, err = c.noteAlteration(ctx, conn, next, event.Alteration{Cause: "has the values of its new columns", Definition: r.next.Table, Whole: true})
	return err
}
