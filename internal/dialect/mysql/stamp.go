package mysql

import (
	"context"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Stamps returns one for each name. The time of creation, in seconds, is all that a user without
// the PROCESS privilege can learn of a table's identity.
func Stamps(ctx context.Context, conn *Conn, names []event.TableName) ([]dialect.Stamp, error) {
	c := catalog{conn: conn, names: names, tables: map[event.TableName]*definition{}}
	found := map[event.TableName]dialect.Stamp{}
	for _, name := range names {
		found[conn.FullName(name)] = dialect.Stamp{}
	}
	var created string
	err := c.each(ctx, `SELECT %s, COALESCE(CREATE_TIME, '') FROM information_schema.TABLES WHERE %s AND `+isTable,
		"TABLE_SCHEMA", "TABLE_NAME", []any{&created}, func(name event.TableName) {
			if _, wanted := found[name]; wanted {
				c.tables[name], found[name] = &definition{Table: event.Table{TableName: name}}, dialect.Stamp{Birth: created}
			}
		})
	if err != nil {
		return nil, err
	}
	err = c.eachStatement(ctx, func(d *definition, statement string) error {
		shape, _, _ := strings.Cut(statement, "\n) ") // the options that follow hold the counter
		found[d.TableName] = dialect.Stamp{Shape: shape, Birth: found[d.TableName].Birth}
		return nil
	})
	stamps := make([]dialect.Stamp, len(names))
	for i, name := range names {
		stamps[i] = found[conn.FullName(name)]
	}
	return stamps, err
}
