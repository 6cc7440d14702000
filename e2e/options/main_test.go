// Package options tests the options of listeners and tables, through the built binary.
package options

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// group is a source with two listeners that have the same options: replica, and the jsonl file.
type group struct {
	*testnode.Pair
	// read counts the file's events that a test has had.
	read int
}

func newGroup(t *testing.T, from, to testdb.Engine, schema string) *group {
	g := &group{Pair: testnode.NewPair(t, from, to)}
	g.Source.Exec(t, schema)
	return g
}

func (g *group) config(options string) string {
	return fmt.Sprintf(`groups:
  shop:
    source: %q
    listeners:
      replica: {type: dbsync, params: {target: %q}, %s}
      file: {type: jsonl, params: {path: events.jsonl}, %[3]s}
`, g.Source.URL, g.Target.URL, options)
}

func (g *group) start(options string) { g.Start(g.config(options)) }

func (g *group) reload(options string) {
	g.Helper()
	g.Node.Configure(g.T, g.config(options))
	g.Command("reload").Expect(g.T, 0)
}

// change commits on the source, and waits for both listeners.
func (g *group) change(statements string) {
	g.Helper()
	g.Source.Exec(g.T, statements)
	g.Process.Settle(g.T)
}

// alike compares the answers of the source and the target.
func (g *group) alike(onSource, onTarget string) {
	g.Helper()
	if want, got := g.Source.Rows(g.T, onSource), g.Target.Rows(g.T, onTarget); !slices.EqualFunc(want, got, slices.Equal) {
		g.Fatalf("%s gives %.300q, want %.300q", onTarget, got, want)
	}
}

type envelope struct {
	ID, Op        string
	Before, After map[string]json.RawMessage
	Source        struct{ Table string }
}

// expect compares the file's new events, each as op, table and id, and returns them.
func (g *group) expect(want ...string) (events []envelope) {
	g.Helper()
	var got []string
	for _, e := range testnode.Lines[envelope](g, g.Node.Dir, "events.jsonl")[g.read:] {
		if g.read++; e.Op == "s" { // when a source notices a schema change is up to it
			continue
		}
		row := e.After
		if row == nil {
			row = e.Before
		}
		events, got = append(events, e), append(got, fmt.Sprintf("%s %s %s", e.Op, e.Source.Table, row["id"]))
	}
	if !slices.Equal(got, want) {
		g.Fatalf("the file got %q, want %q", got, want)
	}
	return events
}

// bothHold waits until each listener holds for a cause, with so many events queued.
func (g *group) bothHold(cause string, queued int) {
	g.Helper()
	g.Process.WaitStatus(g.T, "both listeners to hold", func(s testnode.Status) bool {
		return !slices.ContainsFunc(s.Groups[0].Listeners, func(l testnode.Listener) bool {
			return l.State != "holding" || !strings.Contains(l.Error, cause) || l.QueuedEvents < queued
		})
	})
}

// directions come from each kind of source.
var directions = testdb.UsualAnd([]testnode.Direction{{testdb.Postgres, testdb.Postgres}, {testdb.SQLite, testdb.SQLite}}, []testnode.Direction{
	{testdb.MariaDB, testdb.MariaDB}, {testdb.MySQL, testdb.Postgres}, {testdb.Postgres, testdb.MySQL}, {testdb.MySQL, testdb.MySQL},
}...)

func inDirections(t *testing.T, test func(t *testing.T, g *group)) {
	testnode.InDirections(t, directions, func(p *testnode.Pair) { test(p.T, &group{Pair: p}) })
}
