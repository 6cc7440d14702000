// Package node runs listener groups: it owns the data directory, and wires each group's source to
// its queue and the queue to its listeners.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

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
	name      string
	mode      Mode
	dir       *dataDir
	pipelines []*pipeline
}

// Open takes the data directory and makes the groups. It connects to nothing. Run may be called
// once; Close comes after it has returned.
func Open(ctx context.Context, cfg *config.Config, mode Mode, log *slog.Logger) (_ *Node, err error) {
	n := &Node{name: cfg.Node.Name, mode: mode}
	path := cfg.Node.DataDir
	if mode == CopyOnly {
		if path, err = os.MkdirTemp("", "sqlsync-copy-"); err != nil {
			return nil, err
		}
	}
	if n.dir, err = lockDataDir(path); err != nil {
		return nil, err
	}
	if err := n.openGroups(ctx, cfg.Groups, log); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	for _, name := range n.dir.startedGroups() {
		if n.pipeline(name) == nil {
			log.Warn("the data directory holds a group that is not in the configuration, and its source may be keeping its log: add it again, or run: sqlsync teardown SOURCE --data-dir DIR --group "+name, "group", name)
		}
	}
	return n, nil
}

func (n *Node) openGroups(ctx context.Context, groups []config.Group, log *slog.Logger) error {
	opened := make([]*pipeline, len(groups))
	err := each(groups, func(cfg config.Group) error {
		log := log
		if len(groups) > 1 {
			log = log.With("group", cfg.Name)
		}
		g, err := openGroup(cfg, n.dir.group(cfg.Name), log)
		if err != nil {
			return fmt.Errorf("group %s: %w", cfg.Name, err)
		}
		p, err := newPipeline(ctx, g, n.mode, soleEpoch)
		if err != nil {
			return errors.Join(err, g.queue.Close())
		}
		p.announce = n.mode == Follow && (len(groups) > 1 || len(cfg.Listeners) > 1)
		opened[slices.IndexFunc(groups, func(other config.Group) bool { return other.Name == cfg.Name })] = p
		return nil
	})
	n.pipelines = slices.DeleteFunc(opened, func(p *pipeline) bool { return p == nil })
	return err
}

func (n *Node) pipeline(group string) *pipeline {
	if i := slices.IndexFunc(n.pipelines, func(p *pipeline) bool { return p.Name == group }); i >= 0 {
		return n.pipelines[i]
	}
	return nil
}

// Run runs the groups as far as the mode says. The end of drain stops them after the batches in
// hand, and the end of ctx at once; drain must be derived from ctx.
func (n *Node) Run(ctx, drain context.Context) error {
	if n.mode == Follow {
		return n.follow(ctx, drain)
	}
	err := each(n.pipelines, func(p *pipeline) error {
		if n.mode == CopyOnly {
			return p.copy(drain)
		}
		p.start(ctx)
		unfinished := p.catchUp(drain)
		stopErr := p.stop()
		return errors.Join(cmp.Or(p.failures(), unfinished), stopErr)
	})
	if err != nil && drain.Err() != nil {
		return ErrInterrupted
	}
	return err
}

func (n *Node) follow(ctx, drain context.Context) error {
	for _, p := range n.pipelines {
		p.start(ctx)
	}
	for _, p := range n.pipelines {
		select {
		case <-p.exhausted.Done():
		case <-drain.Done():
		}
	}
	asked := drain.Err() != nil
	return each(n.pipelines, func(p *pipeline) error {
		if err := p.stop(); asked || err != nil {
			return err
		}
		return p.failures()
	})
}

// Close closes the queues and gives up the data directory.
func (n *Node) Close() error {
	err := each(n.pipelines, func(p *pipeline) error { return errors.Join(p.stop(), p.queue.Close()) })
	if n.mode == CopyOnly {
		err = errors.Join(err, os.RemoveAll(n.dir.path))
	}
	return errors.Join(err, n.dir.unlock())
}

// Status describes the groups, in the order of the configuration.
func (n *Node) Status() Status {
	s := Status{Node: n.name}
	for _, p := range n.pipelines {
		s.Groups = append(s.Groups, p.status(n.name))
	}
	return s
}

// Ready reports whether every group is capturing its source.
func (n *Node) Ready() bool {
	return !slices.ContainsFunc(n.pipelines, func(p *pipeline) bool {
		return p.captured.Err() != nil || p.runner.Connection().State() != connection.Alive
	})
}

// Wait returns once all that was committed before the call is acknowledged by every configured
// listener. If ctx ends first, or that can no longer happen, the error says who is behind and why.
func (n *Node) Wait(ctx context.Context) error {
	return each(n.pipelines, func(p *pipeline) error { return p.wait(ctx) })
}

// RemoveListener discards the cursor of a listener that is no longer in the configuration.
func (n *Node) RemoveListener(group, name string) error {
	p := n.pipeline(group)
	if p == nil {
		return fmt.Errorf("there is no group %q: sqlsync status lists them", group)
	}
	return p.removeListener(name)
}
