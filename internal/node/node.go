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
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/connection"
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
	// OnReload, if it is set before Run, is called with each configuration that a reload has applied.
	OnReload func(*config.Config)

	name   string
	mode   Mode
	dir    *dataDir
	log    *slog.Logger
	config atomic.Pointer[config.Config]
	groups roster
	// cluster is nil for a single node.
	cluster *membership
	// url is where the node serves HTTP, once it does.
	url atomic.Pointer[string]
	// exhausted says that a group may be spent.
	exhausted chan struct{}

	// following ends once the groups run, stopping when they are to stop, and abandoned when
	// they are to drop the batches in hand.
	following, stopping, abandoned ending
	// left ends when Run returns.
	left ending
	// changing is held to reload, and to stop.
	changing sync.Mutex
	// reloadedAt is when a reload was last applied, if one was.
	reloadedAt atomic.Pointer[time.Time]
	// reloadProblem says why the last reload failed. It is nil if it did not.
	reloadProblem atomic.Pointer[string]
}

// Open takes the data directory, makes the groups and joins the cluster, if there is one. It
// connects to no database. Run may be called once; Close comes after it has returned.
func Open(ctx context.Context, cfg *config.Config, mode Mode, log *slog.Logger) (_ *Node, err error) {
	n := &Node{
		name: cfg.Node.Name, mode: mode, log: log, exhausted: make(chan struct{}, 1),
		left: newEnding(), following: newEnding(), stopping: newEnding(), abandoned: newEnding(),
	}
	n.config.Store(cfg)
	if cfg.Cluster != nil {
		if mode != Follow {
			return nil, cfg.Cluster.Place.Errorf("--once is for a single node, because a cluster's members keep running: start them without it, and run sqlsync wait")
		}
		if n.cluster, err = newMembership(n); err != nil {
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
	opened, err := n.openGroups(ctx, cfg, hostedBy(cfg))
	n.groups.add(cfg, opened...)
	if err == nil && n.cluster != nil {
		err = n.cluster.join(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	for _, problem := range n.ownProblems() {
		log.Warn(problem.Message)
	}
	return n, nil
}

func keptGroup(name string) string {
	return "its source may be keeping its log: add it again, or run: sqlsync teardown SOURCE --data-dir DIR --group " + name
}

// hostedBy lists the groups that a configuration's node may run.
func hostedBy(cfg *config.Config) []config.Group {
	return slices.DeleteFunc(slices.Clone(cfg.Groups), func(g config.Group) bool { return !cfg.Node.Hosts(g) })
}

func definitionOf(groups []config.Group, name string) *config.Group {
	if i := slices.IndexFunc(groups, func(g config.Group) bool { return g.Name == name }); i >= 0 {
		return &groups[i]
	}
	return nil
}

// openGroups opens all of the groups, or none.
func (n *Node) openGroups(ctx context.Context, cfg *config.Config, definitions []config.Group) ([]localGroup, error) {
	var opened []localGroup
	var mu sync.Mutex
	err := each(definitions, func(definition config.Group) error {
		local, err := n.openGroup(ctx, n.newGroup(cfg, definition))
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			opened = append(opened, local)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, each(opened, localGroup.close))
	}
	return opened, nil
}

// newGroup touches no file.
func (n *Node) newGroup(cfg *config.Config, definition config.Group) *group {
	g := &group{
		Name: definition.Name, node: n.name, dir: n.dir.group(definition.Name), mode: n.mode, encrypt: cfg.Node.EncryptQueue,
		secret: func() ([]byte, error) { return n.maskSecret(cfg) }, onExhausted: n.nudge, log: n.log,
	}
	g.defined.Store(&definition)
	g.announces = func() bool {
		return n.mode == Follow && (len(n.config.Load().Groups) > 1 || len(g.definition().Listeners) > 1 || n.cluster != nil || n.justReloaded())
	}
	if len(cfg.Groups) > 1 {
		g.log = n.log.With("group", g.Name)
	}
	return g
}

func (n *Node) openGroup(ctx context.Context, g *group) (local localGroup, err error) {
	if err := g.open(n.cluster != nil); err != nil {
		return nil, fmt.Errorf("group %s: %w", g.Name, err)
	}
	if n.cluster == nil {
		local, err = newSoleGroup(ctx, g)
	} else {
		local, err = newHostedGroup(ctx, g, n.cluster)
	}
	if err != nil {
		return nil, errors.Join(err, g.closeFolder())
	}
	return local, nil
}

// maskSecret keys the hashes of masked columns. It is the same on all members.
func (n *Node) maskSecret(cfg *config.Config) ([]byte, error) {
	switch {
	case n.cluster != nil:
		return n.cluster.keys.MaskSecret(), nil
	case cfg.Keys != nil:
		return cfg.Keys.MaskSecret(), nil
	}
	return n.dir.maskSecret()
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
	defer n.left.end(nil)
	defer n.stopping.end(nil)
	if n.mode != Follow {
		err := each(n.groups.all(), func(g *entry) error { return g.run(ctx, drain) })
		if err != nil && drain.Err() != nil {
			return ErrInterrupted
		}
		return err
	}
	defer context.AfterFunc(ctx, func() { n.abandoned.end(nil) })()
	defer context.AfterFunc(drain, func() { n.stopping.end(nil) })()
	for _, g := range n.groups.all() {
		g.launch(n.abandoned, n.stopping)
	}
	n.following.end(nil)
	cause := n.awaitEnd()
	n.stopping.end(nil)
	n.changing.Lock()
	defer n.changing.Unlock()
	return errors.Join(cause, each(n.groups.all(), (*entry).stop))
}

// awaitEnd returns nil when the node is told to stop, or else why it cannot go on.
func (n *Node) awaitEnd() error {
	var ousted <-chan struct{}
	if n.cluster != nil {
		ousted = n.cluster.ousted.Done()
	}
	for {
		select {
		case <-n.stopping.Done():
			return nil
		case <-ousted:
			return n.cluster.ousted.failure()
		case <-n.exhausted:
		}
		if err := n.spent(); err != nil && n.stopping.Err() == nil {
			return err
		}
	}
}

// spent returns the causes if the process need not go on for any group's sake.
func (n *Node) spent() error {
	n.changing.Lock()
	defer n.changing.Unlock()
	var causes []error
	for _, g := range n.groups.all() {
		causes = append(causes, g.spent())
	}
	if slices.Contains(causes, nil) || n.justReloaded() {
		return nil
	}
	return errors.Join(causes...)
}

// Close leaves the cluster, closes the queues and gives up the data directory.
func (n *Node) Close() (err error) {
	n.stopping.end(nil)
	if n.cluster != nil {
		err = n.cluster.leave()
	}
	err = errors.Join(err, each(n.groups.all(), (*entry).close))
	if n.mode == CopyOnly {
		err = errors.Join(err, os.RemoveAll(n.dir.path))
	}
	return errors.Join(err, n.dir.unlock())
}

// LocalStatus describes the groups that this node may run, and asks no other member.
func (n *Node) LocalStatus() Status {
	s := Status{Node: n.name, Time: time.Now(), Groups: []GroupStatus{}}
	for _, g := range n.groups.all() {
		s.Groups = append(s.Groups, g.report().Group)
	}
	return assess(s, n.ownProblems())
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
	self := Member{Name: n.name, HTTP: n.ownURL(), ServerGroups: append([]string{}, n.config.Load().Node.ServerGroups...), HostData: true, Roles: map[string]string{}}
	for _, g := range n.groups.all() {
		self.Roles[g.name()] = cluster.Active.String()
	}
	return Members{Node: self.Name, Members: []Member{self}}
}

// Ready reports whether the node captures each group that it runs, and could take over the others
// that it may run.
func (n *Node) Ready() bool {
	return !slices.ContainsFunc(n.groups.all(), func(g *entry) bool { return !g.ready() })
}

// Wait returns once all that was committed before the call is acknowledged by every started
// listener. If ctx ends first, or that can no longer happen, the error says who is behind and why.
func (n *Node) Wait(ctx context.Context) error {
	if n.cluster != nil {
		ctx, cancel := until(ctx, n.left)
		defer cancel()
		err := n.cluster.wait(ctx)
		if err != nil && n.left.Err() != nil {
			return ErrStopping
		}
		return err
	}
	return each(n.config.Load().Groups, func(definition config.Group) error {
		for {
			err := notRunning(definition.Name)
			if g := n.groups.find(definition.Name); g != nil {
				if _, err = g.execute(ctx, Command{Verb: wait}); !errors.Is(err, ErrStopping) {
					return err
				}
			}
			// A reload is opening the group again, or taking it out.
			switch {
			case n.stopping.Err() != nil:
				return ErrStopping
			case definitionOf(n.config.Load().Groups, definition.Name) == nil:
				return nil
			case connection.Sleep(ctx, seekEvery) != nil:
				return err
			}
		}
	})
}

// Execute has a group's active node carry out a command, and returns its result, if it has one.
func (n *Node) Execute(ctx context.Context, c Command) (json.RawMessage, error) {
	if n.cluster != nil {
		return n.cluster.execute(ctx, c)
	}
	if g := n.groups.find(c.Group); g != nil {
		return g.execute(ctx, c)
	}
	return nil, unknownGroup(c.Group)
}

// knownGroups lists the groups that any member defines.
func (n *Node) knownGroups() []config.Group {
	if n.cluster != nil {
		return n.cluster.groups()
	}
	return n.config.Load().Groups
}
