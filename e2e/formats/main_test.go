// Package formats tests that sqlsync opens what earlier versions have stored, and goes on from it.
// testdata/formats/README.md describes the files.
package formats

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testformat"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

const (
	configFile = "sqlsync.yaml"
	keyFile    = "sqlsync.key"
	queueDir   = "sqlsync-data/groups/g/queue"
)

// site is a folder with all of a group, g: its config, data directory, source and target.
type site struct {
	*testnode.Pair
	dir     string
	content strings.Builder
}

func newSite(t *testing.T, dir string) *site {
	s := &site{dir: dir}
	s.Pair = testnode.PairOf(t, testdb.OpenSQLite(t, s.path("source.db")), testdb.OpenSQLite(t, s.path("target.db")))
	s.Node.Dir = dir
	if key, err := os.ReadFile(s.path(keyFile)); err == nil {
		s.useKey(string(key))
	}
	return s
}

// checkSite is for a set of files that is a site. What open notes is its content.
func checkSite(t *testing.T, name string, record, open func(*site)) {
	t.Parallel()
	testformat.Golden{
		Name: name,
		Record: func(t *testing.T, dir string) {
			record(newSite(t, dir))
			// The queue's reserve is megabytes of noise, which it makes again.
			testdb.Must(t, os.RemoveAll(filepath.Join(dir, queueDir, "reserve")))
		},
		Open: func(t *testing.T, dir string) string {
			s := newSite(t, dir)
			open(s)
			return s.content.String()
		},
	}.Check(t)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) useKey(key string) { s.Node.Env = []string{"SQLSYNC_KEY=" + key} }

// addKey gives the site a key file.
func (s *site) addKey() {
	key := testnode.NewKey(s)
	testnode.Write(s, s.dir, keyFile, key+"\n")
	s.useKey(key)
}

// configure writes the config file. The rest may go on with keys of the node's section.
func (s *site) configure(rest string) { s.Node.Configure(s, "  name: golden\n"+rest) }

func (s *site) run() *testnode.Process {
	s.Process = s.Node.Start(s, "run", "-c", configFile)
	return s.Process
}

func (s *site) listeners(verb string, names ...string) {
	s.Helper()
	for _, name := range names {
		s.Process.Obeys(s, "listener", verb, "g/"+name)
	}
}

// awaitQueued waits until the first listener, which is stopped, has so many events before it.
func (s *site) awaitQueued(events int) {
	s.Helper()
	s.Process.WaitStatus(s, fmt.Sprint(events, " queued events"), func(status testnode.Status) bool {
		return status.Listener().State == "stopped" && status.Listener().QueuedEvents == events
	})
}

// expectNoMending fails the test if equal tables may be owed to a new copy, or to a conflict.
func (s *site) expectNoMending() {
	s.Helper()
	for _, l := range s.Process.Status(s).Groups[0].Listeners {
		for _, table := range l.Tables {
			if table.Copied != 0 || l.Conflicts != 0 {
				s.Errorf("listener %s has copied %d rows of %s, and counts %d conflicts", l.Name, table.Copied, table.Name, l.Conflicts)
			}
		}
	}
}

var padding = regexp.MustCompile(`x{100,}`)

// note adds a line to the content.
func (s *site) note(format string, args ...any) {
	line := padding.ReplaceAllStringFunc(fmt.Sprintf(format, args...), func(run string) string { return fmt.Sprintf("(%d times x)", len(run)) })
	s.content.WriteString(line + "\n")
}

// noteTarget notes the target's rows, or a digest of many.
func (s *site) noteTarget() {
	tables, err := testnode.Tables(s.Target)
	testdb.Must(s, err)
	for _, table := range tables {
		rows := testnode.Dump(s, s.Target, table)
		if len(rows) > 20 {
			rows = []string{fmt.Sprintf("%d rows, %x", len(rows), sha256.Sum256([]byte(strings.Join(rows, "\n"))))}
		}
		for _, row := range rows {
			s.note("target %s %s", table, row)
		}
	}
}

// noteJournal notes what the jsonl listener has written, without the ids and times that today's run may choose.
func (s *site) noteJournal() {
	type line struct {
		Op            string
		Before, After json.RawMessage
		Source        struct{ Table string }
	}
	for _, l := range testnode.Lines[line](s, s.dir, "journal.jsonl") {
		s.note("journal %s %s %s %s", l.Op, l.Source.Table, l.Before, l.After)
	}
}

// end stops the node, and removes the journal, so that it will hold just what is still to come.
func (s *site) end() {
	s.Helper()
	s.Process.Stop(s)
	testdb.Must(s, os.RemoveAll(s.path("journal.jsonl")))
}
