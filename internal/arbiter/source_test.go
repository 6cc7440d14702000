package arbiter_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql"
)

// A binary log, unlike the other engines' streams, carries every statement of the arbiter.
func TestLeaseDoesNotDisturbCaptureFromItsBinaryLog(t *testing.T) {
	on(t, []testdb.Engine{testdb.MySQL, testdb.MariaDB}, func(t *testing.T, db *testdb.Database) {
		db.Exec(t, "CREATE TABLE orders (id INT PRIMARY KEY)")
		all, err := event.ParsePattern("*")
		check(t, err)
		connector, err := mysql.New(source.Config{URL: db.URL, Stream: "0123456789abcdef", Tables: event.Selection{all}, Shared: true, Log: slog.New(slog.DiscardHandler)})
		check(t, err)
		queue, err := eventqueue.Open(t.TempDir(), eventqueue.Options{})
		check(t, err)
		runner := source.NewRunner(source.RunnerConfig{Connector: connector, Store: capture.New(queue), OnError: source.GiveUpAfter(1)})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() {
			if err := runner.Run(ctx); err != nil {
				t.Error(err)
			}
		})
		defer func() {
			stop()
			running.Wait()
			check(t, queue.Close())
		}()
		check(t, runner.WaitAlive(ctx))

		a := open(t, db.URL, "shop")
		lease := swap(t, a, none, heldBy("a"), []byte("first"))
		swap(t, a, lease, lease, []byte("second"))
		check(t, a.Remove(ctx))
		db.Exec(t, "INSERT INTO orders VALUES (1)")
		last, err := connector.Snapshot(ctx, []event.TableName{{Name: "orders"}})
		check(t, err)
		end := last.Position()
		check(t, last.Close())

		testdb.Eventually(t, "capture has passed it all", func() error {
			if head := queue.Head().Position; head < end {
				return fmt.Errorf("at %d of %d", head, end)
			}
			return nil
		})
		if events, tables := queue.Head().Events, queue.Captured().Since; events != 1 || len(tables) != 1 {
			t.Fatalf("captured %d events of %v, want one order", events, tables)
		}
	})
}
