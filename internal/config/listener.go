package config

import (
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

func (r reading) listener(v *value, g *Group) (l Listener, err error) {
	var section struct {
		Type           string
		Tables, Params *value
		ManualStart    bool            `yaml:"manual_start"`
		Options        listenerOptions `yaml:",inline"`
	}
	if err := v.decode(&section); err != nil {
		return l, err
	}
	l = Listener{Name: v.key, Type: section.Type, ManualStart: section.ManualStart, Place: v.Place, params: params{section.Params, r.keys}}
	if l.Factory, err = r.factory(v, l.Type); err != nil {
		return l, err
	}
	if l.Options, err = section.Options.check(v); err != nil {
		return l, err
	}
	tables := section.Tables
	if tables == nil {
		tables = &value{Place: v.Place, key: "tables", kind: scalar, text: allTables(g.Engine)}
	} else if tables.isEmpty() {
		return l, tables.Errorf("tables is empty: name some, or remove the key to attach all tables")
	}
	l.Rules, err = g.readTables(tables)
	l.Tables = l.Rules.Selection()
	return l, err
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
	BatchSize      *int          `yaml:"batch_size"`
	BatchInterval  time.Duration `yaml:"batch_interval"`
	Conflate       bool
	Snapshot       snapshotMode
	AlertThreshold time.Duration `yaml:"alert_threshold"`
	OnError        errorPolicy   `yaml:"on_error"`
	ErrorTries     *int          `yaml:"error_tries"`
}

func (o listenerOptions) check(v *value) (dispatch.Options, error) {
	options := dispatch.Options{
		BatchInterval: o.BatchInterval, Conflate: o.Conflate, AlertThreshold: o.AlertThreshold,
		NoSnapshot: o.Snapshot == "never", DeadLetter: o.OnError == "dead_letter",
	}
	if o.BatchSize != nil {
		if options.BatchSize = *o.BatchSize; options.BatchSize < 1 || options.BatchSize > maxBatchSize {
			return options, v.placeOf("batch_size").Errorf("batch_size is a number of events from 1 to %d", maxBatchSize)
		}
	}
	if o.ErrorTries != nil {
		if options.ErrorTries = *o.ErrorTries; options.ErrorTries < 1 || options.ErrorTries > maxErrorTries {
			return options, v.placeOf("error_tries").Errorf("error_tries is a number from 1 to %d", maxErrorTries)
		}
	}
	if o.BatchInterval > maxBatchInterval {
		return options, v.placeOf("batch_interval").Errorf("batch_interval may be at most 1h")
	}
	return options, nil
}

type (
	snapshotMode string
	errorPolicy  string
)

func (m *snapshotMode) UnmarshalText(text []byte) error { return choose(m, text, "initial", "never") }

func (p *errorPolicy) UnmarshalText(text []byte) error { return choose(p, text, "hold", "dead_letter") }
