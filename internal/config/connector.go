package config

import (
	"context"
	"strings"

	"github.com/sqlsync-io/sqlsync/source"
)

// Connector is a source other than a database's log.
type Connector struct {
	Type    string
	Factory source.Factory
	// ID, if set, replaces the source's default id.
	ID string
	// Resend is set if a node without the fingerprints sends all rows and truncates nothing.
	Resend bool
	// Place is where the source is defined.
	Place Place

	params params
}

// DecodeParams fills a struct, by its yaml tags, from the connector's parameters.
func (c *Connector) DecodeParams(into any) error { return c.params.decode(into) }

type connectorSection struct {
	Type          string         `doc:"The kind of source." required:"true"`
	Params        *value         `doc:"The source's own parameters." shape:"params"`
	ID            string         `doc:"Names the source's state."`
	AfterTakeover takeoverChoice `yaml:"after_takeover" doc:"Whether a node that lacks a polled source's state truncates before it sends all rows."`
}

var connectorDefaults = connectorSection{AfterTakeover: "truncate"}

type takeoverChoice string

func (takeoverChoice) choices() []string { return []string{"truncate", "resend"} }

func (g *Group) readConnector(v *value) error {
	section := connectorDefaults
	if err := v.decode(&section); err != nil {
		return err
	}
	c := &Connector{Type: section.Type, ID: section.ID, Resend: section.AfterTakeover == "resend", Place: v.Place, params: params{section.Params, g.Keys}}
	factory, known := source.Lookup(c.Type)
	c.Factory = func(ctx context.Context, p source.Params) (source.Source, error) {
		made, err := factory(ctx, p)
		return made, section.Params.locate("source", err)
	}
	switch {
	case c.Type == "":
		return v.Errorf(`source has no type: add "type:" with one of %s, or write a database's URL in place of the map`, strings.Join(source.Types(), ", "))
	case !known:
		return v.placeOf("type").Errorf("unknown source type%s: %s", quoteWord(c.Type), suggest(c.Type, source.Types()))
	}
	g.Connector = c
	return nil
}
