// Package options tests the options of listeners and tables, through the built binary.
package options

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// group is a source with two listeners that have the same options: replica, and the jsonl file.
type group struct {
	*testing.T
	node           *testnode.Node
	source, target *testdb.Database
	*testnode.Process
	// read counts the file's events that a test has had.
	read int
}

func newGroup(t *testing.T, from, to testdb.Engine, schema string) *group {
	g := &group{T: t, node: testnode.New(t), source: testdb.New(t, from), target: testdb.New(t, to)}
	g.source.Exec(t, schema)
	return g
}

func (g *group) config(options string) string {
	return fmt.Sprintf(`groups:
  shop:
    source: %q
    listeners:
      replica: {type: dbsync, params: {target: %q}, %s}
      file: {type: jsonl, params: {path: events.jsonl}, %[3]s}
`, g.source.URL, g.target.URL, options)
}

func (g *group) start(options string) { g.Process = g.node.Run(g.T, g.config(options)) }

func (g *group) command(args ...string) testnode.Result {
	g.Helper()
	return g.node.Command(g.T, append(args, "--addr", g.Addr(g.T))...)
}

func (g *group) reload(options string) {
	g.Helper()
	g.node.Configure(g.T, g.config(options))
	g.command("reload").Expect(g.T, 0)
}

// change commits on the source, and waits for both listeners.
func (g *group) change(statements string) {
	g.Helper()
	g.source.Exec(g.T, statements)
	g.Settle(g.T)
}

// equal compares the answers of the source and the target.
func (g *group) equal(onSource, onTarget string) {
	g.Helper()
	if want, got := g.source.Rows(g.T, onSource), g.target.Rows(g.T, onTarget); !slices.EqualFunc(want, got, slices.Equal) {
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
	data, err := os.ReadFile(filepath.Join(g.node.Dir, "events.jsonl"))
	if err != nil && !os.IsNotExist(err) {
		g.Fatal(err)
	}
	var got []string
	for _, line := range slices.Collect(bytes.Lines(data))[g.read:] {
		var e envelope
		if err := json.Unmarshal(line, &e); err != nil {
			g.Fatal(err)
		}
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
	g.WaitStatus(g.T, "both listeners to hold", func(s testnode.Status) bool {
		return !slices.ContainsFunc(s.Groups[0].Listeners, func(l testnode.Listener) bool {
			return l.State != "holding" || !strings.Contains(l.Error, cause) || l.QueuedEvents < queued
		})
	})
}

// inDirections runs a test from each kind of source.
func inDirections(t *testing.T, test func(t *testing.T, from, to testdb.Engine)) {
	t.Parallel()
	directions := [][2]testdb.Engine{{testdb.Postgres, testdb.Postgres}, {testdb.SQLite, testdb.SQLite}}
	if testdb.Full() {
		directions = append(directions, [][2]testdb.Engine{
			{testdb.MariaDB, testdb.MariaDB}, {testdb.MySQL, testdb.Postgres}, {testdb.Postgres, testdb.MySQL}, {testdb.MySQL, testdb.MySQL},
		}...)
	}
	for _, d := range directions {
		t.Run(fmt.Sprintf("%s to %s", d[0], d[1]), func(t *testing.T) {
			t.Parallel()
			test(t, d[0], d[1])
		})
	}
}
