package pipeline

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/sqlsync-io/sqlsync/cluster/mirror"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/parts"
)

// Config is what a Group is made from.
type Config struct {
	// Node is the name of this one, and Member is set if it is in a cluster.
	Node   string
	Member bool
	Dir    datadir.Group
	Mode   config.Mode
	// Encrypt is set if the queue is encrypted on disk.
	Encrypt bool
	// Secret keys the hashes of masked columns.
	Secret func() ([]byte, error)
	// GoesOn reports whether the process would outlast the failure of all of the group.
	GoesOn func() bool
	// OnExhausted is called when a pipeline will deliver nothing more.
	OnExhausted func()
	Log         *slog.Logger
}

// Group is what a node keeps of a listener group whether or not it runs it: stream and queue.
type Group struct {
	Config
	Store *mirror.Store

	name string
	// defined is replaced by a reload that changes only listeners and subscribers.
	defined atomic.Pointer[config.Group]
	lock    *flock.Flock

	mu    sync.Mutex
	saved datadir.Stream
}

// Name never changes.
func (g *Group) Name() string { return g.name }

// Definition returns the present one.
func (g *Group) Definition() *config.Group { return g.defined.Load() }

// Redefine gives a group that does not run a definition that differs only in listeners and subscribers.
func (g *Group) Redefine(next *config.Group) { g.defined.Store(next) }

// Kit makes the parts of the present definition.
func (g *Group) Kit() parts.Kit {
	return parts.Kit{Group: g.Definition(), Secret: g.Secret, Log: g.Log}
}

// Open takes the group's folder, and checks that it belongs with the definition.
func Open(definition config.Group, c Config) (g *Group, err error) {
	g = &Group{Config: c, name: definition.Name}
	g.defined.Store(&definition)
	if err := os.MkdirAll(string(g.Dir), 0o700); err != nil {
		return nil, err
	}
	if g.lock, err = g.Dir.Lock(); err != nil {
		return nil, err
	}
	if err := g.openStore(); err != nil {
		return nil, errors.Join(err, g.lock.Unlock())
	}
	return g, nil
}

func (g *Group) openStore() (err error) {
	if g.saved, err = g.Dir.ReadStream(); err != nil {
		return err
	}
	open := mirror.OpenStore
	if g.Member {
		open = mirror.OpenMemberStore
	}
	if g.Store, err = open(g.Dir.Queue(), g.queueOptions()); err != nil || !g.Store.Holding().Started {
		return err
	}
	if err = g.saved.CheckEngine(g.Definition().Engine); g.saved.ID == "" {
		err = g.Dir.MissingStream()
	}
	if err != nil {
		return errors.Join(err, g.Store.Close())
	}
	return nil
}

// Close gives up the folder, once no Service runs.
func (g *Group) Close() error { return errors.Join(g.Store.Close(), g.lock.Unlock()) }

func (g *Group) queueOptions() eventqueue.Options {
	d := g.Definition()
	return eventqueue.Options{
		MaxDisk: d.MaxQueueDisk, MaxMemory: d.MaxQueueMemory, Retention: d.Retention, Subscribers: d.Subscribers != nil,
		Encrypt: g.Encrypt, Keys: d.Keys.QueueKeys(), Log: g.Log,
	}
}

// Stream returns what the stream file holds.
func (g *Group) Stream() datadir.Stream {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.saved
}

// SetStream replaces the stream file.
func (g *Group) SetStream(s datadir.Stream) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.Engine = g.Definition().Engine
	if err := g.Dir.WriteStream(s); err != nil {
		return fmt.Errorf("cannot write to the data directory: %w", err)
	}
	g.saved = s
	return nil
}

func (g *Group) defines(listener string) bool { return g.Definition().Listener(listener) != nil }
