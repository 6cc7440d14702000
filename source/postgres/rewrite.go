package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// witnessSample is the number of rows among which an old one is sought.
const witnessSample = 10_000

// weighRows proves that a table's rows kept their values through a change and learns what they have in
// new columns, or else upsets it. A rewrite that computes values gives every partition a new file, and
// every row a new transaction id. VACUUM FULL and CLUSTER keep the ids.
func (c *change) weighRows(ctx context.Context, conn *pg.Conn, horizon uint64) error {
	cause := c.suspicion()
	if c.Upset != "" || cause == "" || !slices.ContainsFunc(c.Now.Members, (*member).holdsRows) {
		return nil
	}
	var added []column
	if i := slices.IndexFunc(c.Now.Columns, func(now column) bool { return now.Number > c.Was.Width }); i >= 0 {
		added = c.Now.Columns[i:]
	}
	var (
		texts  []sql.NullString
		proved bool
		err    error
	)
	if i := slices.IndexFunc(c.Was.Members, func(m *member) bool { return m.holdsRows() && m.File == c.Now.member(m.OID).File }); i >= 0 {
		proved = true
		texts, err = missingValues(ctx, conn, c.Was.Members[i].OID, added)
	} else {
		texts, proved, err = oldRow(ctx, conn, c.Now, added, horizon)
	}
	if err != nil {
		return err
	}
	if !proved {
		c.Upset = cause
		return nil
	}
	c.Fills = map[int16]event.Value{}
	for i, text := range texts {
		if !text.Valid {
			continue
		}
		value := event.Value{Class: event.Plain, Data: []byte(text.String)}
		if c.Definition.Columns[c.Definition.ColumnIndex(added[i].Name)].Type.Kind == event.KindBytes {
			row, err := appendBytea(nil, value.Data)
			if err != nil {
				return err
			}
			value = row.At(0)
		}
		c.Fills[added[i].Number] = value
	}
	return nil
}

// suspicion names a change that could have computed values anew, or returns "". ALTER COLUMN … TYPE
// writes the column's row in the catalog even if the type stays, and makes any default anew.
func (c *change) suspicion() string {
	for _, now := range c.Now.Columns {
		if was := c.Was.column(now.Number); was == nil {
			return fmt.Sprintf("had column %q added, and was rewritten", now.Name)
		} else if now.Written != was.Written && (now.Default == 0 || now.Default != was.Default) {
			return fmt.Sprintf("had column %q altered, and was rewritten", now.Name)
		}
	}
	if len(c.Drops) > 0 {
		return "had a column dropped, and was rewritten"
	}
	return ""
}

// missingValues reads what the server shows in new columns for the rows of a file that lack them.
func missingValues(ctx context.Context, conn *pg.Conn, oid uint32, added []column) (texts []sql.NullString, err error) {
	if len(added) == 0 {
		return nil, nil
	}
	var names pq.StringArray
	for _, c := range added {
		names = append(names, c.Name)
	}
	err = conn.QueryRowContext(ctx, `SELECT array_agg(CASE WHEN atthasmissing THEN array_to_string(attmissingval, '') END ORDER BY place)
		FROM unnest($2::name[]) WITH ORDINALITY added(name, place) LEFT JOIN pg_attribute ON attrelid = $1 AND attname = name`,
		oid, names).Scan(pq.Array(&texts))
	return texts, err
}

// oldRow seeks a row from before the horizon, and reads its new columns. An id that lies ahead is
// that of a row which was frozen before the ids last wrapped around.
func oldRow(ctx context.Context, conn *pg.Conn, t *table, added []column, horizon uint64) (texts []sql.NullString, found bool, err error) {
	if root := t.Members[0]; !root.readable || root.rowSecurity {
		return nil, false, nil
	}
	from, shown := pg.Quoter.Table(t.TableName), make([]string, len(added))
	if t.Members[0].holdsRows() {
		from = "ONLY " + from
	}
	for i, c := range added {
		shown[i] = fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", pg.Quoter.Name(c.Name))
	}
	err = conn.QueryRowContext(ctx, fmt.Sprintf(`
		SELECT texts FROM (SELECT xmin::text::bigint, ARRAY[%s]::text[] FROM %s LIMIT %d) sample(id, texts)
		WHERE (id - $1::bigint) & 4294967295 > pg_snapshot_xmax(pg_current_snapshot())::text::bigint - $1::bigint LIMIT 1`,
		strings.Join(shown, ", "), from, witnessSample), int64(horizon)).Scan(pq.Array(&texts))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, false, nil
	}
	return texts, err == nil, err
}
