package config

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
)

// The most that a listener's options may ask for.
const (
	maxBatchSize     = 100_000
	maxBatchInterval = time.Hour
	maxErrorTries    = 1000
)

// Listener is one listener's definition.
type Listener struct {
	Name    string
	Type    string
	Factory listener.Factory
	// Rules is the listener's tables with their options, and Tables what they select.
	Rules   view.Rules
	Tables  event.Selection
	Options dispatch.Options
	// ManualStart keeps a new listener stopped until an operator starts it.
	ManualStart bool
	// Place is where the listener is defined.
	Place Place

	params params
}

// DecodeParams fills a struct, by its yaml tags, from the listener's parameters, which it decrypts.
func (l Listener) DecodeParams(into any) error { return l.params.decode(into) }

// ParseParams reads the text of a params section, and returns what decodes it.
func ParseParams(text string, keys *crypto.Keyring) (decode func(into any) error, err error) {
	section, err := parse("params", text)
	if err != nil {
		return nil, err
	}
	section.key = "params"
	return params{section, keys}.decode, nil
}

type listenerSection struct {
	Type        string          `doc:"The kind of listener." required:"true"`
	Params      *value          `doc:"The listener's own parameters." shape:"params"`
	Tables      *value          `doc:"The tables to deliver; * matches any text. By default all." shape:"tables"`
	ManualStart bool            `yaml:"manual_start" doc:"Keeps a new listener stopped until sqlsync listener start."`
	Options     listenerOptions `yaml:",inline"`
}

func (r reading) listener(v *value, g *Group) (l Listener, err error) {
	var section listenerSection
	found := []error{v.decode(&section)}
	l = Listener{Name: v.key, Type: section.Type, ManualStart: section.ManualStart, Place: v.Place, params: params{section.Params, r.keys}}
	if l.Type != "" || found[0] == nil {
		factory, err := r.factory(v, l.Type)
		found = append(found, err)
		l.Factory = func(ctx context.Context, p listener.Params) (listener.Listener, error) {
			made, err := factory(ctx, p)
			return made, section.Params.locate("listener "+v.key, err)
		}
	}
	l.Options, err = section.Options.check(v)
	found = append(found, err)
	switch tables := section.Tables; {
	case tables == nil:
		l.Rules, err = g.readTables(&value{Place: v.Place, key: "tables", kind: scalar, text: allTables(g.Engine)})
	case tables.isEmpty():
		err = tables.Errorf("tables is empty: name some, or remove the key to attach all tables")
	default:
		l.Rules, err = g.readTables(tables)
	}
	l.Tables = l.Rules.Selection()
	return l, errors.Join(append(found, err)...)
}

func (r reading) factory(v *value, name string) (listener.Factory, error) {
	if factory, given := r.factories[name]; given {
		return factory, nil
	}
	if factory, registered := listener.Lookup(name); registered {
		return factory, nil
	}
	types := slices.AppendSeq(listener.Types(), maps.Keys(r.factories))
	slices.Sort(types)
	if name == "" {
		return nil, v.Errorf(`listener %s has no type: add "type:" with one of %s`, v.key, strings.Join(types, ", "))
	}
	return nil, v.placeOf("type").Errorf("unknown listener type%s: %s", quoteWord(name), suggest(name, types))
}

type listenerOptions struct {
	BatchSize      *int          `yaml:"batch_size" doc:"The most events in a batch. A larger transaction still comes whole."`
	BatchInterval  time.Duration `yaml:"batch_interval" doc:"How long a batch that is not full waits for more events."`
	Conflate       bool          `doc:"Merges a batch's changes to one row."`
	Snapshot       snapshotMode  `doc:"Whether the rows that a table already has are copied first."`
	CopyRate       rate          `yaml:"copy_rate" doc:"The most bytes of rows that a copy reads from the source each second."`
	AlertThreshold time.Duration `yaml:"alert_threshold" doc:"Raises an alert while the oldest queued event is older than this."`
	OnError        errorPolicy   `yaml:"on_error" doc:"Whether a transaction whose data is refused is tried on, or parked."`
	ErrorTries     *int          `yaml:"error_tries" doc:"With dead_letter, the tries before a transaction is parked."`
}

func (o listenerOptions) check(v *value) (dispatch.Options, error) {
	options := dispatch.Options{
		BatchInterval: o.BatchInterval, Conflate: o.Conflate, AlertThreshold: o.AlertThreshold, CopyRate: int64(o.CopyRate),
		NoSnapshot: o.Snapshot == "never", DeadLetter: o.OnError == "dead_letter",
	}
	var found []error
	if o.BatchSize != nil {
		if options.BatchSize = *o.BatchSize; options.BatchSize < 1 || options.BatchSize > maxBatchSize {
			found = append(found, v.placeOf("batch_size").Errorf("batch_size is a number of events from 1 to %d", maxBatchSize))
		}
	}
	if o.ErrorTries != nil {
		if options.ErrorTries = *o.ErrorTries; options.ErrorTries < 1 || options.ErrorTries > maxErrorTries {
			found = append(found, v.placeOf("error_tries").Errorf("error_tries is a number from 1 to %d", maxErrorTries))
		}
	}
	if o.BatchInterval > maxBatchInterval {
		found = append(found, v.placeOf("batch_interval").Errorf("batch_interval may be at most 1h"))
	}
	return options, errors.Join(found...)
}

type (
	snapshotMode string
	errorPolicy  string
)

func (snapshotMode) choices() []string { return []string{"initial", "never"} }

func (errorPolicy) choices() []string { return []string{"hold", "dead_letter"} }
