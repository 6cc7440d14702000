package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// group is what a node keeps of a listener group whether or not it runs it: stream and queue.
type group struct {
	config.Group
	dir    groupDir
	stream string
	queue  *eventqueue.Queue
	log    *slog.Logger
}

func openGroup(cfg config.Group, dir groupDir, log *slog.Logger) (*group, error) {
	saved, err := dir.readStream()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	g := &group{Group: cfg, dir: dir, stream: cmp.Or(saved.ID, newStreamID()), log: log}
	g.queue, err = eventqueue.Open(dir.join(queueFolder), eventqueue.Options{MaxDisk: cfg.MaxQueueDisk, MaxMemory: cfg.MaxQueueMemory, Log: log})
	if err != nil {
		return nil, err
	}
	if err := g.adopt(saved); err != nil {
		return nil, errors.Join(err, g.queue.Close())
	}
	return g, nil
}

// adopt checks that what is on disk belongs with the configuration.
func (g *group) adopt(saved stream) error {
	switch {
	case g.isNew():
		// A first start that failed binds the folder to no source, target or listener.
		for _, name := range g.queue.Cursors() {
			if err := g.queue.RemoveCursor(name); err != nil {
				return err
			}
		}
	case saved.ID == "":
		return g.dir.lostStream("is missing")
	case saved.Engine != g.Engine:
		return fmt.Errorf("the data directory was made for another source (%s): use a new data directory, or run sqlsync teardown with that source first", saved.Source)
	}
	for _, name := range g.orphans() {
		g.log.Warn(fmt.Sprintf("listener %s is not in the configuration, but its events keep queueing: add it again, or run: sqlsync listener remove %s/%s", name, g.Name, name))
	}
	return nil
}

// isNew reports whether capture has never begun.
func (g *group) isNew() bool { return g.queue.Head().Position == 0 && g.queue.Captured() == nil }

func (g *group) defines(listener string) bool {
	return slices.ContainsFunc(g.Listeners, func(l config.Listener) bool { return l.Name == listener })
}

// orphans lists the listeners that have a cursor but no definition.
func (g *group) orphans() []string {
	return slices.DeleteFunc(g.queue.Cursors(), g.defines)
}

func (g *group) removeListener(name string) error {
	if g.defines(name) {
		return fmt.Errorf("listener %s/%s is in the configuration: take it out and restart the node, then remove it", g.Name, name)
	}
	if !slices.Contains(g.orphans(), name) {
		return fmt.Errorf("group %s has no listener %q: sqlsync status lists them", g.Name, name)
	}
	if err := g.queue.RemoveCursor(name); err != nil {
		return err
	}
	g.log.Info("removed the listener, and what was queued for it", "listener", name)
	return nil
}
