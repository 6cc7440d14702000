// Package node runs listener groups: it owns the data directory, wires each group's source to its
// queue and the queue to its listeners, and in a cluster answers for the other members too.
package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// Mode says how far a node runs.
type Mode int

// The modes.
const (
	// Follow runs until it is stopped, or nothing is left alive.
	Follow Mode = iota
	// Once ends when all that was committed before its start is delivered.
	Once
	// CopyOnly copies the tables, and leaves nothing on the source or in the data directory.
	CopyOnly
)

// ErrInterrupted is returned by a run that was stopped before it reached its end.
var ErrInterrupted = errors.New("interrupted before everything was delivered")

// Node is one process's groups. Its methods may be called from any goroutine until Close.
type Node struct {
	config *config.Config
	mode   Mode
	dir    *dataDir
	// groups are those that the node may run, in the order of the configuration.
	groups []localGroup
	// cluster is nil for a single node.
	cluster *membership
	// url is where the node serves HTTP, once it does.
	url atomic.Pointer[string]
	// exhausted says that a group may be spent.
	exhausted chan struct{}
}

// Open takes the data directory, makes the groups and joins the cluster, if there is one. It
// connects to no database. Run may be called once; Close comes after it has returned.
func Open(ctx context.Context, cfg *config.Config, mode Mode, log *slog.Logger) (_ *Node, err error) {
	n := &Node{config: cfg, mode: mode, exhausted: make(chan struct{}, 1)}
	if cfg.Cluster != nil {
		if mode != Follow {
			return nil, cfg.Cluster.Place.Errorf("--once is for a single node, because a cluster's members keep running: start them without it, and run sqlsync wait")
		}
		if n.cluster, err = newMembership(cfg); err != nil {
			return nil, err
		}
	}
	path := cfg.Node.DataDir
	if mode == CopyOnly {
		if path, err = os.MkdirTemp("", "sqlsync-copy-"); err != nil {
			return nil, err
		}
	}
	if n.dir, err = lockDataDir(path); err != nil {
		return nil, err
	}
	if err = n.openGroups(ctx, log); err == nil && n.cluster != nil {
		err = n.cluster.join(ctx, n.guestHandlers(false), log)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	for _, name := range n.dir.startedGroups() {
		if !slices.ContainsFunc(cfg.Groups, func(g config.Group) bool { return g.Name == name }) {
			log.Warn("the data directory holds a group that is not in the configuration, and its source may be keeping its log: add it again, or run: sqlsync teardown SOURCE --data-dir DIR --group "+name, "group", name)
		}
	}
	return n, nil
}

func (n *Node) openGroups(ctx context.Context, log *slog.Logger) error {
	var hosted []*group
	several := len(n.config.Groups) > 1
	for _, cfg := range n.config.Groups {
		if !n.config.Node.Hosts(cfg) {
			continue
		}
		g := &group{Name: cfg.Name, node: n.config.Node.Name, dir: n.dir.group(cfg.Name), mode: n.mode, onExhausted: n.nudge, log: log}
		g.defined.Store(&cfg)
		g.announce = n.mode == Follow && (several || len(cfg.Listeners) > 1 || n.cluster != nil)
		if several {
			g.log = log.With("group", cfg.Name)
		}
		hosted = append(hosted, g)
	}
	opened := make([]localGroup, len(hosted))
	err := each(hosted, func(g *group) error {
		if err := g.open(); err != nil {
			return fmt.Errorf("group %s: %w", g.Name, err)
		}
		local, err := n.host(ctx, g)
		if err != nil {
			return errors.Join(err, g.store.Close())
		}
		opened[slices.Index(hosted, g)] = local
		return nil
	})
	n.groups = slices.DeleteFunc(opened, func(g localGroup) bool { return g == nil })
	return err
}

func (n *Node) host(ctx context.Context, g *group) (localGroup, error) {
	if n.cluster == nil {
		return newSoleGroup(ctx, g)
	}
	return n.cluster.host(ctx, g)
}

func (n *Node) nudge() {
	select {
	case n.exhausted <- struct{}{}:
	default:
	}
}

// Run runs the groups as far as the mode says. The end of drain stops them after the batches in
// hand, and hands them over; the end of ctx stops them at once. drain must be derived from ctx.
func (n *Node) Run(ctx, drain context.Context) error {
	if n.mode != Follow {
		err := each(n.groups, func(g localGroup) error { return g.run(ctx, drain) })
		if err != nil && drain.Err() != nil {
			return ErrInterrupted
		}
		return err
	}
	stop, cancel := context.WithCancel(drain)
	stopped := make(chan error, 1)
	go func() { stopped <- each(n.groups, func(g localGroup) error { return g.run(ctx, stop) }) }()
	cause := n.awaitEnd(drain)
	cancel()
	return errors.Join(cause, <-stopped)
}

// awaitEnd returns nil when drain ends, or else why the node cannot go on.
func (n *Node) awaitEnd(drain context.Context) error {
	var ousted <-chan struct{}
	if n.cluster != nil {
		ousted = n.cluster.ousted.Done()
	}
	for {
		select {
		case <-drain.Done():
			return nil
		case <-ousted:
			return n.cluster.ousted.failure()
		case <-n.exhausted:
		}
		causes := make([]error, len(n.groups))
		for i, g := range n.groups {
			causes[i] = g.spent()
		}
		if !slices.Contains(causes, nil) && drain.Err() == nil {
			return errors.Join(causes...)
		}
	}
}

// Close leaves the cluster, closes the queues and gives up the data directory.
func (n *Node) Close() (err error) {
	if n.cluster != nil {
		err = n.cluster.leave()
	}
	err = errors.Join(err, each(n.groups, localGroup.close))
	if n.mode == CopyOnly {
		err = errors.Join(err, os.RemoveAll(n.dir.path))
	}
	return errors.Join(err, n.dir.unlock())
}

// LocalStatus describes the groups that this node may run, and asks no other member.
func (n *Node) LocalStatus() Status {
	s := Status{Node: n.config.Node.Name}
	for _, g := range n.groups {
		s.Groups = append(s.Groups, g.report().Group)
	}
	return s
}

// Status describes the groups, wherever they run. A member that does not answer delays it briefly.
func (n *Node) Status(ctx context.Context) Status {
	if n.cluster == nil {
		return n.LocalStatus()
	}
	return n.cluster.status(ctx)
}

// Members lists the live members by name. A single node is its own only one.
func (n *Node) Members() Members {
	if n.cluster != nil {
		return n.cluster.members()
	}
	self := Member{Name: n.config.Node.Name, ServerGroups: append([]string{}, n.config.Node.ServerGroups...), HostData: true, Roles: map[string]string{}}
	for _, g := range n.groups {
		self.Roles[g.name()] = cluster.Active.String()
	}
	return Members{Node: self.Name, Members: []Member{self}}
}

// Ready reports whether the node captures each group that it runs, and could take over the others
// that it may run.
func (n *Node) Ready() bool {
	return !slices.ContainsFunc(n.groups, func(g localGroup) bool { return !g.ready() })
}

// Wait returns once all that was committed before the call is acknowledged by every started
// listener. If ctx ends first, or that can no longer happen, the error says who is behind and why.
func (n *Node) Wait(ctx context.Context) error {
	if n.cluster != nil {
		return n.cluster.wait(ctx)
	}
	return each(n.groups, func(g localGroup) error {
		_, err := g.execute(ctx, Command{Verb: wait})
		return err
	})
}

// Execute has a group's active node carry out a command, and returns its result, if it has one.
func (n *Node) Execute(ctx context.Context, c Command) (json.RawMessage, error) {
	if n.cluster != nil {
		return n.cluster.execute(ctx, c)
	}
	if g := n.group(c.Group); g != nil {
		return g.execute(ctx, c)
	}
	return nil, unknownGroup(c.Group)
}

// group returns nil unless the node may run a group of that name.
func (n *Node) group(name string) localGroup {
	for _, g := range n.groups {
		if g.name() == name {
			return g
		}
	}
	return nil
}

// knownGroups lists the groups that any member defines.
func (n *Node) knownGroups() []config.Group {
	if n.cluster != nil {
		return n.cluster.groups()
	}
	return n.config.Groups
}
