// Command cache embeds a sqlsync node in an application, so that its cache forgets a row when
// anyone changes it. It needs no server: go run ./examples/cache
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/listener"
)

const config = `
node: {http: off}
groups:
  shop:
    source: sqlite:shop.db
    listeners:
      prices:
        type: prices
        tables: [products]
        snapshot: never # an empty cache has nothing to forget
`

func main() {
	dir, err := os.MkdirTemp("", "sqlsync-cache-")
	if err == nil {
		err = errors.Join(run(context.Background(), os.Stdout, dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dir string) (err error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "shop.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE products (id INTEGER PRIMARY KEY, cents INTEGER); INSERT INTO products VALUES (1, 250), (2, 990)"); err != nil {
		return err
	}

	cache := &prices{db: db, cents: map[int64]int64{}}
	node, err := sqlsync.Open(ctx, sqlsync.Options{
		Config: config, Dir: dir, Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Listeners: map[string]listener.Factory{
			"prices": func(context.Context, listener.Params) (listener.Listener, error) { return cache, nil },
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()

	// Changes are captured from the end of the first Wait at the latest, so nothing is cached before.
	if err := errors.Join(node.Wait(ctx), show(ctx, out, cache), show(ctx, out, cache)); err != nil {
		return err
	}
	const change = "UPDATE products SET cents = 275 WHERE id = 1"
	if _, err := db.ExecContext(ctx, change); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, change)
	return errors.Join(err, node.Wait(ctx), show(ctx, out, cache))
}

func show(ctx context.Context, out io.Writer, cache *prices) error {
	for _, product := range []int64{1, 2} {
		cents, cached, err := cache.get(ctx, product)
		if err == nil {
			_, err = fmt.Fprintf(out, "product %d costs %d (cached: %t)\n", product, cents, cached)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
