package publish

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

const maxColumns = 1000

// Params are the source's parameters in the config file.
type Params struct {
	Tables []Table `yaml:"tables" doc:"The tables that take writes."`
}

// Table declares a table that takes writes.
type Table struct {
	Name    string   `yaml:"name"`
	Key     []string `yaml:"key" doc:"The columns that identify a row." required:"true"`
	Columns []Column `yaml:"columns" doc:"The table's columns." required:"true"`
}

// Column declares a column. Size limits the characters of a text, or the digits of a decimal, of
// which Scale follow the point.
type Column struct {
	Name    string `yaml:"name"`
	Type    string `yaml:"type"`
	Size    int64  `yaml:"size" doc:"The most characters of a text, or digits of a decimal."`
	Scale   int    `yaml:"scale" doc:"The digits of a decimal after its point."`
	NotNull bool   `yaml:"not_null" doc:"Whether NULL is refused."`
}

// types are described as PostgreSQL's, which every target knows how to map.
var types = map[string]event.Type{
	"bool":      {Kind: event.KindBool, Base: "boolean"},
	"int":       {Kind: event.KindInt, Base: "bigint", Size: 64},
	"float":     {Kind: event.KindFloat, Base: "double precision", Size: 64},
	"decimal":   {Kind: event.KindDecimal, Base: "numeric"},
	"text":      {Kind: event.KindText, Base: "text"},
	"bytes":     {Kind: event.KindBytes, Base: "bytea"},
	"date":      {Kind: event.KindDate, Base: "date"},
	"time":      {Kind: event.KindTime, Base: "time without time zone", Scale: 6},
	"timestamp": {Kind: event.KindTimestamp, Base: "timestamp without time zone", Scale: 6},
	"instant":   {Kind: event.KindInstant, Base: "timestamp with time zone", Scale: 6},
	"uuid":      {Kind: event.KindUUID, Base: "uuid"},
	"json":      {Kind: event.KindJSON, Base: "json"},
}

// table is a definition, prepared for reading writes.
type table struct {
	*event.Table
	places map[string]int
	inKey  []bool
	// taken is set if a listener or a subscriber would get the table's writes.
	taken bool
}

func (t Table) define() (*table, error) {
	pattern, err := event.ParsePattern(t.Name)
	if err != nil {
		return nil, err
	}
	name, exact := pattern.Literal()
	switch {
	case !exact || strings.HasPrefix(name.Name, event.OwnPrefix):
		return nil, fmt.Errorf("choose a name that has no star and does not start with %s", event.OwnPrefix)
	case len(t.Columns) == 0 || len(t.Columns) > maxColumns:
		return nil, fmt.Errorf("list 1 to %d columns", maxColumns)
	case len(t.Key) == 0:
		return nil, errors.New("an upsert needs a key: add one, as in key: [id]")
	}
	if name.InDefaultSchema() {
		name.Schema = "public"
	}
	d := &table{Table: &event.Table{TableName: name, Engine: event.Postgres}, places: map[string]int{}, inKey: make([]bool, len(t.Columns))}
	for i, c := range t.Columns {
		if _, twice := d.places[c.Name]; twice || c.Name == "" {
			return nil, fmt.Errorf("column %d needs a name of its own", i+1)
		}
		kind, err := c.neutralType()
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		d.places[c.Name] = i
		d.Columns = append(d.Columns, event.Column{Name: c.Name, Type: kind, NotNull: c.NotNull})
	}
	for _, column := range t.Key {
		i, known := d.places[column]
		if !known || d.inKey[i] {
			return nil, fmt.Errorf("the key names %q: name only columns of the table, each once", column)
		}
		if kind := d.Columns[i].Type; kind.Kind == event.KindJSON || kind.Kind == event.KindFloat || kind.Kind == event.KindDecimal && kind.Size == 0 {
			return nil, fmt.Errorf("the key's column %q has equal values that are written differently: use another type than json, float, or a decimal without size", column)
		}
		d.Key, d.inKey[i], d.Columns[i].NotNull = append(d.Key, i), true, true
	}
	return d, nil
}

func (c Column) neutralType() (event.Type, error) {
	const maxDigits, maxCharacters = 1000, 1 << 20
	t, known := types[c.Type]
	t.Native = t.Base
	switch {
	case !known:
		return t, fmt.Errorf("%q is not a type: use one of %s", c.Type, strings.Join(slices.Sorted(maps.Keys(types)), ", "))
	case c.Size == 0 && c.Scale == 0:
	case t.Kind == event.KindText && c.Size > 0 && c.Size <= maxCharacters && c.Scale == 0:
		t.Size, t.Base, t.Native = c.Size, "character varying", fmt.Sprintf("character varying(%d)", c.Size)
	case t.Kind == event.KindDecimal && c.Size <= maxDigits && c.Scale >= 0 && int64(c.Scale) <= c.Size:
		t.Size, t.Scale, t.Native = c.Size, c.Scale, fmt.Sprintf("numeric(%d,%d)", c.Size, c.Scale)
	default:
		return t, fmt.Errorf("a text takes a size of up to %d, a decimal a size of up to %d and a scale up to that, and other types neither", maxCharacters, maxDigits)
	}
	return t, nil
}

// defineAll returns the tables by each name that a write may give them.
func (p Params) defineAll(selection event.Selection) (byName map[string]*table, names []event.TableName, err error) {
	if len(p.Tables) == 0 {
		return nil, nil, errors.New("declare the tables that take writes, as in params: {tables: [{name: orders, key: [id], columns: [{name: id, type: int}]}]}")
	}
	byName = map[string]*table{}
	for _, declared := range p.Tables {
		t, err := declared.define()
		if err == nil && byName[t.String()] != nil {
			err = errors.New("it is declared twice")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("table %q: %w", declared.Name, err)
		}
		t.taken = selection.Matches(t.TableName)
		byName[declared.Name], byName[t.String()], names = t, t, append(names, t.TableName)
		if t.InDefaultSchema() && byName[t.Name] == nil {
			byName[t.Name] = t
		}
	}
	return byName, names, nil
}
