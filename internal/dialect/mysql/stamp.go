package mysql

import (
	"context"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// StampSize is more than the SQL that Stamps sends for each name, and than what it sends besides.
const StampSize = 1 << 10

// Stamps returns one for each name. The time of creation, in seconds, is all that a user without
// the PROCESS privilege can learn of a table's identity. The queries ahead share its round trip.
func Stamps(ctx context.Context, conn *Conn, names []event.TableName, ahead ...Query) ([]dialect.Stamp, error) {
	c := newCatalog(conn, names)
	found := map[event.TableName]dialect.Stamp{}
	if len(names) > 0 {
		var created string
		ahead = append(ahead, c.query(`SELECT %s, COALESCE(CREATE_TIME, '') FROM information_schema.TABLES WHERE %s AND `+isTable,
			"TABLE_SCHEMA", "TABLE_NAME", []any{&created}, func(name event.TableName) {
				c.tables[name], found[name] = &definition{Table: event.Table{TableName: name}}, dialect.Stamp{Birth: created}
			}))
	}
	err := c.read(ctx, func(d *definition, statement string) error {
		shape, _, _ := strings.Cut(statement, "\n) ") // the options that follow hold the counter
		found[d.TableName] = dialect.Stamp{Shape: shape, Birth: found[d.TableName].Birth}
		return nil
	}, ahead...)
	stamps := make([]dialect.Stamp, len(names))
	for i, name := range names {
		stamps[i] = found[conn.FullName(name)]
	}
	return stamps, err
}
