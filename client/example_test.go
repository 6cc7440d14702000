package client_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

func Example() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()

	c := must(client.New(client.Config{URL: shop.URL, Group: "shop"}))
	defer c.Close()
	check(c.Connect(ctx))

	paid := make(chan order)
	must(c.Subscribe(ctx, client.Subscribe{Tables: []string{"orders"}, Handler: func(_ context.Context, m *client.Message) error {
		var o order
		if err := m.Scan(&o); err != nil {
			return err
		}
		paid <- o
		return nil
	}}))

	must(c.Upsert(ctx, "orders", order{ID: 7, Status: "paid"}))
	check(c.Flush(ctx))
	fmt.Println(<-paid)
	// Output: {7 paid}
}

func ExampleExceptionListener() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()
	shop.publish(1)

	c := shop.connect(client.Config{Exceptions: client.ExceptionFunc(func(err error) {
		if failure, ok := errors.AsType[*client.HandlerError](err); ok {
			fmt.Println(failure.Message.Bookmark.Table, "-", failure.Err)
		}
	})})
	defer c.Close()
	s := must(c.Subscribe(ctx, client.Subscribe{From: client.Start, Handler: func(context.Context, *client.Message) error {
		return connection.Fatal(errors.New("the mail server is gone"))
	}}))
	<-s.Done()
	// Output: public.orders - the mail server is gone
}

func ExampleFailedWriteHandler() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()

	c := shop.connect(client.Config{FailedWrites: client.FailedWriteFunc(func(failure *client.WriteError) {
		fmt.Println(string(failure.Write.Row), errors.Is(failure, client.ErrIllTyped))
	})})
	defer c.Close()
	must(c.Upsert(ctx, "orders", map[string]any{"id": "seven"}))
	check(c.Flush(ctx))
	// Output: {"id":"seven"} true
}

// pinned is a server chooser that keeps to one URL, such as a load balancer's.
type pinned string

func (p pinned) Candidates() []string { return []string{string(p)} }
func (pinned) Reached(string)         { fmt.Println("reached") }

func ExampleConfig_serverChooser() {
	shop := startShop()
	defer shop.Close()

	c := shop.connect(client.Config{Chooser: pinned("http://" + shop.Addr)})
	defer c.Close()
	// Output: reached
}

// vault is an authenticator. It is asked at each connect, so the token can be rotated.
type vault struct{}

func (vault) Authenticate(context.Context, string) (connection.Credentials, error) {
	return connection.Credentials{Password: "a-token-of-the-node"}, nil
}

func ExampleConfig_authenticator() {
	shop := startShop()
	defer shop.Close()

	c := must(client.New(client.Config{URL: "http://" + shop.Addr, Group: "shop", Authenticator: vault{}}))
	defer c.Close()
	fmt.Println(c.Connect(context.Background()), c.Connection().State())
	// Output: <nil> alive
}

func ExampleConfig_reconnectDelay() {
	shop := startShop()
	defer shop.Close()
	shop.stop()

	c := must(client.New(client.Config{URL: shop.URL, Group: "shop", Delay: connection.FixedDelay(10 * time.Millisecond), GiveUpAfter: 3}))
	defer c.Close()
	fmt.Println(c.Connect(context.Background()) != nil, c.Connection().State())
	// Output: true dead
}

// essentials is a subscription manager that leaves one subscription waiting.
type essentials struct{ client.MemorySubscriptions }

func (e *essentials) Reenter() []*client.Subscription {
	return slices.DeleteFunc(e.MemorySubscriptions.Reenter(), func(s *client.Subscription) bool { return s.Name() == "report" })
}

func ExampleSubscriptionManager() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()
	shop.publish(1)

	c := must(client.New(client.Config{URL: shop.URL, Group: "shop", Subscriptions: new(essentials)}))
	billing, report := make(chan int, 1), make(chan int, 1)
	must(c.Subscribe(ctx, client.Subscribe{Name: "report", From: client.Start, Handler: into(report)}))
	must(c.Subscribe(ctx, client.Subscribe{Name: "billing", From: client.Start, Handler: into(billing)}))
	check(c.Connect(ctx))
	fmt.Println("billing got order", <-billing)
	check(c.Close())
	fmt.Println("report got", len(report))
	// Output:
	// billing got order 1
	// report got 0
}

func ExampleBookmarkStore() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()
	shop.publish(1, 2, 3)

	// run takes some orders, and finishes all but order 2.
	run := func(orders int) {
		c := shop.connect(client.Config{Bookmarks: must(client.OpenDiskBookmarkStore(filepath.Join(shop.Dir, "bookmarks")))})
		defer c.Close()
		work := make(chan *client.Message, 10)
		must(c.Subscribe(ctx, client.Subscribe{Name: "billing", From: client.MostRecent(client.Start), Manual: true,
			Handler: func(_ context.Context, m *client.Message) error { work <- m; return nil }}))
		for range orders {
			var o order
			m := <-work
			check(m.Scan(&o))
			if fmt.Print(o.ID, " "); o.ID != 2 {
				check(m.Processed())
			}
		}
	}
	run(3)
	shop.publish(4)
	fmt.Print("| ")
	run(2)
	// Output: 1 2 3 | 2 4
}

func ExamplePublishStore() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()
	path := filepath.Join(shop.Dir, "writes")

	offline := must(client.New(client.Config{URL: shop.URL, Group: "shop", Writes: must(client.OpenDiskPublishStore(path, 1<<20))}))
	must(offline.Upsert(ctx, "orders", order{ID: 7}))
	check(offline.Close())

	c := shop.connect(client.Config{Writes: must(client.OpenDiskPublishStore(path, 1<<20))})
	defer c.Close()
	ids := make(chan int, 1)
	must(c.Subscribe(ctx, client.Subscribe{From: client.Start, Handler: into(ids)}))
	fmt.Println(<-ids)
	// Output: 7
}

func ExampleRecoveryPointAdapter() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()
	db := must(sql.Open("sqlite", filepath.Join(shop.Dir, "app.db")))
	defer db.Close()
	points := must(client.NewSQLRecoveryPoints(ctx, db, event.SQLite, "shop"))

	// Each client stands for a new process, with nothing on its disk.
	for id := 1; id <= 2; id++ {
		shop.publish(id)
		c, ids := shop.connect(client.Config{RecoveryPoints: points}), make(chan int, 2)
		must(c.Subscribe(ctx, client.Subscribe{Name: "billing", From: client.MostRecent(client.Start), Handler: into(ids)}))
		fmt.Println(<-ids)
		check(c.Close())
	}
	// Output:
	// 1
	// 2
}

func ExampleConfig_stateListeners() {
	ctx, shop := context.Background(), startShop()
	defer shop.Close()

	var c *client.Client
	dropStale := connection.StateFuncs{Alive: func(connection.State, *connection.Connection) {
		for _, w := range c.Queued() {
			check(c.Erase(ctx, w.Sequence))
		}
		must(c.Upsert(ctx, "orders", order{ID: 2, Status: "fresh"}))
	}}
	c = must(client.New(client.Config{URL: shop.URL, Group: "shop", StateListeners: []connection.StateListener{dropStale}}))
	defer c.Close()
	must(c.Upsert(ctx, "orders", order{ID: 1, Status: "stale"}))
	check(c.Connect(ctx))

	ids := make(chan int, 2)
	must(c.Subscribe(ctx, client.Subscribe{From: client.Start, Handler: into(ids)}))
	fmt.Println(<-ids)
	// Output: 2
}
