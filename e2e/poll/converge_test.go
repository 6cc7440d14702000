package poll_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testload"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const customers = 1200 // more than the first page

// shop writes all that is hard on polling: swaps of unique values, children that are read before
// their parents, deletes, and updates that leave the cursor column alone.
type shop struct {
	steps atomic.Int64
	stop  func()
}

func startShop(t *testing.T, db *testdb.Database) *shop {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	s, random := &shop{stop: func() { cancel(); writer.Wait() }}, testload.Random(t)
	t.Cleanup(s.stop)
	writer.Go(func() {
		for n := int64(1); connection.Sleep(ctx, 10*time.Millisecond) == nil; n = s.steps.Add(1) + 1 {
			a, b := 1+random.IntN(customers/2), 1+customers/2+random.IntN(customers/2)
			seat := func(id int) string {
				return fmt.Sprintf("(SELECT seat FROM (SELECT seat FROM customers WHERE id = %d) AS c)", id)
			}
			statements := fmt.Sprintf(`BEGIN;
				UPDATE customers SET spare = %[4]s WHERE id = %[2]d; UPDATE customers SET spare = %[5]s, seat = NULL WHERE id = %[3]d;
				UPDATE customers SET seat = spare, version = %[1]d WHERE id = %[2]d; UPDATE customers SET seat = spare, version = %[1]d WHERE id = %[3]d;
				INSERT INTO customers VALUES (%[6]d, NULL, NULL, %[1]d); INSERT INTO carts VALUES (%[6]d, %[6]d, 0, %[1]d);
				UPDATE carts SET total = total + 1 WHERE id = %[6]d - 2;
				DELETE FROM carts WHERE id = %[6]d - 9 AND id %% 2 = 0; DELETE FROM customers WHERE id = %[6]d - 9 AND id %% 2 = 0 AND id > %[7]d;
				COMMIT`, n, a, b, seat(b), seat(a), customers+n, customers)
			if err := db.Session(func(conn *sql.Conn) error {
				_, err := conn.ExecContext(t.Context(), statements)
				return err
			}); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return s
}

func (s *shop) advance(t *testing.T) {
	goal := s.steps.Load() + 15
	testdb.Eventually(t, "further writes", func() error {
		if steps := s.steps.Load(); steps < goal {
			return fmt.Errorf("at step %d", steps)
		}
		return nil
	})
}

func TestPollingConvergesUnderConcurrentWrites(t *testing.T) {
	onEngines(t, func(t *testing.T, source *testdb.Database) {
		source.Exec(t, `CREATE TABLE customers (id int PRIMARY KEY, seat int UNIQUE, spare int, version int NOT NULL);
			CREATE TABLE carts (id int PRIMARY KEY, customer int NOT NULL, total int, version int NOT NULL, FOREIGN KEY (customer) REFERENCES customers (id))`)
		fill(t, source, "customers", customers, func(n int) string { return fmt.Sprint(n, ",", n, ", NULL, 0") })
		first, later := testdb.New(t, source.Engine), testdb.New(t, testdb.SQLite)
		node, url := testnode.New(t), readOnly(t, source)
		const params = "cursor_column: version, interval: 50ms, full_interval: 300ms, lookback: 100ms"
		writes := startShop(t, source)

		p := node.Run(t, group(url, params, replica("first", first)))
		p.Settle(t)
		writes.advance(t)
		p.Kill()
		p = node.Run(t, group(url, params, replica("first", first), replica("later", later)))
		p.Settle(t)
		writes.advance(t)
		writes.stop()
		awaitEqual(t, source, first)
		awaitEqual(t, source, later)
		for _, l := range p.Status(t).Groups[0].Listeners {
			if l.Conflicts > 0 || l.Error != "" {
				t.Errorf("listener %s got a change twice, or out of turn: %+v", l.Name, l)
			}
		}
		p.Stop(t)
	}, testdb.SQLite, testdb.Postgres, testdb.MariaDB)
}

func TestTheCursorMissesNoRowThatSharesAValueOrCommitsLate(t *testing.T) {
	onEngines(t, func(t *testing.T, source *testdb.Database) {
		source.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, at "+map[bool]string{true: "timestamptz", false: "datetime(3)"}[source.Engine.IsPostgres()]+")")
		source.Exec(t, "INSERT INTO items VALUES (5000, '2026-01-01 10:00:00.5')")
		target := testdb.New(t, source.Engine)
		p := testnode.New(t).Run(t, group(readOnly(t, source), "cursor_column: at, interval: 100ms, lookback: 1h", replica("replica", target)))
		p.Settle(t)

		fill(t, source, "items", 1500, func(n int) string { return fmt.Sprint(2000-n, ", '2026-01-01 10:00:00.5'") })
		source.Exec(t, "INSERT INTO items VALUES (6000, '2026-01-01 10:00:09')")
		awaitEqual(t, source, target)
		source.Exec(t, "INSERT INTO items VALUES (1, '2026-01-01 10:00:09'), (2, '2026-01-01 10:00:03')")
		awaitEqual(t, source, target)
		p.Stop(t)
	}, testdb.Postgres)
}
