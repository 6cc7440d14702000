package node

import (
	"context"
	"encoding/json"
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
)

// localGroup is a listener group on this node, which runs it alone or in turn with other members.
type localGroup interface {
	name() string
	definition() *config.Group
	bound() stream
	// amend applies a definition that differs only in listeners and subscribers.
	amend(ctx context.Context, m *amendment) error
	// run returns once the end of drain has stopped the group. Ending ctx abandons the batches in hand.
	run(ctx, drain context.Context) error
	// spent returns the causes if the process need not go on for this group's sake.
	spent() error
	ready() bool
	// report never waits for the network.
	report() report
	// running returns nil while the group does not run here.
	running() *service
	// execute carries out a command here.
	execute(ctx context.Context, c Command) (json.RawMessage, error)
	close() error
}

// group is what a node keeps of a listener group whether or not it runs it: stream and queue.
type group struct {
	Name string
	// defined is replaced by a reload that changes only listeners and subscribers.
	defined atomic.Pointer[config.Group]
	node    string
	dir     groupDir
	lock    *flock.Flock
	store   *mirror.Store
	mode    Mode
	// encrypt is set if the queue is encrypted on disk.
	encrypt bool
	// secret keys the hashes of masked columns.
	secret func() ([]byte, error)
	// announces reports whether a failure must be logged, because the process goes on after it.
	announces func() bool
	// onExhausted is called when a pipeline will deliver nothing more.
	onExhausted func()
	log         *slog.Logger

	mu    sync.Mutex
	saved stream
}

func (g *group) name() string { return g.Name }

func (g *group) definition() *config.Group { return g.defined.Load() }

// open reads the group's folder, and checks that it belongs with the configuration.
func (g *group) open(member bool) (err error) {
	if err := os.MkdirAll(string(g.dir), 0o700); err != nil {
		return err
	}
	if g.lock, err = g.dir.lock(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.lock.Unlock())
		}
	}()
	if g.saved, err = g.dir.readStream(); err != nil {
		return err
	}
	openStore := mirror.OpenStore
	if member {
		openStore = mirror.OpenMemberStore
	}
	g.store, err = openStore(g.dir.join(queueFolder), g.queueOptions())
	switch {
	case err != nil || !g.store.Holding().Started:
		return err
	case g.saved.ID == "":
		err = g.dir.lostStream("is missing")
	case g.saved.Engine != g.definition().Engine:
		err = fmt.Errorf("the data directory was made for another source (%s): use a new data directory, or run sqlsync teardown with that source first", g.saved.Source)
	default:
		return nil
	}
	return errors.Join(err, g.store.Close())
}

func (g *group) closeFolder() error { return errors.Join(g.store.Close(), g.lock.Unlock()) }

func (g *group) queueOptions() eventqueue.Options {
	d := g.definition()
	return eventqueue.Options{
		MaxDisk: d.MaxQueueDisk, MaxMemory: d.MaxQueueMemory, Retention: d.Retention, Subscribers: d.Subscribers != nil,
		Encrypt: g.encrypt, Keys: d.Keys.QueueKeys(), Log: g.log,
	}
}

// bound returns what the stream file holds.
func (g *group) bound() stream {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.saved
}

// bind replaces the stream file.
func (g *group) bind(s stream) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.Engine = g.definition().Engine
	if err := g.dir.writeStream(s); err != nil {
		return fmt.Errorf("cannot write to the data directory: %w", err)
	}
	g.saved = s
	return nil
}

func (g *group) defines(listener string) bool { return listenerOf(g.definition(), listener) != nil }
