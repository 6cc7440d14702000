package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

func TestMain(m *testing.M) {
	listener.Register("fuse", func(_ context.Context, params listener.Params) (listener.Listener, error) {
		return fuse(filepath.Join(params.Dir, "blown")), nil
	})
	testdb.Main(m)
}

// fuse is a listener that fails for good while its file exists.
type fuse string

func (f fuse) ProcessEvents(context.Context, event.Batch) error {
	if _, err := os.Stat(string(f)); err == nil {
		return connection.Fatal(errors.New("the fuse is blown"))
	}
	return nil
}

func refused(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want an error with %q", err, phrase)
	}
}

// site is a source, a target, and the folder of the nodes between them.
type site struct {
	t              *testing.T
	dir            string
	key            crypto.Key
	source, target *testdb.Database
	// groups is the end of each config, which stops inside the listeners of the group shop.
	groups string
	// addresses gives where each member gossips.
	addresses map[string]string
}

func newSite(t *testing.T, members ...string) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), key: crypto.GenerateKey(), source: testdb.New(t, testdb.SQLite), target: testdb.New(t, testdb.SQLite), addresses: map[string]string{}}
	s.source.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY); INSERT INTO items DEFAULT VALUES")
	s.groups = fmt.Sprintf("groups:\n  shop:\n    source: %q\n    listeners:\n      replica: {type: dbsync, params: {target: %q}}\n", s.source.URL, s.target.URL)
	for _, name := range members {
		s.addresses[name] = testdb.Ports(t).String()
	}
	return s
}

// alone returns the config of a single node.
func (s *site) alone(name string) *config.Config { return s.load(name, "", s.groups) }

// member returns the config of a member, whose node section ends with the given keys.
func (s *site) member(name, nodeKeys, groups string) *config.Config {
	var peers []string
	for _, address := range s.addresses {
		peers = append(peers, fmt.Sprintf("%q", address))
	}
	slices.Sort(peers)
	return s.load(name, nodeKeys, fmt.Sprintf("cluster: {bind: %q, peers: [%s], key: %s}\n%s", s.addresses[name], strings.Join(peers, ", "), s.key.Reveal(), groups))
}

func (s *site) load(name, nodeKeys, rest string) *config.Config {
	s.t.Helper()
	path := filepath.Join(s.dir, name+".yaml")
	testdb.Must(s.t, os.WriteFile(path, fmt.Appendf(nil, "node: {name: %s, data_dir: %[1]s, %s}\n%s", name, nodeKeys, rest), 0o600))
	cfg, err := config.File{Path: path}.Load()
	testdb.Must(s.t, err)
	return cfg
}

func (s *site) log(name string) *slog.Logger {
	return slog.New(slog.NewTextHandler(s.t.Output(), nil)).With("at", name)
}

// run takes a node to the end that it comes to by itself.
func (s *site) run(cfg *config.Config, mode config.Mode) error {
	n, err := Open(s.t.Context(), cfg, mode, s.log(cfg.Node.Name))
	if err != nil {
		return err
	}
	ctx := s.patiently()
	return errors.Join(n.Run(ctx, ctx), n.Close())
}

func (s *site) patiently() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	s.t.Cleanup(cancel)
	return ctx
}

// running is a node that runs until stop.
type running struct {
	*Node
	*site
	stop func()
}

func (s *site) start(cfg *config.Config) running {
	s.t.Helper()
	n, err := Open(s.t.Context(), cfg, config.Follow, s.log(cfg.Node.Name))
	testdb.Must(s.t, err)
	drain, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- n.Run(context.Background(), drain) }()
	stop := sync.OnceFunc(func() {
		cancel()
		testdb.Must(s.t, errors.Join(<-done, n.Close()))
	})
	s.t.Cleanup(stop)
	return running{n, s, stop}
}

// insert adds a row to the source, waits, and checks how many rows the target then lacks.
func (r running) insert(missing int) {
	r.t.Helper()
	r.source.Exec(r.t, "INSERT INTO items DEFAULT VALUES")
	testdb.Must(r.t, r.Wait(r.patiently()))
	if got, want := r.target.Value(r.t, "SELECT count(*) FROM items"), r.source.Value(r.t, fmt.Sprint("SELECT count(*) - ", missing, " FROM items")); got != want {
		r.t.Fatalf("the target has %s rows, want %s", got, want)
	}
}

func (r running) do(verb control.Verb, listener string) error {
	_, err := r.Execute(r.patiently(), control.Command{Verb: verb, Group: "shop", Listener: listener})
	return err
}

func (r running) await(what string, condition func(status.Group) bool) (group status.Group) {
	r.t.Helper()
	testdb.Eventually(r.t, what, func() error {
		all := r.Status(r.t.Context())
		if len(all.Groups) > 0 {
			if group = all.Groups[0]; condition(group) {
				return nil
			}
		}
		return fmt.Errorf("the status is %+v", all)
	})
	return group
}

func (r running) awaitProblem(phrase string) {
	r.t.Helper()
	r.await(phrase, func(g status.Group) bool { return strings.Contains(strings.Join(g.Problems, "\n"), phrase) })
}

func redundant(g status.Group) bool { return g.Redundant }
