package cluster_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// clerk works beside the bank's transfers. It commits ticks, which are numbered without gaps, makes
// large transactions, and migrates the schema. Its statements may fail, since the source comes and goes.
type clerk struct {
	db         *testdb.Database
	migrations atomic.Int64
	stop       func()
}

func newClerk(t *testing.T, db *testdb.Database) *clerk {
	db.Exec(t, `CREATE TABLE ticks (n int PRIMARY KEY); INSERT INTO ticks VALUES (1);
		CREATE TABLE notes (id int PRIMARY KEY, revision int, body text)`)
	db.Exec(t, "INSERT INTO notes SELECT aid, 0, repeat('x', 1000) FROM pgbench_accounts")
	return &clerk{db: db}
}

func (c *clerk) start(t *testing.T, random *rand.Rand) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	every := func(interval time.Duration, step func()) {
		running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(interval):
					step()
				}
			}
		})
	}
	every(50*time.Millisecond, func() { c.try("INSERT INTO ticks SELECT max(n) + 1 FROM ticks") })
	every(7*time.Second, func() { c.try("UPDATE notes SET revision = revision + 1") })
	own, turn := rand.New(rand.NewPCG(random.Uint64(), 0)), 0
	every(5*time.Second, func() {
		turn++
		if statement := c.migration(own, turn); c.try(statement) {
			t.Logf("%s %s", time.Now().Format("15:04:05.000"), statement)
			c.migrations.Add(1)
		}
	})
}

func (c *clerk) try(statement string) bool {
	_, err := c.db.DB.Exec(statement)
	return err == nil
}

// migration returns a schema change. The audited tables get none that rewrites rows, since a
// table that is copied again stands still while the others go on.
func (c *clerk) migration(random *rand.Rand, turn int) string {
	table := []string{"pgbench_accounts", "pgbench_tellers", "notes"}[random.IntN(3)]
	name := fmt.Sprint("extra_", turn)
	rows, _ := c.db.Query("SELECT column_name FROM information_schema.columns WHERE table_name = '" + table +
		"' AND column_name LIKE 'extra%'") // without an answer, a column is added
	switch choice := random.IntN(4); {
	case choice == 0 && c.db.Engine.IsPostgres():
		return "ALTER TABLE notes ALTER revision TYPE bigint USING revision + 1"
	case choice == 0:
		return strings.Join([]string{"DROP TABLE IF EXISTS notes_new, notes_old", "CREATE TABLE notes_new LIKE notes", "INSERT INTO notes_new SELECT * FROM notes",
			"RENAME TABLE notes TO notes_old, notes_new TO notes", "DROP TABLE notes_old"}, "; ")
	case len(rows) == 0 || choice == 1 && len(rows) < 3:
		return fmt.Sprintf("ALTER TABLE %s ADD %s int DEFAULT %d", table, name, turn)
	case choice == 2:
		return fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", table, rows[0][0], name)
	default:
		return fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", table, rows[0][0])
	}
}

func lastTick(db *testdb.Database) (n int, err error) {
	err = db.DB.QueryRow("SELECT max(n) FROM ticks").Scan(&n)
	return n, err
}

// advance returns a tick that was committed after the call.
func (c *clerk) advance(t testing.TB) (n int) {
	t.Helper()
	first := 0
	testdb.Eventually(t, "another tick", func() (err error) {
		if n, err = lastTick(c.db); err != nil {
			return err
		}
		if first == 0 {
			first = n
		}
		if n == first {
			return fmt.Errorf("the last is still %d", n)
		}
		return nil
	})
	return n
}
