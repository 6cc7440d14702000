// Package registry keeps the factories of listener and source types by name.
package registry

import (
	"maps"
	"slices"
	"sync"
)

// Registry may be used by any goroutine.
type Registry[Factory any] struct {
	kind      string
	mu        sync.Mutex
	factories map[string]Factory
}

// New returns an empty Registry. The kind starts the text of its panics.
func New[Factory any](kind string) *Registry[Factory] {
	return &Registry[Factory]{kind: kind, factories: map[string]Factory{}}
}

// Add panics if the name is taken.
func (r *Registry[Factory]) Add(name string, factory Factory) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.factories[name]; taken {
		panic(r.kind + ": type " + name + " is registered twice")
	}
	r.factories[name] = factory
}

// Lookup returns the factory with a name.
func (r *Registry[Factory]) Lookup(name string) (Factory, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	factory, found := r.factories[name]
	return factory, found
}

// Names returns all names, sorted.
func (r *Registry[Factory]) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.factories))
}
