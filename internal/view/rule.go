// Package view shows tables as their options say: filtered, narrowed, masked and renamed, alike
// in a copy, in the stream and in a row that is fetched.
package view

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Mask is a way to hide a column's values.
type Mask string

// The masks. Each leaves NULL as it is.
const (
	Hash   Mask = "hash"   // a keyed hash, equal for equal values
	Redact Mask = "redact" // one fixed text
)

// Options are a table's options. They name columns as the source does.
type Options struct {
	Where         string            `json:"where,omitempty"          yaml:"where" doc:"Only the rows for which this is true."`
	Columns       []string          `json:"columns,omitempty"        yaml:"columns" doc:"Only these columns."`
	Exclude       []string          `json:"exclude,omitempty"        yaml:"exclude" doc:"All columns but these."`
	Mask          map[string]Mask   `json:"mask,omitempty"           yaml:"mask" doc:"By column: hash or redact."`
	Rename        string            `json:"rename,omitempty"         yaml:"rename" doc:"The name under which the table is shown."`
	RenameColumns map[string]string `json:"rename_columns,omitempty" yaml:"rename_columns" doc:"The names under which columns are shown."`
}

// IsZero reports whether no option is set.
func (o Options) IsZero() bool { return o.Where == "" && o.Rename == "" && !o.reshapes() }

func (o Options) hidesData() bool {
	return o.Where != "" || len(o.Columns)+len(o.Exclude)+len(o.Mask) > 0
}

func (o Options) reshapes() bool {
	return len(o.Columns)+len(o.Exclude)+len(o.Mask)+len(o.RenameColumns) > 0
}

// Rule is one entry in a list of tables.
type Rule struct {
	Pattern event.Pattern
	Options
}

// Rules is a list of tables.
type Rules []Rule

// Selection is all the tables.
func (rs Rules) Selection() event.Selection { return rs.selecting(func(Rule) bool { return true }) }

// NeedOldRows is the tables whose updates and deletes must carry the whole old row.
func (rs Rules) NeedOldRows() event.Selection {
	return rs.selecting(func(r Rule) bool { return r.Where != "" })
}

// NeedSecret reports whether any column is hashed.
func (rs Rules) NeedSecret() bool { return slices.ContainsFunc(rs, Rule.hashes) }

func (r Rule) hashes() bool {
	for _, mask := range r.Mask {
		if mask == Hash {
			return true
		}
	}
	return false
}

func (rs Rules) selecting(wanted func(Rule) bool) (selection event.Selection) {
	for _, r := range rs {
		if wanted(r) {
			selection = append(selection, r.Pattern)
		}
	}
	return selection
}
