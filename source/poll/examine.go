package poll

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/inspect"
)

// Examine implements source.Examiner.
func (p *poller) Examine(ctx context.Context) (tables []*event.Table, _ error) {
	reached, found := inspect.Database{URL: p.URL, Password: p.Password}.Examine(ctx, inspect.Use{})
	if !reached {
		return nil, found
	}
	err := p.useAside(ctx, func(s session) (err error) {
		tables, err = p.describe(ctx, s)
		return err
	})
	for _, table := range tables {
		failure := p.useAside(ctx, func(s session) error {
			return newQuery(s, p.relations[table.TableName]).run(ctx, " LIMIT 0", func(event.Row) {})
		})
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot read table %s: %w; give the user SELECT on it", table, failure))
		}
	}
	return tables, errors.Join(found, err)
}
