// Package testload keeps a database busy with pgbench's bank transfers, and audits a replica of it.
// Every transfer adds one amount to an account, a teller, a branch and the keyless history, so a
// change that is lost, doubled or seen too early makes their totals disagree.
package testload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const branches, tellers = 4, 40

const schema = `
	CREATE TABLE pgbench_branches (bid int NOT NULL PRIMARY KEY, bbalance int, filler char(88));
	CREATE TABLE pgbench_tellers (tid int NOT NULL PRIMARY KEY, bid int, tbalance int, filler char(84));
	CREATE TABLE pgbench_accounts (aid int NOT NULL PRIMARY KEY, bid int, abalance int, filler char(84));
	CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp NULL, filler char(22))`

// transfer is pgbench's built-in transaction, with its variables.
var transfer = []string{
	"UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid",
	"SELECT abalance FROM pgbench_accounts WHERE aid = :aid",
	"UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid",
	"UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid",
	"INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP)",
}

// Bank is a database with pgbench's four tables.
type Bank struct {
	db       *testdb.Database
	accounts int
}

// NewBank creates and fills the tables. An account takes about 100 bytes.
func NewBank(t testing.TB, db *testdb.Database, accounts int) *Bank {
	t.Helper()
	db.Exec(t, schema)
	db.Client(t, fill("branches", branches, "n, 0, NULL")+
		fill("tellers", tellers, fmt.Sprintf("n, n %% %d + 1, 0, NULL", branches))+
		fill("accounts", accounts, fmt.Sprintf("n, n %% %d + 1, 0, '%s'", branches, strings.Repeat("x", 84))))
	return &Bank{db: db, accounts: accounts}
}

// fill numbers rows by crossing digits, since the engines limit recursion differently.
func fill(table string, rows int, values string) string {
	const digit = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, digits := "1", []string{}
	for place := 1; place <= rows; place *= 10 {
		sum, digits = fmt.Sprintf("%s + %d * d%[2]d.d", sum, place), append(digits, fmt.Sprintf("%s d%d", digit, place))
	}
	return fmt.Sprintf("INSERT INTO pgbench_%s SELECT %s FROM (SELECT %s AS n FROM %s) numbers WHERE n <= %d ORDER BY n;\n",
		table, values, sum, strings.Join(digits, ", "), rows)
}

// At returns the bank in another database that holds it, such as a promoted replica.
func (b *Bank) At(db *testdb.Database) *Bank { return &Bank{db: db, accounts: b.accounts} }
