package view

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

const stampVersion = 1

// stamp is kept with a table's copy, and tells whether today's options would give the same one.
type stamp struct {
	Version int `json:"version"`
	// Source is left out unless an option renames the table, so that the stamp outlasts a rename on the source.
	Source event.TableName `json:"source,omitzero"`
	// Digest stands for the table's options, and for those of Parents that bear on foreign keys.
	Digest  string            `json:"digest"`
	Parents []event.TableName `json:"parents,omitempty"`
	// Unsent tells a generated column that the stream never has from one that has vanished.
	Unsent []string `json:"unsent,omitempty"`
}

// Stamp returns the text to keep with a copy of a whole definition, which is empty if options can
// have no bearing on it. With related set, the copy includes its foreign keys.
func (v *View) Stamp(table *event.Table, related bool) string {
	s := stamp{Version: stampVersion, Source: table.TableName, Unsent: unsentColumns(table)}
	for _, k := range table.ForeignKeys {
		if related && !slices.Contains(s.Parents, k.Parent) {
			s.Parents = append(s.Parents, k.Parent)
		}
	}
	if s.Digest = v.digest(s); s.Digest == "" && s.Parents == nil && s.Unsent == nil {
		return ""
	}
	if v.Name(s.Source) == s.Source {
		s.Source = event.TableName{}
	}
	text, _ := json.Marshal(s) // it holds only texts
	return string(text)
}

// Recall reads the stamp of a copy that is kept under a name. It returns the source's table, and
// whether today's options would give the same copy.
func (v *View) Recall(name event.TableName, text string) (source event.TableName, current bool) {
	s := stamp{Version: stampVersion, Source: name}
	if text != "" && (json.Unmarshal([]byte(text), &s) != nil || s.Version != stampVersion) {
		return name, false
	}
	if v != nil && s.Unsent != nil {
		v.mu.Lock()
		v.unsent[s.Source] = s.Unsent
		v.mu.Unlock()
	}
	return s.Source, s.Digest == v.digest(s)
}

// digest is empty where there are no options.
func (v *View) digest(s stamp) string {
	type digested struct {
		Place int
		Options
		// Sample stands for the secret, and tells no more of it than any masked value does.
		Sample event.Row `json:",omitempty"`
	}
	var all []digested
	for i, table := range slices.Concat([]event.TableName{s.Source}, s.Parents) {
		r := v.rule(table)
		if r.IsZero() {
			continue
		}
		d := digested{Place: i, Options: r.Options}
		d.Columns, d.Exclude = slices.Sorted(slices.Values(d.Columns)), slices.Sorted(slices.Values(d.Exclude))
		if i > 0 && d.Where != "" {
			d.Where = "some"
		}
		if r.hashes() {
			d.Sample = newMasker(v.secret).append(nil, event.Value{Class: event.Blob, Data: []byte("sqlsync")}, origin{mask: Hash})
		}
		all = append(all, d)
	}
	if all == nil {
		return ""
	}
	text, _ := json.Marshal(all) // it holds only texts
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
