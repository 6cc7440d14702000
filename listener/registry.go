package listener

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/registry"
)

// Factory makes a listener. It checks the parameters but connects to nothing, so its errors
// are errors in the configuration.
type Factory func(ctx context.Context, params Params) (Listener, error)

// Params is what a Factory gets.
type Params struct {
	// Name is unique within the stream; Stream is the group's random id.
	Name, Stream string
	// Group is the name of the listener's group, and Database that of the source's database.
	Group, Database string
	// NoRows is set if the listener starts without a copy of its tables' rows.
	NoRows bool
	// Resends is set if the source has no truncates of its own. One only says that all rows follow again.
	Resends bool
	// Dir is the folder that relative paths start from.
	Dir string
	// Decode fills a struct, by its yaml tags, from the listener's initialization parameters.
	// A key that the struct lacks is an error.
	Decode func(into any) error
	// Keys decrypts what the listener keeps outside its parameters. It may be nil.
	Keys   *crypto.Keyring
	Source Source
	Log    *slog.Logger
	// SourceURL is that of a source with a change log, password included. For any other it is empty.
	SourceURL string
}

// ErrNoFetch is FetchRow's answer for a source whose rows cannot be read again.
var ErrNoFetch = errors.New("this source cannot be asked for a row")

// Source is what a listener may ask of its group's source. It shows tables as the events do.
type Source interface {
	// Identity is equal for two connections exactly when they reach the same running database.
	Identity(ctx context.Context) (string, error)
	// FetchRow reads today's row with the key that row has, or returns nil if there is none.
	FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error)
}

var factories = registry.New[Factory]("listener")

// Register makes a listener type available to config files. It panics if the name is taken.
func Register(name string, factory Factory) { factories.Add(name, factory) }

// Lookup returns the factory of a registered type.
func Lookup(name string) (Factory, bool) { return factories.Lookup(name) }

// Types returns the registered names, sorted.
func Types() []string { return factories.Names() }
