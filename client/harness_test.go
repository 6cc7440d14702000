package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const shopConfig = `
node:
  http: %s
  http_token: a-token-of-the-node
groups:
  shop:
    source:
      type: publish
      params:
        tables:
          - {name: orders, key: [id], columns: [{name: id, type: int}, {name: status, type: text}]}
    retention: 1h
    subscribers: {tables: [orders]}
`

type order struct {
	ID     int    `json:"id"`
	Status string `json:"status"`
}

// shop is a node in this process, whose group takes orders and shows them to subscribers.
type shop struct {
	Addr, URL, Dir string
	node           *sqlsync.Node
	release        func() error
}

func startShop() *shop {
	addr, reservation, err := testdb.ReservePorts()
	check(err)
	s := &shop{Addr: addr.String(), URL: "http://:a-token-of-the-node@" + addr.String(), Dir: must(os.MkdirTemp("", "sqlsync-shop-")), release: reservation.Close}
	s.start()
	return s
}

func (s *shop) start() {
	s.node = must(sqlsync.Open(context.Background(), sqlsync.Options{Config: fmt.Sprintf(shopConfig, s.Addr), Dir: s.Dir, Log: slog.New(slog.DiscardHandler)}))
}

func (s *shop) stop() { check(s.node.Close()) }

func (s *shop) Close() {
	s.stop()
	check(s.release())
	check(os.RemoveAll(s.Dir))
}

// connect completes a configuration, and returns a client whose connection is alive.
func (s *shop) connect(config client.Config) *client.Client {
	config.URL, config.Group = s.URL, "shop"
	c := must(client.New(config))
	check(c.Connect(context.Background()))
	return c
}

// publish upserts orders through a client of its own, and waits until they are persisted.
func (s *shop) publish(ids ...int) {
	c := s.connect(client.Config{})
	for _, id := range ids {
		must(c.Upsert(context.Background(), "orders", order{ID: id, Status: "new"}))
	}
	check(c.Flush(context.Background()))
	check(c.Close())
}

// into is a handler that sends each order's id to a channel.
func into(ids chan<- int) func(context.Context, *client.Message) error {
	return func(_ context.Context, m *client.Message) error {
		var o order
		err := m.Scan(&o)
		ids <- o.ID
		return err
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
