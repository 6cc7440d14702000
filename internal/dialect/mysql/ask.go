package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
)

// Scan reads one row of a result.
type Scan func(*sql.Rows) error

// Into returns the Scan of a result that has one row.
func Into(targets ...any) Scan {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}

// Query is statements of which only the last returns rows. Without a Scan these are passed over.
type Query struct {
	SQL  string
	Scan Scan
	// Silent is set if none returns rows. A query that does must follow it.
	Silent bool
}

// Ask runs queries in one round trip, and returns how many are known to have succeeded. The server
// stops at the first that it refuses, but not when a Scan fails.
func (c *Conn) Ask(ctx context.Context, queries ...Query) (answered int, err error) {
	if len(queries) == 0 {
		return 0, nil
	}
	texts := make([]string, len(queries))
	for i, q := range queries {
		texts[i] = q.SQL
	}
	rows, err := c.QueryContext(ctx, strings.Join(texts, ";"))
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for i, q := range queries {
		if q.Silent {
			continue
		}
		if answered > 0 && !rows.NextResultSet() {
			return answered, cmp.Or(rows.Err(), sql.ErrNoRows)
		}
		for err == nil && rows.Next() {
			if q.Scan != nil {
				err = q.Scan(rows)
			}
		}
		if err = cmp.Or(err, rows.Err()); err != nil {
			return answered, err
		}
		answered = i + 1
	}
	return answered, nil
}
