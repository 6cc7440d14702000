package sqlite

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

var _ source.Examiner = (*Connector)(nil)

// Examine implements source.Examiner.
func (c *Connector) Examine(ctx context.Context) (tables []*event.Table, err error) {
	err = c.connected(ctx, func(conn *sqlite.Conn) error {
		return reading(ctx, conn, func() error {
			_, refused := c.survey(ctx, conn, nil)
			existing, _, err := sqlite.ListTables(ctx, conn)
			if err == nil {
				selected, _ := source.Select(c.config.Tables, existing) // the survey reports an unknown one
				tables, err = sqlite.Describe(ctx, conn, selected)
			}
			return errors.Join(refused, err)
		})
	})
	return tables, err
}
