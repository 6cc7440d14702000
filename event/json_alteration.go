package event

import (
	"cmp"
	"encoding/json"
)

// jsonAlteration is an Alteration as consumers of JSON get it.
type jsonAlteration struct {
	Schema  string                     `json:"schema"`
	Table   string                     `json:"table"`
	Dropped bool                       `json:"dropped"`
	Recopy  bool                       `json:"recopy"`
	Columns []jsonDeclaration          `json:"columns,omitempty"`
	Key     []string                   `json:"key,omitempty"`
	Added   map[string]json.RawMessage `json:"added,omitempty"`
	Renamed map[string]string          `json:"renamed,omitempty"`
	Removed []string                   `json:"removed,omitempty"`
}

type jsonDeclaration struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func appendJSONAlteration(dst []byte, e *Event) []byte {
	a := e.Alteration()
	name := a.NewName(e.Table.TableName)
	out := jsonAlteration{Schema: name.Schema, Table: name.Name, Dropped: a.Dropped, Recopy: a.Recopy,
		Added: map[string]json.RawMessage{}, Renamed: a.Renamed, Removed: a.Removed}
	if a.Definition != nil {
		table := a.Definition.Streamed()
		out.Key = table.ColumnNames(table.Key)
		for _, c := range table.Columns {
			out.Columns = append(out.Columns, jsonDeclaration{c.Name, cmp.Or(c.Type.Native, string(c.Type.Kind))})
			if v, added := a.Added[c.Name]; added && v.Class != Absent {
				out.Added[c.Name] = AppendValueJSON(nil, c.Type.Kind, v)
			}
		}
	}
	text, err := json.Marshal(out)
	if err != nil { // a document that is nested more deeply than the encoder allows
		out.Added, out.Recopy = nil, true
		text, _ = json.Marshal(out)
	}
	return append(dst, text...)
}
