package node

import (
	"context"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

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
		if e.name() == name {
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
		return slices.IndexFunc(cfg.Groups, func(g config.Group) bool { return g.Name == e.name() })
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
