package sqlsync_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

const config = `
node: {http: off}
groups:
  shop:
    source: sqlite:shop.db
    listeners:
      screen: {type: printer, tables: [orders]}
`

type printer struct{}

func newPrinter(context.Context, listener.Params) (listener.Listener, error) { return printer{}, nil }

func (printer) ProcessEvents(_ context.Context, batch event.Batch) error {
	for _, e := range batch.Events {
		var order struct {
			ID     int64
			Status string
		}
		if err := e.Current().Scan(&order); err != nil {
			return err
		}
		fmt.Printf("order %d is %s\n", order.ID, order.Status)
	}
	return nil
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	shop, err := sql.Open("sqlite", filepath.Join(dir, "shop.db")+"?_pragma=busy_timeout(10000)")
	check(err)
	defer shop.Close()
	_, err = shop.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT); INSERT INTO orders VALUES (7, 'new')")
	check(err)

	node, err := sqlsync.Open(ctx, sqlsync.Options{
		Config: config, Dir: dir,
		Listeners: map[string]listener.Factory{"printer": newPrinter},
		Log:       slog.New(slog.DiscardHandler),
	})
	check(err)
	check(node.Wait(ctx)) // for the copy

	_, err = shop.Exec("UPDATE orders SET status = 'paid'")
	check(err)
	check(node.Wait(ctx))
	check(node.Close())
	// Output:
	// order 7 is new
	// order 7 is paid
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
