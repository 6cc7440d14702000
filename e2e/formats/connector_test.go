package formats

import (
	"os"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const pollGroup = `groups:
  g:
    source: {type: poll, params: {url: "sqlite:source.db", interval: 1h, cursor_column: version}}
    listeners:
      journal: {type: jsonl, params: {path: journal.jsonl}}
      replica: {type: dbsync, params: {target: "sqlite:target.db"}}
`

func TestGoldenFingerprints(t *testing.T) {
	once := func(s *site) {
		s.Node.Command(s, "run", "--once", "-c", configFile).Expect(s, 0)
		s.Equal()
	}
	checkSite(t, "poll", func(s *site) {
		s.Source.Exec(s, `CREATE TABLE items (id INTEGER PRIMARY KEY, version INTEGER, value);
			INSERT INTO items VALUES (1, 1, NULL), (2, 2, 'é'), (3, 3, 0.5), (4, 4, x'00ff'), (5, 5, 5), (6, 6, 6);
			CREATE TABLE tags (name TEXT NOT NULL, n INTEGER NOT NULL, PRIMARY KEY (name, n)); INSERT INTO tags VALUES ('a', 1), ('b', 2)`)
		s.configure(pollGroup)
		once(s)
		s.Source.Exec(s, "DELETE FROM items WHERE id = 5; UPDATE items SET version = 7, value = 7 WHERE id = 6")
		once(s)
		testdb.Must(s, os.Remove(s.path("journal.jsonl")))
	}, func(s *site) {
		s.noteQueue()
		s.Source.Exec(s, "UPDATE items SET version = 8 WHERE id = 1; INSERT INTO items VALUES (5, 9, 5); DELETE FROM tags WHERE name = 'b'")
		once(s)
		s.noteJournal()
		if events := strings.Count(testnode.Read(s, s.dir, "journal.jsonl"), "\n"); events != 3 {
			s.Errorf("three changes have made %d events", events)
		}
	})
}

const publishGroup = `  encrypt_queue: true
groups:
  g:
    source:
      type: publish
      params: {tables: [{name: orders, key: [id], columns: [{name: id, type: int}, {name: amount, type: int}]}]}
    subscribers: {tables: [orders]}
    listeners:
      journal: {type: jsonl, params: {path: ENCRYPTED}}
      replica: {type: dbsync, on_error: dead_letter, error_tries: 1, params: {target: "sqlite:target.db"}}
`

// connect returns a client whose publish store is on disk.
func (s *site) connect(prepare func(*client.Client)) *client.Client {
	store, err := client.OpenDiskPublishStore(s.path("writes"), 0)
	testdb.Must(s, err)
	c, err := client.New(client.Config{URL: "http://" + s.Process.Addr(s), Group: "g", Writes: store})
	testdb.Must(s, err)
	s.Cleanup(func() { _ = c.Close() }) // it may be closed already
	prepare(c)
	testdb.Must(s, c.Connect(s.Context()))
	testdb.Must(s, c.Flush(s.Context()))
	return c
}

func (s *site) upsert(c *client.Client, id, amount int) {
	_, err := c.Upsert(s.Context(), "orders", map[string]int{"id": id, "amount": amount})
	testdb.Must(s, err)
}

// The publisher has missed the answer to a write, which the group must not take twice.
func TestGoldenEncryptedGroupOfPublishers(t *testing.T) {
	checkSite(t, "publish", func(s *site) {
		s.addKey()
		keys, err := crypto.ParseKeyring(testnode.Read(s, s.dir, keyFile))
		testdb.Must(s, err)
		s.configure(strings.Replace(publishGroup, "ENCRYPTED", keys.Encrypt("journal.jsonl"), 1))
		s.Target.Exec(s, "CREATE TABLE orders (id INTEGER PRIMARY KEY, amount INTEGER CHECK (amount >= 0))")
		s.run().Wait(s)
		testdb.Must(s, s.connect(func(c *client.Client) { s.upsert(c, 1, -1) }).Close())
		s.Process.Wait(s)
		s.listeners("stop", "journal", "replica")

		var unanswered string
		c := s.connect(func(c *client.Client) {
			s.upsert(c, 2, 2)
			unanswered = testnode.Read(s, s.dir, "writes")
		})
		testdb.Must(s, client.ClusterRecoveryPoints{Client: c}.Save(s.Context(), "billing", event.Bookmark{Position: 1}))
		testdb.Must(s, c.Close())
		testnode.Write(s, s.dir, "writes", unanswered)
		s.end()
	}, func(s *site) {
		s.noteQueue()
		s.run()
		c := s.connect(func(c *client.Client) { s.upsert(c, 3, 3) })
		point, found, err := client.ClusterRecoveryPoints{Client: c}.Load(s.Context(), "billing")
		testdb.Must(s, err)
		s.note("recovery point %s, found %t", point, found)
		s.listeners("start", "journal", "replica")
		s.Process.Wait(s)
		s.Expect("SELECT * FROM orders ORDER BY id", "2,2 3,3")
		s.noteJournal()
	})
}
