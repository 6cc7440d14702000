package main

import (
	"fmt"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var verifyWorkloads = []workload{
	verifying(testdb.Postgres, testdb.Postgres, "", 2_000_000),
	verifying(testdb.Postgres, testdb.Postgres, "-large", 10_000_000),
	verifying(testdb.MariaDB, testdb.MariaDB, "", 1_000_000),
	verifying(testdb.MySQL, testdb.MySQL, "", 1_000_000),
	verifying(testdb.SQLite, testdb.SQLite, "", 1_000_000),
	verifying(testdb.MariaDB, testdb.Postgres, "", 1_000_000),
	verifying(testdb.Postgres, testdb.MariaDB, "", 1_000_000),
	verifying(testdb.Postgres, testdb.SQLite, "", 1_000_000),
	verifying(testdb.SQLite, testdb.Postgres, "", 1_000_000),
}

// verifying times verify beside sqlsync's own copy of the table: on the equal tables, and after one
// row each was changed, removed and added.
func verifying(from, to testdb.Engine, suffix string, rows int) workload {
	return workload{fmt.Sprintf("verify/%s-%s%s", from, to, suffix), func(t *trial) []result {
		source, target := t.anySource(from), t.anyTarget(to)
		table := loadForVerify(source, t.scaled(rows))
		settle := func() {
			for _, d := range []*database{source, target} {
				if d.Instance != nil {
					d.settle()
				}
			}
		}
		settle()
		copied := t.syncOnce(source, target)
		settle()
		equal := t.start("verify", source.url, target.url).wait()

		target.exec("UPDATE "+table.name+" SET "+table.columns[1]+" = -1 WHERE id = 1", "UPDATE "+table.name+" SET id = -2 WHERE id = 2")
		repaired := t.start("verify", source.url, target.url, "--repair").wait()
		if left := target.value("SELECT count(*) FROM " + table.name + " WHERE id = -2 OR id = 1 AND " + table.columns[1] + " = -1"); left != "0" {
			t.check(fmt.Errorf("the repair left %s wrong rows", left))
		}
		return []result{
			{variant: "equal", sqlsync: equal, peer: "sqlsync's copy", peerElapsed: copied.elapsed},
			{variant: "repairing three rows", sqlsync: repaired, peer: "sqlsync's copy", peerElapsed: copied.elapsed},
		}
	}}
}

// anyTarget is target, also for SQLite.
func (t *trial) anyTarget(engine testdb.Engine) *database {
	if engine == testdb.SQLite {
		return t.anySource(engine)
	}
	return t.target(engine)
}

// loadForVerify loads the table that the benchmark of copies has for the engine.
func loadForVerify(source *database, rows int) table {
	switch {
	case source.Instance == nil:
		source.exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, status TEXT NOT NULL, amount REAL NOT NULL, note TEXT, updated_at TEXT NOT NULL)`,
			fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO orders SELECT i, abs(random() %% 100000), 'new', abs(random() %% 100000) / 100.0, hex(randomblob(32)), datetime(1700000000 + i, 'unixepoch') FROM n`, rows),
			"CREATE INDEX orders_customer ON orders (customer_id)")
	case source.Engine.IsPostgres():
		loadOrders(source, rows)
	default:
		sysbench(source, rows, "oltp_insert", "prepare")
		return sbtest
	}
	return orders
}
