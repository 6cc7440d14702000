package main

import (
	"context"
	"database/sql"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
)

// prices is a read-through cache, and the listener that keeps it fresh. Forgetting twice does no
// harm, so it need not look at PossibleDuplicate.
type prices struct {
	db *sql.DB

	mu    sync.Mutex
	cents map[int64]int64
}

// get holds the lock while it reads. Otherwise a change could be announced between the read and
// the store, and the old price would stay for good.
func (p *prices) get(ctx context.Context, product int64) (cents int64, cached bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cents, cached = p.cents[product]; cached {
		return cents, true, nil
	}
	if err = p.db.QueryRowContext(ctx, "SELECT cents FROM products WHERE id = ?", product).Scan(&cents); err == nil {
		p.cents[product] = cents
	}
	return cents, false, err
}

// ProcessEvents implements listener.Listener.
func (p *prices) ProcessEvents(_ context.Context, batch event.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range batch.Events {
		if e.Op == event.OpTruncate || e.Op == event.OpSchemaChange {
			clear(p.cents)
			continue
		}
		// An update may have changed the key, so both rows count.
		for _, row := range []event.Record{e.Old(), e.Current()} {
			if !row.Exists() {
				continue
			}
			var product struct{ ID int64 }
			if err := row.Scan(&product); err != nil {
				return err
			}
			delete(p.cents, product.ID)
		}
	}
	return nil
}
