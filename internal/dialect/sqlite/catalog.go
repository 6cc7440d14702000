package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// catalog is what sqlite_master says of tables, by their folded names. That has no index, so
// asking it once for each of many tables takes quadratic time.
type catalog map[string]*listing

type listing struct {
	name, statement string
	indexes         map[string]string
	triggers        []Trigger
}

// readCatalog covers at least the given tables, and holds until the schema changes.
func readCatalog(ctx context.Context, q dialect.Querier, names []event.TableName) (catalog, error) {
	var only sql.NullString
	if len(names) == 1 {
		only = sql.NullString{String: names[0].Name, Valid: true}
	}
	c := catalog{}
	err := dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var order int64
		var kind, name, table, statement string
		if err := rows.Scan(&order, &kind, &name, &table, &statement); err != nil {
			return err
		}
		l := c[Folded(table)]
		if l == nil {
			l = &listing{indexes: map[string]string{}}
			c[Folded(table)] = l
		}
		switch kind {
		case "table":
			l.name, l.statement = name, statement
		case "index":
			l.indexes[name] = statement
		default:
			trigger := readTrigger(name, statement)
			trigger.Order, trigger.Statement = order, statement
			l.triggers = append(l.triggers, trigger)
		}
		return nil
	}, `SELECT rowid, type, name, tbl_name, coalesce(sql, '') FROM sqlite_master
		WHERE (?1 IS NULL OR tbl_name = ?1 COLLATE NOCASE) AND (rootpage > 0 OR type = 'trigger' AND name NOT GLOB ?2) ORDER BY rowid`,
		only, event.OwnPrefix+"*")
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	return c, nil
}
