// Package lifecycle_test changes running nodes through the binary: it adds and takes out listeners
// and groups, attaches and detaches tables, and gives listeners their events again.
package lifecycle_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// site is a source with the tables a and b, and a node whose group shop reads it.
type site struct {
	*testing.T
	source  *testdb.Database
	home    *testnode.Node
	process *testnode.Process
	// before comes ahead of the config's groups, and settings are further lines of the group.
	before, settings string
	// files is where the listeners write.
	files string
	// polled is set if the group reads the source without its log.
	polled bool
}

func newSite(t *testing.T, engine testdb.Engine) *site {
	t.Parallel()
	s := &site{T: t, source: testdb.New(t, engine), home: testnode.New(t), files: t.TempDir()}
	s.source.Exec(t, "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
	return s
}

// jsonl defines a listener that writes to a file of its own name.
func (s *site) jsonl(name, keys string) string {
	return fmt.Sprintf("%s: {type: jsonl, params: {path: %q}, %s}", name, filepath.Join(s.files, name), keys)
}

func dbsync(name string, target *testdb.Database, keys string) string {
	return fmt.Sprintf("%s: {type: dbsync, params: {target: %q}, %s}", name, target.URL, keys)
}

func (s *site) config(listeners ...string) string {
	source := strconv.Quote(s.source.URL)
	if s.polled {
		source = "{type: poll, params: {url: " + source + "}}"
	}
	return fmt.Sprintf("%sgroups:\n  shop:\n    source: %s\n%s    listeners:\n      %s\n", s.before, source, s.settings, strings.Join(listeners, "\n      "))
}

func (s *site) run(listeners ...string) { s.process = s.home.Run(s, s.config(listeners...)) }

func (s *site) write(listeners ...string) { s.home.Configure(s, s.config(listeners...)) }

func (s *site) command(line string) testnode.Result {
	s.Helper()
	return s.process.Command(s, strings.Fields(line)...)
}

func (s *site) reload(listeners ...string) testnode.Result {
	s.Helper()
	s.write(listeners...)
	return s.command("reload")
}

func (s *site) insert(table string, id int) {
	s.Helper()
	s.source.Exec(s, fmt.Sprintf("INSERT INTO %s VALUES (%d)", table, id))
}

func stoppedWith(queued int) func(testnode.Listener) bool {
	return func(l testnode.Listener) bool { return l.State == "stopped" && l.QueuedEvents == queued }
}

type line struct {
	ID, Op    string
	Duplicate bool `json:"possible_duplicate"`
	After     struct{ ID int }
	Source    struct{ Table string }
}

func (s *site) lines(name string) []line { return testnode.Lines[line](s, s.files, name) }

// expect waits for all listeners, and compares the whole file of one with a list such as "r:a1 c:a2".
func (s *site) expect(name, want string) {
	s.Helper()
	s.process.Wait(s)
	var got []string
	for _, l := range s.lines(name) {
		got = append(got, fmt.Sprintf("%s:%s%d", l.Op, l.Source.Table, l.After.ID))
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("listener %s has %q, want %q", name, strings.Join(got, " "), want)
	}
}

// put writes a file, and returns its path.
func (s *site) put(name, content string) string { return testnode.Write(s, s.files, name, content) }
