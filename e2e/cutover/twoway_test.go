package cutover

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// A change that came back would double the rows of log, which has no key.
const tables = "CREATE TABLE kv (id int PRIMARY KEY, v int); CREATE TABLE log (v int); INSERT INTO kv VALUES (1, 0), (2, 0); INSERT INTO log VALUES (0)"

// mirror stands, among the flags of a stream, for schema: mirror.
const mirror = "mirror"

// stream is a sync that outlasts its processes.
type stream struct {
	*testnode.Process
	node     *testnode.Node
	from, to *testdb.Database
	flags    []string
}

func start(t *testing.T, from, to *testdb.Database, flags ...string) *stream {
	t.Helper()
	s := &stream{node: testnode.New(t), from: from, to: to, flags: flags}
	s.restart(t)
	s.Settle(t)
	return s
}

func (s *stream) restart(t *testing.T) {
	t.Helper()
	if slices.Contains(s.flags, mirror) {
		s.Process = s.node.Run(t, fmt.Sprintf("groups: {g: {source: %q, listeners: {l: {type: dbsync, snapshot: %s, params: {target: %q, schema: mirror}}}}}",
			s.from.URL, map[bool]string{true: "never", false: "initial"}[slices.Contains(s.flags, "--no-copy")], s.to.URL))
		return
	}
	s.Process = s.node.Sync(t, s.from.URL, s.to.URL, s.flags...)
}

// settle gives every change the time to go round twice, and then expects all databases to be equal.
func settle(t *testing.T, streams ...*stream) {
	t.Helper()
	for range 2 {
		for _, s := range streams {
			s.Settle(t)
		}
	}
	for _, s := range streams {
		testnode.Equal(t, s.from, s.to)
	}
}

func TestAChangeDoesNotComeBack(t *testing.T) {
	inDirections(t, usualOrAll([]direction{{pg, maria}, {lite, pg}, {maria, lite}}), func(t *testing.T, a, b *testdb.Database) {
		a.Exec(t, tables)
		forth := start(t, a, b)
		back := start(t, b, a, "--no-copy")
		for i := 1; i <= 5; i++ {
			a.Exec(t, fmt.Sprintf("UPDATE kv SET v = v + 1 WHERE id = 1; INSERT INTO log VALUES (%d)", i))
			b.Exec(t, fmt.Sprintf("UPDATE kv SET v = v + 10 WHERE id = 2; INSERT INTO log VALUES (%d)", 10*i))
		}
		settle(t, forth, back)
		a.Expect(t, "SELECT count(*), sum(v) FROM log", "11,165")
		a.Expect(t, "SELECT * FROM kv ORDER BY id", "1,5 2,50")

		// A late truncate, copy or old value would undo what came after it.
		back.Kill()
		a.Exec(t, map[bool]string{true: "DELETE FROM log", false: "TRUNCATE log"}[a.Engine == lite]+"; UPDATE kv SET v = 6 WHERE id = 1")
		forth.Settle(t)
		forth.Command(t, "listener", "resync", "default/target").Expect(t, 0)
		forth.Wait(t)
		forth.Kill()
		a.Exec(t, "INSERT INTO log VALUES (7); UPDATE kv SET v = 7 WHERE id = 1")
		b.Exec(t, "INSERT INTO log VALUES (70)")
		back.restart(t)
		back.Settle(t)
		forth.restart(t)
		settle(t, forth, back)
		a.Expect(t, "SELECT v FROM log ORDER BY v", "7 70")
		a.Expect(t, "SELECT * FROM kv ORDER BY id", "1,7 2,50")
	})
}

func TestChainsPassChangesOnAndRingsEndThem(t *testing.T) {
	t.Parallel()
	a, b, c := testdb.New(t, pg), testdb.New(t, lite), testdb.New(t, maria)
	a.Exec(t, tables)
	ab, bc := start(t, a, b), start(t, b, c)
	a.Exec(t, "INSERT INTO log VALUES (1)")
	settle(t, ab, bc)

	// One batch of the second stream holds changes of both origins.
	ca := start(t, c, a, "--no-copy")
	bc.Kill()
	for i := 1; i <= 2; i++ {
		for place, db := range []*testdb.Database{a, b, c} {
			db.Exec(t, fmt.Sprintf("INSERT INTO log VALUES (%d)", 10*i+place))
		}
		ca.Settle(t)
		ab.Settle(t)
	}
	bc.restart(t)
	settle(t, bc, ca, ab)
	a.Expect(t, "SELECT v FROM log ORDER BY v", "0 1 10 11 12 20 21 22")
}

func TestOtherListenersHearWhatIsNotSentBack(t *testing.T) {
	t.Parallel()
	a, b, c := testdb.New(t, lite), testdb.New(t, pg), testdb.New(t, lite)
	a.Exec(t, tables)
	forth := start(t, a, b)
	node := testnode.New(t)
	onB := node.Run(t, fmt.Sprintf(`groups:
  b:
    source: %s
    listeners:
      back: {type: dbsync, snapshot: never, params: {target: "%s"}}
      onward: {type: dbsync, params: {target: "%s"}}
      audit: {type: jsonl, snapshot: never, params: {path: audit.jsonl}}
`, b.URL, a.URL, c.URL))
	onB.Wait(t)
	a.Exec(t, "INSERT INTO log VALUES (4711)")
	forth.Settle(t)
	onB.Wait(t)
	for _, db := range []*testdb.Database{a, b, c} {
		db.Expect(t, "SELECT v FROM log ORDER BY v", "0 4711")
	}
	testnode.Mentions(t, testnode.Read(t, node.Dir+"/audit.jsonl"), `"after":{"v":4711}`)
}

func TestTheWayBackKnowsItsTargetThroughRestarts(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, pg, testdb.Options{})
	a, b := server.NewDatabase(t), testdb.New(t, lite)
	a.Exec(t, tables)
	forth, back := testnode.New(t), testnode.New(t)
	forth.Once(t, a.URL, b.URL).Expect(t, 0)
	back.Once(t, b.URL, a.URL, "--no-copy").Expect(t, 0)
	server.Restart(t)
	a.Exec(t, "INSERT INTO log VALUES (1)")
	forth.Once(t, a.URL, b.URL).Expect(t, 0)
	forth.Command(t, "teardown", a.URL, "--data-dir", forth.DataDir(), "--yes").Expect(t, 0)
	server.Restart(t)
	back.Once(t, b.URL, a.URL, "--no-copy").Expect(t, 0)
	a.Expect(t, "SELECT v FROM log ORDER BY v", "0 1")
}

func TestASchemaChangeDoesNotComeBack(t *testing.T) {
	inDirections(t, testdb.UsualAnd([]direction{{maria, pg}}, direction{lite, pg}, direction{pg, testdb.MySQL}), func(t *testing.T, a, b *testdb.Database) {
		a.Exec(t, tables)
		forth := start(t, a, b, mirror)
		back := start(t, b, a, mirror, "--no-copy")
		rows := 10
		migrate := func(db *testdb.Database, statements string) {
			t.Helper()
			db.Exec(t, statements)
			streams := map[*testdb.Database][]*stream{a: {forth, back}, b: {back, forth}}[db]
			for _, s := range slices.Repeat(streams, 2) {
				s.Wait(t)
			}
			for _, db := range []*testdb.Database{a, b} {
				rows++
				db.Exec(t, fmt.Sprintf("INSERT INTO kv (id) VALUES (%d)", rows))
			}
			settle(t, forth, back)
		}
		migrate(a, "ALTER TABLE kv ADD note varchar(9) DEFAULT 'none'; ALTER TABLE kv RENAME COLUMN v TO w")
		migrate(a, "CREATE TABLE late (id int PRIMARY KEY, v int); INSERT INTO late VALUES (1, 1); ALTER TABLE log RENAME TO diary")
		if a.Engine.IsMySQL() {
			// PostgreSQL has no such type, and the one in its place must not return.
			migrate(a, "ALTER TABLE kv MODIFY w bigint unsigned")
			a.Expect(t, "SELECT data_type FROM information_schema.columns WHERE table_schema = DATABASE() AND column_name = 'w'", "bigint")
		} else if a.Engine.IsPostgres() {
			migrate(a, "ALTER TABLE kv ALTER w TYPE text USING 'n' || w")
		}
		for _, statement := range []string{"followed a schema change", "new copy"} {
			if strings.Contains(back.Log(), statement) {
				t.Errorf("the way back logged %q", statement)
			}
		}

		migrate(b, "ALTER TABLE kv ADD extra int DEFAULT 3; CREATE TABLE newer (id int PRIMARY KEY)")
		migrate(b, "INSERT INTO newer VALUES (1); INSERT INTO late VALUES (2, 2); ALTER TABLE kv RENAME COLUMN extra TO more")

		// The way back finds its target two changes ahead of what it has read.
		back.Kill()
		a.Exec(t, "ALTER TABLE kv RENAME COLUMN w TO x; ALTER TABLE kv DROP COLUMN note; DROP TABLE late")
		forth.Wait(t)
		a.Exec(t, "ALTER TABLE kv RENAME COLUMN x TO y; CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (9)")
		forth.Wait(t)
		back.restart(t)
		if b.Engine.IsMySQL() {
			back.WaitHolding(t, "changes to table late were missed")
			back.Command(t, "listener", "resync", "g/l").Expect(t, 0)
		}
		migrate(a, "SELECT 1")
		a.Expect(t, "SELECT * FROM late", "9")
	})
}

func TestARepairLeavesWhatHasYetToGoBack(t *testing.T) {
	inDirections(t, []direction{{lite, pg}}, func(t *testing.T, a, b *testdb.Database) {
		a.Exec(t, tables)
		forth := start(t, a, b)
		back := start(t, b, a, "--no-copy")
		back.Kill()
		b.Exec(t, "INSERT INTO kv VALUES (3, 3)")
		repair := []string{"verify", a.URL, b.URL, "--tables", "kv", "--repair", "--timeout"}
		forth.Kill()
		forth.node.Command(t, append(repair, "1s")...).Expect(t, 1, "a stream from the target to the source did not catch up")
		b.Expect(t, "SELECT id FROM kv ORDER BY id", "1 2 3")
		forth.restart(t)
		back.restart(t)
		settle(t, forth, back)

		// sqlsync's mark keeps this from going back.
		hop := b.Rows(t, "SELECT stream, origins::json->>'source' FROM sqlsync_checkpoints")[0]
		mark := event.NewTrail(event.Hop{Stream: event.HopName(hop[0]), Source: hop[1]}).Mark()
		b.Exec(t, "SELECT pg_logical_emit_message(true, '"+mark+"', ''::text); DELETE FROM kv WHERE id = 1")
		forth.node.Command(t, append(repair, "5m")...).Expect(t, 0, "repaired")
		settle(t, forth, back)
	})
}
