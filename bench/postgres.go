package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// postgresLoad is a loaded source, and the backlog that is to come.
type postgresLoad struct {
	source  *database
	tables  []table
	backlog func()
	changes int // in the backlog
}

var postgresLoads = []struct {
	name    string
	prepare func(*trial) postgresLoad
}{
	{"pgbench", pgbenchLoad},
	{"updates", ordersLoad(300_000, 1, func(rows int) string {
		// The subquery draws one key for the statement, not one for each row.
		return fmt.Sprintf(`UPDATE orders SET amount = amount + 1, status = 'paid', updated_at = now()
			WHERE id = (SELECT random(1, %d))`, rows)
	})},
	{"inserts", ordersLoad(300_000, 1, func(rows int) string {
		return insertOrders(fmt.Sprintf("%d + i, %[1]d + i", rows))
	})},
	{"bulk-inserts", ordersLoad(1000, 1000, func(rows int) string {
		return insertOrders(fmt.Sprintf("%d + i * 1000 - 999, %[1]d + i * 1000", rows))
	})},
}

// onPostgresLoads makes a family of workloads, one for each load.
func onPostgresLoads(family string, run func(*trial, postgresLoad) []result) (all []workload) {
	for _, load := range postgresLoads {
		all = append(all, workload{family + "/" + load.name, func(t *trial) []result { return run(t, load.prepare(t)) }})
	}
	return all
}

var postgresCatchUps = onPostgresLoads("postgres", racePostgres)

var orders = table{"orders", []string{"id", "customer_id", "status", "amount", "note", "updated_at"}}

var pgbenchTables = []table{
	{"pgbench_accounts", []string{"aid", "bid", "abalance", "filler"}},
	{"pgbench_branches", []string{"bid", "bbalance", "filler"}},
	{"pgbench_tellers", []string{"tid", "bid", "tbalance", "filler"}},
	{"pgbench_history", []string{"tid", "bid", "aid", "delta", "mtime", "filler"}},
}

// insertOrders adds rows of about 130 bytes, with the keys in bounds: "first, last".
func insertOrders(bounds string) string {
	return `INSERT INTO orders SELECT id, random(1, 1000000), 'new', random(1.00, 999.99), repeat(md5(id::text), 2), now()
		FROM generate_series(` + bounds + `) id`
}

func loadOrders(source *database, rows int) {
	source.exec(`CREATE TABLE orders (id bigint, customer_id int NOT NULL, status text NOT NULL,
			amount numeric(10, 2) NOT NULL, note text, updated_at timestamptz NOT NULL)`,
		insertOrders("1, "+strconv.Itoa(rows)),
		"ALTER TABLE orders ADD PRIMARY KEY (id)",
		"CREATE INDEX ON orders (customer_id)",
		"VACUUM (FREEZE, ANALYZE)")
}

// ordersLoad has a backlog of one statement a transaction, which changes so many rows. The statement
// is given the table's first size, and may use the transaction's number, i.
func ordersLoad(transactions, changed int, statement func(rows int) string) func(*trial) postgresLoad {
	return func(t *trial) postgresLoad {
		source, rows := t.source(testdb.Postgres), t.scaled(1_000_000)
		loadOrders(source, rows)
		return postgresLoad{source, []table{orders}, func() {
			source.exec("SET synchronous_commit = off",
				fmt.Sprintf("DO $$ BEGIN FOR i IN 1..%d LOOP %s; COMMIT; END LOOP; END $$", t.scaled(transactions), statement(rows)),
				"RESET synchronous_commit")
		}, t.scaled(transactions) * changed}
	}
}

func pgbenchLoad(t *trial) postgresLoad {
	const clients, changed = 4, 4
	source, pgbench, each := t.source(testdb.Postgres), t.program(testdb.Postgres, "pgbench"), t.scaled(100_000/clients)
	t.command(pgbench, "--initialize", "--quiet", fmt.Sprint("--scale=", t.scaled(10)), source.url)
	return postgresLoad{source, pgbenchTables, func() {
		t.command(pgbench, "--no-vacuum", "--protocol=prepared", fmt.Sprint("--client=", clients),
			fmt.Sprint("--transactions=", each), source.url+"?options=-csynchronous_commit%3Doff")
	}, clients * each * changed}
}

func racePostgres(t *trial, load postgresLoad) []result {
	return race(load.source, load.tables, load.backlog, conditions{})
}

// subscriber returns a paused logical replica of a source, and what resumes it.
func subscriber(source *database, tables []table, distance time.Duration) (replica *database, resume func()) {
	replica = source.t.target(testdb.Postgres)
	dumpInto(replica, source)
	for _, table := range tables {
		// Native replication needs this of a table without a key, and sqlsync sets it itself.
		if source.value("SELECT count(*) FROM pg_index WHERE indisprimary AND indrelid = '"+table.name+"'::regclass") == "0" {
			source.exec("ALTER TABLE " + table.name + " REPLICA IDENTITY FULL")
		}
	}
	subscribe(replica, source.away(distance), tables, false)
	return replica, func() { enableSubscription(replica) }
}

// dumpInto runs pg_dump | psql.
func dumpInto(target, source *database, flags ...string) {
	t := target.t
	const pipeline = `"$1" "${@:5}" "$2" | "$3" --no-psqlrc --quiet --set=ON_ERROR_STOP=1 "$4"`
	t.command("bash", append([]string{"-o", "pipefail", "-c", pipeline, "dump",
		t.program(testdb.Postgres, "pg_dump"), source.url, t.program(testdb.Postgres, "psql"), target.url}, flags...)...)
}

// subscribe sets up native logical replication, disabled.
func subscribe(replica, source *database, tables []table, copyData bool) {
	var names []string
	for _, table := range tables {
		names = append(names, table.name)
	}
	source.exec("CREATE PUBLICATION native FOR TABLE " + strings.Join(names, ", "))
	replica.exec(fmt.Sprintf(`CREATE SUBSCRIPTION native CONNECTION '%s' PUBLICATION native
		WITH (binary = true, enabled = false, copy_data = %t)`, source.url, copyData))
}

// enableSubscription returns once the worker runs, so that native replication is not charged for
// the time that its launcher takes to start it.
func enableSubscription(replica *database) {
	replica.exec("ALTER SUBSCRIPTION native ENABLE")
	replica.awaitRow("pg_stat_subscription WHERE pid IS NOT NULL", time.Millisecond)
}
