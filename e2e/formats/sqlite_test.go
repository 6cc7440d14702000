package formats

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const shopGroup = `groups:
  g:
    source: sqlite:source.db
    max_queue_disk: 16MiB
    listeners:
      journal: {type: jsonl, params: {path: journal.jsonl}, tables: ["*", {name: people, mask: {email: hash}}]}
      replica:
        type: dbsync
        tables: ["*", {name: people, mask: {email: hash}, where: id > 0}]
        on_error: dead_letter
        error_tries: 1
        params: {target: "sqlite:target.db"}
`

// openShop copies a source, parks a transaction, and stops the listeners.
func (s *site) openShop() {
	var columns []string
	for i := range 30 { // more than a row of the change table holds
		columns = append(columns, fmt.Sprintf("c%d INTEGER DEFAULT %[1]d", i))
	}
	s.Source.Exec(s, `
		CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT);
		CREATE TABLE orders (id INTEGER PRIMARY KEY, code TEXT UNIQUE, amount INTEGER);
		CREATE TABLE notes (value, body TEXT);
		CREATE TABLE wide (id INTEGER PRIMARY KEY, `+strings.Join(columns, ", ")+`);
		INSERT INTO people VALUES (1, 'ann@example.com');
		INSERT INTO wide (id) VALUES (1);
		INSERT INTO orders VALUES (1, 'first', 1)`)
	s.run().Wait(s)
	s.Target.Exec(s, "CREATE UNIQUE INDEX one_each ON orders (amount)")
	s.Source.Exec(s, "INSERT INTO orders VALUES (2, 'parked', 1), (3, 'beside it', 3)")
	s.Process.Wait(s)
	s.listeners("stop", "journal", "replica")
}

const tradeEvents = 15

// trade makes each kind of entry in the change table, with ids from a number on.
func (s *site) trade(first int) {
	s.Source.Exec(s, strings.ReplaceAll(`PRAGMA foreign_keys = ON; BEGIN;
		INSERT INTO people VALUES (#, 'ann@example.com');
		INSERT INTO notes VALUES (NULL, ''), (-9007199254740993, 'é'), (0.1, 'real'), (x'00ff', 'blob'), ('text', 'gone #');
		DELETE FROM notes WHERE body = 'gone #';
		INSERT INTO wide (id, c29) VALUES (#, -#);
		UPDATE wide SET c28 = NULL WHERE id = #;
		INSERT INTO orders VALUES (#, 'rival #', #);
		INSERT OR IGNORE INTO orders VALUES (#, 'ignored', 0);
		REPLACE INTO orders VALUES (# + 1, 'rival #', #);
		UPDATE orders SET id = # + 2 WHERE id = # + 1;
		INSERT INTO orders VALUES (# + 3, 'upserted #', # + 3);
		INSERT INTO orders VALUES (# + 3, '', 0) ON CONFLICT (id) DO UPDATE SET amount = -amount;
		INSERT INTO sqlsync_skip DEFAULT VALUES;
		INSERT INTO people VALUES (-#, 'skipped');
		DELETE FROM sqlsync_skip;
		COMMIT`, "#", fmt.Sprint(first)))
}

// reopenShop starts the listeners, replays what is parked, and trades on.
func (s *site) reopenShop() {
	s.run().WaitStatus(s, "stopped listeners and a dead letter", func(status testnode.Status) bool {
		all := status.Groups[0].Listeners
		return len(all) == 2 && all[0].State == "stopped" && all[1].State == "stopped" && all[1].DeadLetters == 1
	})
	s.listeners("start", "journal", "replica")
	s.Process.Wait(s)
	s.Target.Exec(s, "DROP INDEX one_each")
	s.Process.Obeys(s, "dead-letters", "replay", "g/replica", "--all")
	s.trade(900)
	s.Process.Wait(s)
	s.Equal("orders", "notes", "wide")
	s.expectNoMending()
	s.noteJournal()
	s.noteTarget()
}

// columnEvents are the insert, two for the table, and the update that gives the row its new column.
const columnEvents = 4

// addColumn changes the schema under a running node.
func (s *site) addColumn() {
	s.Source.Exec(s, "BEGIN; ALTER TABLE wide ADD late TEXT DEFAULT 'old'; INSERT INTO wide (id, late) VALUES (5, 'new'); COMMIT")
}

func TestGoldenNode(t *testing.T) {
	checkSite(t, "node", func(s *site) {
		s.configure(shopGroup)
		s.openShop()
		// One transaction of several blocks, which fills a segment.
		s.Source.Exec(s, "INSERT INTO notes SELECT g, printf('%.700000c', 'x') FROM "+s.Source.Series(1, 4))
		s.awaitQueued(4)
		s.addColumn()
		s.awaitQueued(4 + columnEvents)
		s.trade(100)
		s.awaitQueued(4 + columnEvents + tradeEvents)
		s.end()
		s.trade(200)
	}, func(s *site) {
		s.noteQueue()
		s.reopenShop()
	})
}

// With no standby the source keeps all that is not delivered, so a new member needs only the lease.
func TestGoldenLease(t *testing.T) {
	const lease = "SELECT epoch FROM sqlsync_leases WHERE part = 'lease'"
	checkSite(t, "lease", func(s *site) {
		s.addKey()
		s.joinCluster()
		s.openShop()
		s.addColumn()
		s.awaitQueued(columnEvents)
		s.trade(100)
		s.awaitQueued(columnEvents + tradeEvents)
		s.end()
		testdb.Must(s, os.RemoveAll(s.Node.DataDir()))
		testdb.Must(s, os.Remove(s.path(configFile)))
	}, func(s *site) {
		before := s.Source.Value(s, lease)
		s.joinCluster()
		s.reopenShop()
		s.Source.Expect(s, "SELECT ("+lease+") > "+before, "1")
	})
}

// joinCluster is done anew each time, since a recorded port may be taken.
func (s *site) joinCluster() {
	s.configure(fmt.Sprintf("cluster: {bind: %q}\n%s    redundancy: 0\n", testdb.Ports(s), shopGroup))
}

func TestGoldenInterruptedCopy(t *testing.T) {
	const (
		group = "groups:\n  g:\n    source: sqlite:source.db\n    listeners:\n      replica: {type: dbsync, %sparams: {target: \"sqlite:target.db\"}}\n"
		rows  = 60
	)
	checkSite(t, "copy", func(s *site) {
		s.Source.Exec(s, "CREATE TABLE items (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO items SELECT g, printf('%.100000c', 'x') FROM "+s.Source.Series(1, rows))
		s.configure(fmt.Sprintf(group, "copy_rate: 200KB/s, "))
		s.run()
		s.Target.Await(s, "SELECT count(*) > 0 FROM items", "1")
		s.end()
		s.configure(fmt.Sprintf(group, ""))
	}, func(s *site) {
		s.note("loaded %s", s.Target.Value(s, "SELECT count(*) FROM items"))
		// A row that the copy does not read again keeps this mark.
		s.Target.Exec(s, "UPDATE items SET body = 'kept' WHERE id = 2")
		s.Source.Exec(s, "UPDATE items SET body = 'changed' WHERE id = 1")
		s.run().Settle(s)
		s.Expect("SELECT body FROM items WHERE id <= 2 ORDER BY id", "changed kept")
		s.Change("UPDATE items SET body = '' WHERE id = 2")
	})
}
