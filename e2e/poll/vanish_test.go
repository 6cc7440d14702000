package poll_test

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestTableOutOfSightHoldsUntilItReturns(t *testing.T) {
	t.Parallel()
	node, source, target := testnode.New(t), testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite)
	source.Exec(t, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1), (2)")
	process := node.Run(t, group(source.URL, "interval: 200ms", replica("replica", target, `tables: [a, "b*"]`)))
	process.Settle(t)
	source.Exec(t, "ALTER TABLE b RENAME TO hidden")
	process.WaitHolding(t, "table b", "no longer captured")
	source.Exec(t, "DELETE FROM hidden WHERE id = 1; ALTER TABLE hidden RENAME TO b")
	awaitEqual(t, source, target, "b")
}
