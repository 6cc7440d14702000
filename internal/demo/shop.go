package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/sqlsync-io/sqlsync/connection"
)

// The ledger has no key, so a change that is applied twice would show as an extra row.
var shopTables = []string{"customers", "products", "orders", "order_items", "ledger"}

const shopSchema = `
PRAGMA journal_mode = WAL;
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, name TEXT NOT NULL, spent_cents INTEGER NOT NULL DEFAULT 0);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL, stock INTEGER NOT NULL, weight REAL, icon BLOB);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, status TEXT NOT NULL, note TEXT);
CREATE TABLE order_items (order_id INTEGER NOT NULL REFERENCES orders, product_id INTEGER NOT NULL REFERENCES products,
	quantity INTEGER NOT NULL, PRIMARY KEY (order_id, product_id));
CREATE TABLE ledger (order_id INTEGER NOT NULL, entry TEXT NOT NULL, cents INTEGER NOT NULL);

CREATE TEMP VIEW n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 1000) SELECT i FROM c;
INSERT INTO customers (id, email, name) SELECT i, 'customer' || i || '@example.com', 'Customer № ' || i FROM n;
INSERT INTO products SELECT i, 'Product ' || i, 99 + i * 25, 100000, i / 7.0, randomblob(32) FROM n WHERE i <= 200;
INSERT INTO orders SELECT i, 1 + i % 1000, 'shipped', NULL FROM n;
INSERT INTO order_items SELECT i, 1 + i % 200, 1 + i % 3 FROM n;`

const (
	newest = `(SELECT max(id) FROM orders)`
	total  = `(SELECT sum(quantity * price_cents) FROM order_items JOIN products ON id = product_id WHERE order_id = ` + newest + `)`

	placeOrder = `
INSERT INTO orders (customer_id, status, note) VALUES (1 + abs(random() % 1000), 'new', iif(random() % 4 = 0, 'It''s a gift 🎁', NULL));
INSERT INTO order_items SELECT ` + newest + `, id, 1 + abs(random() % 3) FROM products ORDER BY random() LIMIT 3;
UPDATE products SET stock = stock - quantity FROM order_items WHERE product_id = id AND order_id = ` + newest
	payOrder = `
UPDATE orders SET status = 'paid' WHERE id = ` + newest + `;
UPDATE customers SET spent_cents = spent_cents + ` + total + ` WHERE id = (SELECT customer_id FROM orders WHERE id = ` + newest + `);
INSERT INTO ledger VALUES (` + newest + `, 'payment', ` + total + `)`
	cancelOrder = `
INSERT INTO ledger VALUES (` + newest + `, 'cancellation', 0);
UPDATE products SET stock = stock + quantity FROM order_items WHERE product_id = id AND order_id = ` + newest + `;
DELETE FROM order_items WHERE order_id = ` + newest + `;
DELETE FROM orders WHERE id = ` + newest
)

// routine is the transactions that the shop repeats.
var routine = []string{placeOrder, payOrder, placeOrder, payOrder, placeOrder, cancelOrder}

const (
	// tradePause, or as long as the last transaction took, lets other processes take SQLite's one write lock.
	tradePause = time.Millisecond
	stageTime  = 700 * time.Millisecond
)

// shop is the application: it knows nothing of sqlsync.
type shop struct {
	db           *sql.DB
	transactions atomic.Int64
}

func openDatabase(path string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(NORMAL)"}
	return sql.Open("sqlite", dsn.String())
}

func openShop(path string) (*shop, error) {
	db, err := openDatabase(path)
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(shopSchema); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make the demo's shop: %w", err), db.Close())
	}
	return &shop{db: db}, nil
}

// trade commits the next transaction of the routine.
func (s *shop) trade(ctx context.Context) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(routine[s.transactions.Load()%int64(len(routine))]); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.transactions.Add(1)
	return nil
}

// tradeDuring trades for as long as story runs.
func (s *shop) tradeDuring(ctx context.Context, story func(context.Context) error) error {
	both, ctx := errgroup.WithContext(ctx)
	open, closeShop := context.WithCancel(ctx)
	both.Go(func() error {
		defer closeShop()
		return story(ctx)
	})
	both.Go(func() error {
		for pause := tradePause; connection.Sleep(open, pause) == nil; {
			began := time.Now()
			if err := s.trade(ctx); err != nil {
				return fmt.Errorf("the demo's shop failed: %w", err)
			}
			pause = max(tradePause, time.Since(began))
		}
		return nil
	})
	return both.Wait()
}

// await lets one part of the story pass: it lasts stageTime, and a whole routine on a slow machine.
func (s *shop) await(ctx context.Context) error {
	goal := s.transactions.Load() + int64(len(routine))
	err := connection.Sleep(ctx, stageTime)
	for err == nil && s.transactions.Load() < goal {
		err = connection.Sleep(ctx, tradePause)
	}
	return err
}
