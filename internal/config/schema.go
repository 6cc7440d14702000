package config

import (
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

// The schema is read off the structs that a file is decoded into, and off their defaults. Their
// tags doc, required and choices add to it; shape names the definition of a section that is
// decoded later.

// schema is the part of JSON Schema, draft 7, that is used here.
type schema struct {
	Version     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Const       json.RawMessage    `json:"const,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Names       *schema            `json:"propertyNames,omitempty"`
	Others      *schema            `json:"additionalProperties,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	If          *schema            `json:"if,omitempty"`
	Then        *schema            `json:"then,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// nothing is the schema that no value fits.
var nothing = new(schema)

func (s *schema) MarshalJSON() ([]byte, error) {
	if s == nothing {
		return []byte("false"), nil
	}
	type plain schema
	return json.Marshal((*plain)(s))
}

// ref can be described further, which draft 7 allows no $ref itself.
func ref(name string) *schema { return &schema{AllOf: []*schema{{Ref: "#/definitions/" + name}}} }

func anyOf(options ...*schema) *schema { return &schema{AnyOf: options} }

func typed(types ...string) *schema { return &schema{Type: types} }

// spelled is a value of a type, or text that fits a pattern or holds a variable.
func spelled(kind, pattern string) *schema {
	return &schema{Type: []string{kind, "string"}, Pattern: `^(` + pattern + `)$|\$\{|^enc:`}
}

func oneOrMore(item *schema) *schema {
	return anyOf(&schema{Type: []string{"array"}, Items: item}, item)
}

func named(entry *schema) *schema {
	return &schema{Type: []string{"object", "null"}, Names: &schema{Pattern: namePattern.String()}, Others: entry}
}

// Schema returns a JSON Schema for config files, with the parameters of all registered types.
func Schema() ([]byte, error) {
	const number, size = `[0-9]+(\.[0-9]+)?`, `[0-9.]+\s*([KMGTPEkmgtpe][Ii]?)?[Bb]?`
	root := schemaOf(reflect.ValueOf(&fileSection{}), 0)
	root.Version, root.Title, root.Type = "http://json-schema.org/draft-07/schema#", "sqlsync configuration", []string{"object"}
	section := func(defaults any) *schema { return schemaOf(reflect.ValueOf(defaults), 0) }
	root.Definitions = map[string]*schema{
		"text":     typed("string", "number", "boolean", "null"),
		"boolean":  spelled("boolean", "true|false|yes|no|on|off|True|False|Yes|No|On|Off|TRUE|FALSE|YES|NO|ON|OFF"),
		"integer":  spelled("integer", `[-+]?[0-9]+`),
		"number":   spelled("number", `[-+]?`+number),
		"size":     spelled("integer", size),
		"rate":     spelled("integer", size+`(/s)?`),
		"duration": anyOf(spelled("null", `0|(`+number+`\s*[A-Za-zµ]+\s*)+`), &schema{Const: json.RawMessage("0")}),

		"node":        section(&nodeDefaults),
		"cluster":     section(&clusterDefaults),
		"groups":      named(section(&groupDefaults)),
		"source":      anyOf(typed("string"), withParams(section(&connectorDefaults), source.Types(), sourceParams)),
		"reconnect":   section(&reconnectDefaults),
		"subscribers": section(&subscribersSection{}),
		"listeners":   named(withParams(section(&listenerSection{}), listener.Types(), listenerParams)),
		"tables":      oneOrMore(ref("table")),
		"table":       anyOf(typed("string", "number"), section(&tableSection{})),
		"params":      typed("object", "null"),
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// withParams lets a section's type choose the schema of its parameters.
func withParams(section *schema, types []string, decodeParams func(name string, decode func(any) error)) *schema {
	section.Properties["type"].AllOf, section.Properties["type"].Enum = nil, types
	for _, name := range types {
		decodeParams(name, func(into any) error {
			then := &schema{Properties: map[string]*schema{"params": schemaOf(reflect.ValueOf(into), 0)}}
			if then.Properties["params"].Required != nil {
				then.Required = []string{"params"}
			}
			section.AllOf = append(section.AllOf, &schema{
				If: &schema{Required: []string{"type"}, Properties: map[string]*schema{"type": {Enum: []string{name}}}}, Then: then,
			})
			return errors.New("only the form of the parameters is wanted")
		})
	}
	return section
}

func listenerParams(name string, decode func(any) error) {
	factory, _ := listener.Lookup(name)
	_, _ = factory(context.Background(), listener.Params{Decode: decode, Log: slog.New(slog.DiscardHandler)}) // decode fails it
}

func sourceParams(name string, decode func(any) error) {
	factory, _ := source.Lookup(name)
	_, _ = factory(context.Background(), source.Params{Decode: decode, Log: slog.New(slog.DiscardHandler)}) // decode fails it
}

// maxSchemaDepth ends a type that holds itself.
const maxSchemaDepth = 12

// schemaOf mirrors value.fill. It takes a pointer, or what can be addressed.
func schemaOf(v reflect.Value, depth int) *schema {
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v = reflect.New(v.Type().Elem())
		}
		v = v.Elem()
	}
	switch into := v.Addr().Interface().(type) {
	case *time.Duration:
		return ref("duration")
	case *size:
		return ref("size")
	case *rate:
		return ref("rate")
	case choice:
		return choiceOf(into.choices())
	case encoding.TextUnmarshaler:
		return ref("text")
	}
	switch kind := v.Kind(); {
	case depth > maxSchemaDepth || kind == reflect.Interface:
		return new(schema)
	case kind == reflect.Struct:
		return structSchema(v, depth+1)
	case kind == reflect.Map:
		return &schema{Type: []string{"object", "null"}, Others: schemaOf(reflect.New(v.Type().Elem()), depth+1)}
	case kind == reflect.Slice:
		return oneOrMore(schemaOf(reflect.New(v.Type().Elem()), depth+1))
	case kind == reflect.Bool:
		return ref("boolean")
	case v.CanInt(), v.CanUint():
		return ref("integer")
	case v.CanFloat():
		return ref("number")
	}
	return ref("text")
}

func choiceOf(words []string) *schema {
	return anyOf(&schema{Enum: words}, &schema{Type: []string{"string"}, Pattern: `\$\{`})
}

func structSchema(v reflect.Value, depth int) *schema {
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: nothing}
	fields := fieldsOf(v)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var property *schema
		f := fields[name]
		switch shape, words := f.tag.Get("shape"), f.tag.Get("choices"); {
		case shape != "":
			property = ref(shape)
		case words != "":
			property = choiceOf(strings.Split(words, ","))
		default:
			property = schemaOf(f.Addr(), depth)
		}
		property.Description, property.Default, s.Properties[name] = f.tag.Get("doc"), defaultOf(f.Value), property
		if f.tag.Get("required") != "" {
			s.Type, s.Required = []string{"object"}, append(s.Required, name)
		}
	}
	return s
}

// defaultOf spells a simple value as a file would, or returns nil.
func defaultOf(v reflect.Value) json.RawMessage {
	shown := v.Interface()
	switch given := shown.(type) {
	case time.Duration:
		shown = given.String()
	case size:
		shown = humanize.IBytes(uint64(given))
	}
	if v.IsZero() || v.Kind() != reflect.String && v.Kind() != reflect.Bool && !v.CanInt() {
		return nil
	}
	text, _ := json.Marshal(shown) // these kinds cannot fail
	return text
}
