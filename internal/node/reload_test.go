package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestEveryMemberAddsAndDropsAGroup(t *testing.T) {
	hosts := []string{"a", "b", "c"}
	s := newSite(t, append(hosts, "client")...)
	client := s.start(s.member("client", "host_data: false", ""))
	for _, name := range hosts {
		s.start(s.member(name, "", s.groups))
	}
	client.insert(0)
	reload := func(groups string, wantGroups int) {
		t.Helper()
		for _, name := range hosts {
			s.member(name, "", groups)
		}
		testdb.Eventually(t, "all members to be known", func() error { return count("members", len(client.Members().Members), 4) })
		reloaded, err := client.Reload(s.patiently(), control.ReloadOptions{})
		if testdb.Must(t, err); len(reloaded) != 4 || len(reloaded[2].Changes) != 1 || len(reloaded[3].Changes) != 0 {
			t.Fatalf("the reload did %+v", reloaded)
		}
		testdb.Eventually(t, "the change to be known", func() error {
			all := client.Status(t.Context())
			for _, g := range all.Groups {
				if !g.Redundant || strings.Contains(strings.Join(all.Problems, ""), "differ") {
					return fmt.Errorf("the status is %+v", all)
				}
			}
			return count("groups", len(all.Groups), wantGroups)
		})
		client.insert(0)
	}
	target := testdb.New(t, testdb.SQLite)
	both := s.groups + fmt.Sprintf("  second: {source: %q, listeners: {l: {type: dbsync, params: {target: %q}}}}\n", s.source.URL, target.URL)
	reload(both, 2)
	reload(s.groups, 1)
	reload(both, 2)
	if got := target.Value(t, "SELECT count(*) FROM items"); got != "5" {
		t.Errorf("the second target has %s rows", got)
	}
}

func count(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("there are %d %s, want %d", got, what, want)
	}
	return nil
}

func TestAReloadRotatesTheKeyOfAnEncryptedQueue(t *testing.T) {
	s := newSite(t)
	first, second := crypto.GenerateKey().Reveal(), crypto.GenerateKey().Reveal()
	file := config.File{Path: filepath.Join(s.dir, "a.yaml"), KeyFile: filepath.Join(s.dir, "key"), Text: []byte("node: {encrypt_queue: true}\n" + s.groups)}
	useKeys := func(keys ...string) {
		testdb.Must(t, os.WriteFile(file.KeyFile, []byte(strings.Join(keys, "\n")), 0o600))
	}
	useKeys(first)
	cfg, err := file.Load()
	testdb.Must(t, err)
	n := s.start(cfg)
	reload := func() error {
		_, err := n.Reload(s.patiently(), control.ReloadOptions{})
		return err
	}
	n.insert(0)
	testdb.Must(t, n.do(control.StopListener, "replica"))
	n.insert(1)
	n.await("the event to be queued", func(g status.Group) bool { return g.Listeners[0].QueuedEvents == 1 })

	useKeys(second)
	refused(t, reload(), "keep the old key")
	useKeys(second, first)
	testdb.Must(t, reload())
	useKeys(second)
	testdb.Must(t, reload())
	testdb.Must(t, n.do(control.StartListener, "replica"))
	n.insert(0)
}

func TestAWaitOutlastsAReloadOfItsListener(t *testing.T) {
	s := newSite(t)
	n := s.start(s.alone("a"))
	n.insert(0)
	n.stop()

	// A parameter that cannot be decrypted holds the listener, and with it the wait.
	locked := crypto.NewKeyring(crypto.GenerateKey()).Encrypt(s.target.URL)
	n = s.start(s.load("a", "", strings.Replace(s.groups, s.target.URL, locked, 1)))
	s.source.Exec(t, "INSERT INTO items DEFAULT VALUES")
	waited := make(chan error, 1)
	go func() { waited <- n.Wait(s.patiently()) }()
	n.await("the event to be queued", func(g status.Group) bool { return g.Listeners[0].QueuedEvents == 1 })
	s.alone("a")
	_, err := n.Reload(s.patiently(), control.ReloadOptions{})
	testdb.Must(t, err)
	testdb.Must(t, <-waited)
	if got := s.target.Value(t, "SELECT count(*) FROM items"); got != "3" {
		t.Errorf("the wait ended with %s rows on the target", got)
	}
}
