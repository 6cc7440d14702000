package config

import (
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

func (g *Group) readConnector(v *value) error {
	section := struct {
		Type, ID      string
		AfterTakeover string `yaml:"after_takeover"`
		Params        *value
	}{AfterTakeover: "truncate"}
	if err := v.decode(&section); err != nil {
		return err
	}
	c := &Connector{Type: section.Type, ID: section.ID, Resend: section.AfterTakeover == "resend", Place: v.Place, params: params{section.Params, g.Keys}}
	var known bool
	switch c.Factory, known = source.Lookup(c.Type); {
	case c.Type == "":
		return v.Errorf(`source has no type: add "type:" with one of %s, or write a database's URL in place of the map`, strings.Join(source.Types(), ", "))
	case !known:
		return v.placeOf("type").Errorf("unknown source type%s: %s", quoteWord(c.Type), suggest(c.Type, source.Types()))
	case !c.Resend && section.AfterTakeover != "truncate":
		return v.placeOf("after_takeover").Errorf("unknown after_takeover: %s", suggest(section.AfterTakeover, []string{"truncate", "resend"}))
	}
	g.Connector = c
	return nil
}
