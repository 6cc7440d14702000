package source

import (
	"context"
	"log/slog"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/registry"
)

// Source is what a Factory makes. It must also be a Traverser, which lists rows and leaves the
// rest to a Scheduler, or a Connector, which follows changes as they come and numbers them itself.
type Source interface {
	// DefaultID names the source in logs and the status, and names a Traverser's state. It holds
	// no secret, and is the same on every node.
	DefaultID() string
}

// Factory makes a source. It checks the parameters but connects to nothing, so its errors are
// errors in the configuration.
type Factory func(ctx context.Context, params Params) (Source, error)

// Params is what a Factory gets.
type Params struct {
	// Group is the name of the source's group; Stream is the group's random id.
	Group, Stream string
	// Dir is the folder that relative paths start from.
	Dir string
	// Decode fills a struct, by its yaml tags, from the source's parameters. A key that the struct
	// lacks is an error.
	Decode func(into any) error
	// Tables is what the group's listeners and subscribers are attached to.
	Tables event.Selection
	Log    *slog.Logger
}

var factories = registry.New[Factory]("source")

// Register makes a source type available to config files. It panics if the name is taken.
func Register(name string, factory Factory) { factories.Add(name, factory) }

// Lookup returns the factory of a registered type.
func Lookup(name string) (Factory, bool) { return factories.Lookup(name) }

// Types returns the registered names, sorted.
func Types() []string { return factories.Names() }
