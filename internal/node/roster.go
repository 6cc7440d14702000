package node

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
)

// localGroup is a listener group on this node, which runs it alone or in turn with other members.
type localGroup interface {
	Name() string
	Definition() *config.Group
	Stream() datadir.Stream
	// amend applies a definition that differs only in listeners and subscribers.
	amend(ctx context.Context, m *pipeline.Amendment) error
	// run returns once the end of drain has stopped the group. Ending ctx abandons the batches in hand.
	run(ctx, drain context.Context) error
	// spent returns the causes if the process need not go on for this group's sake.
	spent() error
	ready() bool
	// report never waits for the network.
	report() report
	// running returns nil while the group does not run here.
	running() *pipeline.Service
	// execute carries out a command here.
	execute(ctx context.Context, c control.Command) (json.RawMessage, error)
	Close() error
}

// roster is the groups that a node may run, in the order of its configuration.
type roster struct {
	mu      sync.Mutex
	entries []*entry
}

// entry is a group, and the goroutine that runs it.
type entry struct {
	localGroup
	// stopRun returns once the group has stopped, with the result of its run. It is set by launch.
	stopRun func() error
}

// launch runs the group until stop, or the end of drain. Ending ctx abandons the batches in hand.
func (e *entry) launch(ctx, drain context.Context) {
	drain, cancel := context.WithCancel(drain)
	result := make(chan error, 1)
	go func() { result <- e.run(ctx, drain) }()
	e.stopRun = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
}

func (e *entry) stop() error { return e.stopRun() }

func (r *roster) all() []*entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// find returns nil unless the node may run a group of that name.
func (r *roster) find(name string) *entry {
	for _, e := range r.all() {
		if e.Name() == name {
			return e
		}
	}
	return nil
}

func (r *roster) add(cfg *config.Config, groups ...localGroup) (added []*entry) {
	for _, g := range groups {
		added = append(added, &entry{localGroup: g})
	}
	place := func(e *entry) int {
		return slices.IndexFunc(cfg.Groups, func(g config.Group) bool { return g.Name == e.Name() })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, added...)
	slices.SortFunc(r.entries, func(a, b *entry) int { return place(a) - place(b) })
	return added
}

func (r *roster) remove(e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = slices.DeleteFunc(r.entries, func(other *entry) bool { return other == e })
}
