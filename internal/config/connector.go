package config

// Connector is a source other than a database's log.
type Connector struct {
	Type string
	// Place is where the source is defined.
	Place Place

	params params
}

// DecodeParams fills a struct, by its yaml tags, from the connector's parameters.
func (c *Connector) DecodeParams(into any) error { return c.params.decode(into) }

func (g *Group) readConnector(v *value) error {
	var section struct {
		Type   string
		Params *value
	}
	if err := v.decode(&section); err != nil {
		return err
	}
	if section.Type == "" {
		return v.Errorf(`source has no type: add "type:", or write a database's URL in place of the map`)
	}
	g.Connector = &Connector{Type: section.Type, Place: v.Place, params: params{section.Params, g.Keys}}
	return nil
}
