// Package gossip tells who is in the cluster, and what each member says of itself. It has no
// quorum: each side of a partition sees the other as gone.
package gossip

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/logging"
)

const (
	// maxName is the most bytes in the name of a node or a cluster, which must fit into packets.
	maxName = 128
	// leaveTimeout bounds the wait for word of a departure to go out.
	leaveTimeout = 300 * time.Millisecond
)

// Config is what Start needs. Cluster, Name, Bind and Keys are required.
type Config struct {
	Cluster, Name string
	// Bind is the host and port for UDP and TCP. Advertise is where others reach it, if that differs.
	Bind, Advertise string
	// Peers are addresses of other members, and may include this one's.
	Peers   []string
	Keys    *crypto.Keyring
	Profile Profile
	// Groups is the first announcement, which SetGroup changes.
	Groups map[string]GroupState
	Log    *slog.Logger
}

// Gossip is this node's membership. It is safe for concurrent use.
type Gossip struct {
	config   Config
	log      *slog.Logger
	list     *memberlist.Memberlist
	changed  flow.Signal
	revised  flow.Bell // this node has something new to say
	outdated flow.Bell // another has
	stop     func()
	running  sync.WaitGroup
	close    func() error

	mu       sync.Mutex // never held while calling memberlist
	self     *node
	nodes    map[string]*node // self among them
	dialling map[string]bool
	problems map[string]string // by the address or peer that has them
	twin     *twin
	taken    error
}

// Start joins the cluster. It tries each peer once before it returns, and keeps trying those
// that are missing. If a running member has this node's name, the error is a *DuplicateNameError.
func Start(ctx context.Context, config Config) (*Gossip, error) {
	instance := make([]byte, instanceSize)
	_, _ = rand.Read(instance) // never fails
	self := &node{
		meta: meta{hex.EncodeToString(instance), time.Now().UnixMicro(), 1},
		said: announcement{1, config.Profile, map[string]GroupState{}}.clone(),
	}
	maps.Copy(self.said.Groups, config.Groups)
	g := &Gossip{
		config: config, log: logging.Sparse(config.Log), revised: flow.NewBell(), outdated: flow.NewBell(),
		self: self, nodes: map[string]*node{config.Name: self},
		dialling: map[string]bool{}, problems: map[string]string{},
	}
	settings, err := g.settings()
	if err != nil {
		return nil, err
	}
	if g.list, err = memberlist.Create(settings); err != nil {
		return nil, fmt.Errorf("cannot gossip on %s: %w: set cluster.bind to a free port on an address of this machine", config.Bind, err)
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	g.stop, g.close = stop, sync.OnceValue(g.leave)

	var joining sync.WaitGroup
	g.seek(ctx, &joining)
	joining.Wait()
	g.checkName(true)
	if err := errors.Join(g.Err(), ctx.Err()); err != nil {
		stop()
		return nil, errors.Join(err, g.list.Shutdown())
	}
	g.running.Go(func() { g.keepJoined(running) })
	g.running.Go(func() { g.keepAnnouncing(running) })
	return g, nil
}

func (g *Gossip) settings() (*memberlist.Config, error) {
	for _, name := range []string{g.config.Cluster, g.config.Name} {
		if name == "" || len(name) > maxName {
			return nil, fmt.Errorf("%q cannot name a node or a cluster: choose a name of 1 to %d bytes", name, maxName)
		}
	}
	for _, peer := range g.config.Peers {
		if _, err := link.Beside(peer); err != nil {
			return nil, err
		}
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label = g.config.Name, g.config.Cluster
	var err error
	if c.BindAddr, c.BindPort, err = resolve(g.config.Bind); err != nil {
		return nil, err
	}
	if c.AdvertisePort = c.BindPort; g.config.Advertise != "" {
		if c.AdvertiseAddr, c.AdvertisePort, err = resolve(g.config.Advertise); err != nil {
			return nil, err
		}
	}
	if net.ParseIP(c.AdvertiseAddr).IsUnspecified() || c.AdvertiseAddr == "" && c.BindAddr == "::" {
		return nil, errors.New("other members cannot reach a wildcard address: set cluster.advertise to an address of this machine")
	}
	keys := g.config.Keys.GossipKeys()
	if c.Keyring, err = memberlist.NewKeyring(keys, keys[0]); err != nil {
		return nil, err
	}
	// These notice a dead or frozen member in about 1.5 seconds.
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = 200*time.Millisecond, 100*time.Millisecond, 50*time.Millisecond
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 5, 1, 2
	c.TCPTimeout, c.PushPullInterval = time.Second, 2*time.Second
	c.DeadNodeReclaimTime = time.Nanosecond // zero would be never
	c.EnableCompression = false             // it costs more than it saves on packets this small
	hooks := delegate{g}
	c.Delegate, c.Events, c.Merge, c.Conflict = hooks, hooks, hooks, hooks
	c.Logger = log.New(logging.Lines(g.report), "", 0)
	return c, nil
}

func resolve(address string) (ip string, port int, err error) {
	if _, err := link.Beside(address); err != nil {
		return "", 0, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", 0, fmt.Errorf("cannot resolve %q: %w: check the host's name, or write its IP address", address, err)
	}
	if resolved.IP == nil {
		resolved.IP = net.IPv4zero
	}
	return resolved.IP.String(), resolved.Port, nil
}

// Close tells the others that this node leaves, and stops. Calling it again is harmless.
func (g *Gossip) Close() error { return g.close() }

func (g *Gossip) leave() error {
	g.stop()
	g.running.Wait()
	// Leaving under a name that is another's would have the others drop that one.
	if g.Err() == nil {
		_ = g.list.Leave(leaveTimeout) // those who miss it notice the silence
	}
	return g.list.Shutdown()
}

// Self returns this node.
func (g *Gossip) Self() Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.self.member(g.config.Name)
}

// Members returns the live members by name, this node among them.
func (g *Gossip) Members() (members []Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.nodes)) {
		if n := g.nodes[name]; n.alive() && n.said.Revision > 0 {
			members = append(members, n.member(name))
		}
	}
	return members
}

func (n *node) member(name string) Member {
	said := n.said.clone()
	beside, _ := link.Beside(n.address) // its owner has checked it
	return Member{name, n.instance, n.address, beside, said.Profile, said.Groups}
}

// Changed returns a channel that is closed when the members, what they say, or Err next change.
// Take it before looking at them.
func (g *Gossip) Changed() <-chan struct{} { return g.changed.Next() }

// SetGroup announces this node's part in a group. It does not wait, and repeating it costs nothing.
func (g *Gossip) SetGroup(name string, state GroupState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if old, known := g.self.said.Groups[name]; known && old == state {
		return
	}
	g.self.said.Groups[name] = state
	g.revise()
}

// RemoveGroup announces that this node no longer knows a group.
func (g *Gossip) RemoveGroup(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.self.said.Groups, name)
	g.revise()
}

// SetProfile announces a change of this node's configuration.
func (g *Gossip) SetProfile(profile Profile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	profile.ServerGroups = slices.Clone(profile.ServerGroups)
	g.self.said.Profile = profile
	g.revise()
}

// revise has the others fetch what this node now says. The caller holds mu.
func (g *Gossip) revise() {
	g.self.revision++
	g.self.said.Revision = g.self.revision
	g.changed.Raise()
	g.revised.Ring()
}

func (g *Gossip) keepAnnouncing(ctx context.Context) {
	for {
		select {
		case <-g.revised:
			_ = g.list.UpdateNode(time.Nanosecond) // the broadcast goes on after the wait has timed out
		case <-ctx.Done():
			return
		}
	}
}
