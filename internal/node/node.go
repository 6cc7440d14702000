// Package node runs a process's groups, alone or in turn with the other members of a cluster. It holds
// the data directory, applies reloads, and takes each request to the member that can answer it.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
)

// errInterrupted is returned by a run that was stopped before it reached its end.
var errInterrupted = errors.New("interrupted before everything was delivered")

// Node is one process's groups. Its methods may be called from any goroutine until Close.
type Node struct {
	// OnReload, if it is set before Run, is called with each configuration that a reload has applied.
	OnReload func(*config.Config)

	name   string
	mode   config.Mode
	dir    *datadir.Dir
	log    *slog.Logger
	config atomic.Pointer[config.Config]
	groups roster
	// cluster is nil for a single node.
	cluster *membership
	// url is where the node serves HTTP, once it does.
	url atomic.Pointer[string]
	// exhausted says that a group may be spent.
	exhausted flow.Bell

	// following ends once the groups run, stopping when they are to stop, and abandoned when
	// they are to drop the batches in hand.
	following, stopping, abandoned flow.Ending
	// left ends when Run returns.
	left flow.Ending
	// changing is held to reload, and to stop.
	changing sync.Mutex
	// reloadedAt is when a reload was last applied, if one was.
	reloadedAt atomic.Pointer[time.Time]
	// reloadProblem says why the last reload failed. It is nil if it did not.
	reloadProblem atomic.Pointer[string]
}

// Open takes the data directory, makes the groups and joins the cluster, if there is one. It
// connects to no database. Run may be called once; Close comes after it has returned.
func Open(ctx context.Context, cfg *config.Config, mode config.Mode, log *slog.Logger) (_ *Node, err error) {
	n := &Node{
		name: cfg.Node.Name, mode: mode, log: log, exhausted: flow.NewBell(),
		left: flow.NewEnding(), following: flow.NewEnding(), stopping: flow.NewEnding(), abandoned: flow.NewEnding(),
	}
	n.config.Store(cfg)
	if cfg.Cluster != nil {
		if mode != config.Follow {
			return nil, cfg.Cluster.Place.Errorf("--once is for a single node, because a cluster's members keep running: start them without it, and run sqlsync wait")
		}
		if n.cluster, err = newMembership(n); err != nil {
			return nil, err
		}
	}
	path := cfg.Node.DataDir
	if mode == config.CopyOnly {
		if path, err = os.MkdirTemp("", "sqlsync-copy-"); err != nil {
			return nil, err
		}
	}
	n.dir = datadir.At(path)
	if err := n.dir.Lock(); err != nil {
		return nil, err
	}
	opened, err := n.openGroups(ctx, cfg, cfg.Hosted())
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

// openGroups opens all of the groups, or none.
func (n *Node) openGroups(ctx context.Context, cfg *config.Config, definitions []config.Group) ([]localGroup, error) {
	var opened []localGroup
	var mu sync.Mutex
	err := flow.Each(definitions, func(definition config.Group) error {
		local, err := n.openGroup(ctx, cfg, definition)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			opened = append(opened, local)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, flow.Each(opened, localGroup.Close))
	}
	return opened, nil
}

func (n *Node) openGroup(ctx context.Context, cfg *config.Config, definition config.Group) (local localGroup, err error) {
	log := n.log
	if len(cfg.Groups) > 1 {
		log = log.With("group", definition.Name)
	}
	g, err := pipeline.Open(definition, pipeline.Config{
		Node: n.name, Member: n.cluster != nil, Dir: n.dir.Group(definition.Name), Mode: n.mode, Encrypt: cfg.Node.EncryptQueue,
		Secret:      func() ([]byte, error) { return parts.MaskSecret(cfg, n.dir.MaskSecret) },
		GoesOn:      func() bool { return len(n.config.Load().Groups) > 1 || n.cluster != nil || n.justReloaded() },
		OnExhausted: n.exhausted.Ring, Log: log,
	})
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", definition.Name, err)
	}
	if n.cluster == nil {
		local, err = newSoleGroup(ctx, g)
	} else {
		local, err = newHostedGroup(ctx, g, n.cluster)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return local, nil
}

// Run runs the groups as far as the mode says. The end of drain stops them after the batches in
// hand, and hands them over; the end of ctx stops them at once. drain must be derived from ctx.
func (n *Node) Run(ctx, drain context.Context) error {
	defer n.left.End(nil)
	defer n.stopping.End(nil)
	if n.mode != config.Follow {
		err := flow.Each(n.groups.all(), func(g *entry) error { return g.run(ctx, drain) })
		if err != nil && drain.Err() != nil {
			return errInterrupted
		}
		return err
	}
	defer context.AfterFunc(ctx, func() { n.abandoned.End(nil) })()
	defer context.AfterFunc(drain, func() { n.stopping.End(nil) })()
	for _, g := range n.groups.all() {
		g.launch(n.abandoned, n.stopping)
	}
	n.following.End(nil)
	cause := n.awaitEnd()
	n.stopping.End(nil)
	n.changing.Lock()
	defer n.changing.Unlock()
	return errors.Join(cause, flow.Each(n.groups.all(), (*entry).stop))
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
			return n.cluster.ousted.Failure()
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
	n.stopping.End(nil)
	if n.cluster != nil {
		err = n.cluster.leave()
	}
	err = errors.Join(err, flow.Each(n.groups.all(), (*entry).Close))
	if n.mode == config.CopyOnly {
		err = errors.Join(err, os.RemoveAll(n.dir.Path))
	}
	return errors.Join(err, n.dir.Unlock())
}
