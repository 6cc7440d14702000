package node

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestAStoppedListenerQueuesThroughARestart(t *testing.T) {
	s := newSite(t)
	n := s.start(s.alone("a"))
	n.insert(0)
	testdb.Must(t, n.do(control.StopListener, "replica"))
	testdb.Must(t, n.do(control.StopListener, "replica"))
	n.insert(1)
	n.stop()

	n = s.start(s.alone("a"))
	n.insert(2)
	n.await("two events to queue", func(g status.Group) bool {
		return g.Listeners[0].State == dispatch.Stopped && g.Listeners[0].QueuedEvents == 2
	})
	testdb.Must(t, n.do(control.StartListener, "replica"))
	testdb.Must(t, n.do(control.StartListener, "replica"))
	n.insert(0)

	refused(t, n.do(control.StopListener, "nobody"), `has no listener "nobody"`)
	refused(t, n.do(control.Handover, ""), "this node has no cluster")
}

func TestStartRevivesAListenerThatWasGivenUp(t *testing.T) {
	s := newSite(t)
	s.groups += "      fragile: {type: fuse}\n"
	n, blown := s.start(s.alone("a")), filepath.Join(s.dir, "blown")
	n.insert(0)
	testdb.Must(t, os.WriteFile(blown, nil, 0o600))
	s.source.Exec(t, "INSERT INTO items DEFAULT VALUES")
	refused(t, n.Wait(s.patiently()), "the fuse is blown")
	n.await("the listener to be dead", func(g status.Group) bool { return g.Listeners[1].Connection == connection.Dead })

	testdb.Must(t, os.Remove(blown))
	testdb.Must(t, n.do(control.StartListener, "fragile"))
	n.insert(0)
}

func TestStartRevivesASourceThatWasGivenUp(t *testing.T) {
	s := newSite(t)
	// The second group keeps the process alive.
	s.groups += "    reconnect: {give_up_after: 1}\n  other: {source: 'sqlite:other.db', listeners: {l: {type: fuse}}}\n"
	other, away := filepath.Join(s.dir, "other.db"), filepath.Join(s.dir, "away.db")
	s.source.Exec(t, "VACUUM INTO '"+other+"'")
	s.source.Exec(t, "VACUUM INTO '"+away+"'")
	cfg := s.alone("a")
	cfg.Groups[0].Source = "sqlite:late.db"
	n := s.start(cfg)
	n.await("the source to be dead", func(g status.Group) bool { return g.Source.Connection == connection.Dead })

	testdb.Must(t, os.Rename(away, filepath.Join(s.dir, "late.db")))
	testdb.Must(t, n.do(control.StartListener, "replica"))
	testdb.Must(t, n.Wait(s.patiently()))
	if got := s.target.Value(t, "SELECT count(*) FROM items"); got != "1" {
		t.Errorf("the target has %s rows", got)
	}
}
