package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// readLostCharacters mends labels and defaults. The catalog prints them in utf8mb3, with a question
// mark for each character beyond it, such as an emoji.
func (c *catalog) readLostCharacters(ctx context.Context) error {
	for _, d := range c.tables {
		for i := range d.Columns {
			column, table := &d.Columns[i], Quoter.Table(d.TableName)
			if err := c.readLabels(ctx, table, column); err != nil {
				return err
			}
			if err := c.readDefault(ctx, table, column); err != nil {
				return err
			}
		}
	}
	return nil
}

// readLabels has the server turn the numbers of doubtful labels into values of the column's type.
// In MySQL that takes a temporary table; where none may be made, the question marks stay.
func (c *catalog) readLabels(ctx context.Context, table string, column *event.Column) error {
	t := &column.Type
	var doubtful []string
	for i, label := range t.Labels {
		number := uint64(i + 1)
		if t.Kind == event.KindSet {
			number = 1 << i
		}
		if strings.Contains(label, "?") {
			doubtful = append(doubtful, fmt.Sprintf("SELECT %d AS place, CAST(%d AS UNSIGNED) AS number", i, number))
		}
	}
	if doubtful == nil {
		return nil
	}
	labels := slices.Clone(t.Labels)
	scan := func(rows *sql.Rows) error {
		var place int
		var label string
		err := rows.Scan(&place, &label)
		labels[place] = label
		return err
	}
	name, numbers := Quoter.Name(column.Name), strings.Join(doubtful, " UNION ALL ")
	var err error
	if c.conn.Engine == event.MariaDB {
		// A recursive query keeps the types of its first part, and converts the rest to them.
		err = dialect.EachRow(ctx, c.conn, scan, `WITH RECURSIVE sqlsync_labels (place, label) AS (
			SELECT -100000, t.`+name+` FROM (SELECT 1) AS one LEFT JOIN `+table+` AS t ON FALSE
			UNION ALL SELECT n.place, n.number FROM sqlsync_labels AS l, (`+numbers+`) AS n WHERE l.place < 0)
			SELECT place, label FROM sqlsync_labels WHERE place >= 0`)
	} else {
		_, err = c.conn.ExecContext(ctx, "CREATE TEMPORARY TABLE sqlsync_labels (place int PRIMARY KEY) SELECT 0 AS place, "+
			name+" AS label FROM "+table+" LIMIT 0")
		const errDatabaseDenied, errReadOnlyTransaction = 1044, 1792
		if number := ErrorNumber(err); number == errDatabaseDenied || number == errReadOnlyTransaction {
			return nil
		}
		if err == nil {
			err = dialect.EachRow(ctx, c.conn, scan, "INSERT INTO sqlsync_labels (place, label) "+numbers+"; SELECT place, label FROM sqlsync_labels")
			_, dropErr := c.conn.ExecContext(ctx, "DROP TEMPORARY TABLE sqlsync_labels")
			err = cmp.Or(err, dropErr)
		}
	}
	if err != nil || slices.Equal(labels, t.Labels) {
		return err
	}
	t.Labels = labels
	t.Native = Declaration(*t)
	return nil
}

// readDefault is for MariaDB alone, since MySQL prints such a default in hex.
func (c *catalog) readDefault(ctx context.Context, table string, column *event.Column) error {
	if c.conn.Engine != event.MariaDB || column.Type.Charset == "" || !strings.HasPrefix(column.Default, "'") || !strings.Contains(column.Default, "?") {
		return nil
	}
	var text sql.NullString
	name := Quoter.Name(column.Name)
	err := c.conn.QueryRowContext(ctx,
		"SELECT DEFAULT(t."+name+") FROM (SELECT 1) AS one LEFT JOIN (SELECT "+name+" FROM "+table+" LIMIT 0) AS t ON TRUE").Scan(&text)
	if text.Valid {
		column.Default = definitionLiteral(text.String)
	}
	return err
}
