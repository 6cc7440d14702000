package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// ledger checks that each order's versions arrive in turn, whichever worker gets them.
type ledger struct {
	sync.Mutex
	versions map[int]int
	handled  map[string]int
}

func (l *ledger) startWorker(t *testing.T, url, name string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- work(ctx, url, func(c change) error {
			var order struct{ ID, Version int }
			err := json.Unmarshal(c.After, &order)
			l.Lock()
			defer l.Unlock()
			// An event comes again if its acknowledgement is late.
			if last := l.versions[order.ID]; order.Version != last && order.Version != last+1 {
				t.Errorf("order %d went from version %d to %d", order.ID, last, order.Version)
			}
			l.versions[order.ID] = order.Version
			l.handled[name]++
			return err
		})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func TestWorkersShareTheEventsAndKeepEachRowInOrder(t *testing.T) {
	const orders = 20
	server, shop, node := testdb.StartNATS(t), testdb.New(t, testdb.SQLite), testnode.New(t)
	shop.Exec(t, fmt.Sprintf(`CREATE TABLE orders (id INTEGER PRIMARY KEY, version INTEGER);
		WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO orders SELECT i, 1 FROM n`, orders))
	config, err := os.ReadFile("sqlsync.yaml")
	if err == nil {
		err = os.Symlink(shop.Name, filepath.Join(node.Dir, "shop.db"))
	}
	if err != nil {
		t.Fatal(err)
	}
	node.Env = []string{"NATS_URL=" + server.URL}
	node.Run(t, string(config)).Wait(t)

	l := &ledger{versions: map[int]int{}, handled: map[string]int{}}
	version := 1
	changeAll := func() {
		for range 3 {
			shop.Exec(t, "UPDATE orders SET version = version + 1")
			version++
		}
		testdb.Eventually(t, "the workers to catch up", func() error {
			l.Lock()
			defer l.Unlock()
			for id := 1; id <= orders; id++ {
				if l.versions[id] != version {
					return fmt.Errorf("order %d is at version %d of %d", id, l.versions[id], version)
				}
			}
			return nil
		})
	}
	stopFirst := l.startWorker(t, server.URL, "a")
	l.startWorker(t, server.URL, "b")
	l.startWorker(t, server.URL, "c")
	testdb.Eventually(t, "every worker to have a share", func() error {
		changeAll()
		l.Lock()
		defer l.Unlock()
		if len(l.handled) < 3 {
			return fmt.Errorf("they have handled %v", l.handled)
		}
		return nil
	})
	stopFirst()
	changeAll()
}
