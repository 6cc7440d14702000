package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const group = "shop"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// site is a cluster with real gossip, mirror and arbiter around a fake source and target.
type site struct {
	t          *testing.T
	dir        string
	key        crypto.Key
	redundancy int
	counted    bool
	options    eventqueue.Options
	peers      []string
	leases     *arbiter.Arbiter
	databases
}

func newSite(t *testing.T, redundancy int) *site {
	s := &site{t: t, dir: t.TempDir(), key: crypto.GenerateKey(), redundancy: redundancy}
	s.leases = s.openArbiter()
	return s
}

func (s *site) openArbiter() *arbiter.Arbiter {
	a, err := arbiter.New(arbiter.Config{URL: "sqlite:leases.db", Dir: s.dir, Create: true, Cluster: "test", Group: group})
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, a.Close()) })
	return a
}

func (s *site) lease() (lease election.Lease) {
	testdb.Eventually(s.t, "the lease is read", func() (err error) {
		lease, _, err = s.leases.Read(s.t.Context())
		return err
	})
	return lease
}

func (s *site) removeLease() {
	testdb.Eventually(s.t, "the lease is removed", func() error { return s.leases.Remove(s.t.Context()) })
}

// node outlives its processes, as its data directory does.
type node struct {
	*site
	*cluster.Coordinator
	name, dir string
	key       crypto.Key
	arbiter   *faultyArbiter
	store     *mirror.Store
	stop      func()

	stream atomic.Value // string
	term   atomic.Pointer[cluster.Term]
	// failsChecks keeps the node's pipelines from starting the stream.
	failsChecks bool
	stopCapture atomic.Bool
}

func (s *site) newNode(name string) *node {
	n := &node{site: s, name: name, dir: s.t.TempDir(), key: s.key}
	n.stream.Store("")
	return n
}

func (s *site) start(names ...string) (nodes []*node) {
	for _, name := range names {
		nodes = append(nodes, s.newNode(name).start())
	}
	return nodes
}

var hosts atomic.Int32

// newHost returns a loopback host that nothing else uses, so that both of a member's ports are free.
func newHost() string {
	i := int(hosts.Add(1))
	return fmt.Sprintf("127.%d.%d.%d", 128+i/250%100, os.Getpid()%256, 1+i%250)
}

func (n *node) start() *node {
	t, keys := n.t, crypto.NewKeyring(n.key)
	host := newHost()
	server, err := link.Listen(host+":7947", keys, nil)
	check(t, err)
	g, err := gossip.Start(t.Context(), gossip.Config{Cluster: "test", Name: n.name, Bind: host + ":7946", Peers: n.peers, Keys: keys, Profile: gossip.Profile{HostData: true}})
	check(t, err)
	store, err := mirror.OpenStore(filepath.Join(n.dir, "queue"), n.options)
	check(t, err)
	n.store, n.arbiter = store, &faultyArbiter{Arbiter: n.openArbiter()}
	member := cluster.NewMember(cluster.MemberConfig{Gossip: g, Server: server, Client: link.NewClient(keys), Keys: keys, Peers: n.peers})
	c := member.Coordinate(cluster.Config{Group: group, Redundancy: n.redundancy, Counted: n.counted, NewStream: "stream of " + n.name, Store: store, Arbiter: n.arbiter, Host: n})
	n.Coordinator, n.peers = c, append(n.peers, host+":7946")

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	n.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		check(t, server.Close(), g.Close(), store.Close())
	})
	t.Cleanup(n.stop)
	return n
}

// crash ends the node without its giving the lease up.
func (n *node) crash() {
	n.arbiter.down.Store(true)
	n.stop()
}

var errDown = errors.New("the arbiter is down")

type faultyArbiter struct {
	cluster.Arbiter
	down, loseAnswer atomic.Bool
}

func (a *faultyArbiter) Read(ctx context.Context) (election.Lease, time.Duration, error) {
	if a.down.Load() {
		return election.Lease{}, 0, errDown
	}
	return a.Arbiter.Read(ctx)
}

func (a *faultyArbiter) Swap(ctx context.Context, old, next election.Lease, ttl time.Duration, record []byte) (election.Lease, error) {
	if a.down.Load() {
		return old, errDown
	}
	written, err := a.Arbiter.Swap(ctx, old, next, ttl, record)
	if err == nil && a.loseAnswer.Swap(false) {
		return old, errDown
	}
	return written, err
}

func (s *site) until(what string, holds func() bool) {
	s.t.Helper()
	testdb.Eventually(s.t, what, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("the lease is %+v", s.lease())
	})
}

// settle waits until the nodes agree on an active, which is redundant if it can be.
func (s *site) settle(nodes ...*node) (active, standby *node) {
	s.t.Helper()
	testdb.Eventually(s.t, "the nodes settle", func() error {
		var all []cluster.Status
		active, standby = nil, nil
		for _, n := range nodes {
			status := n.Status()
			if all = append(all, status); status.Problem != "" || status.Active != all[0].Active {
				return fmt.Errorf("%+v", all)
			} else if status.Role == cluster.Active && (status.Redundant || s.redundancy == 0 || len(nodes) == 1) {
				active = n
			} else if status.Role == cluster.Standby {
				standby = n
			}
		}
		if active == nil || standby == nil && s.redundancy > 0 && len(nodes) > 1 {
			return fmt.Errorf("%+v", all)
		}
		return nil
	})
	return active, standby
}

func (n *node) reports(words string) {
	n.t.Helper()
	n.until(n.name+" reports: "+words, func() bool { return strings.Contains(n.Status().Problem, words) })
}

// flows commits some transactions, and waits until all are delivered and released.
func (s *site) flows() {
	s.t.Helper()
	head := s.commit(5)
	s.until("all is delivered and released", func() bool { return s.progress() == [2]uint64{head, head} })
}

// backlog stops the target, and waits until the source has forgotten what the target lacks.
func (s *site) backlog() {
	s.t.Helper()
	s.targetDown.Store(true)
	head := s.commit(20)
	s.until("the backlog is released", func() bool { return s.progress()[1] == head })
}

func without(nodes []*node, gone ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(gone, n) })
}
