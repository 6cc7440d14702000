package config

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

// Same reports whether a reload leaves the listener as it is. Lines and the order of keys do not
// count; the contents of variables and encrypted passwords do.
func (l Listener) Same(other Listener) bool {
	return l.Name == other.Name && l.Type == other.Type && l.Options == other.Options &&
		l.ManualStart == other.ManualStart && sameRules(l.Rules, other.Rules) && l.params.same(other.params)
}

// SameSource reports whether two definitions of a group read the same source in the same way.
func (g Group) SameSource(other Group) bool {
	if g.Connector == nil || other.Connector == nil {
		return g.Connector == other.Connector && g.Source == other.Source
	}
	a, b := g.Connector, other.Connector
	return a.Type == b.Type && a.ID == b.ID && a.Resend == b.Resend && a.params.same(b.params)
}

// SameSubscribers reports whether two definitions of a group show subscribers the same.
func (g Group) SameSubscribers(other Group) bool { return sameRules(g.Subscribers, other.Subscribers) }

// SameCapture reports whether two definitions of a group ask the same tables and rows of its source.
func (g Group) SameCapture(other Group) bool {
	return SameTables(g.Tables(), other.Tables()) && SameTables(g.Rules().NeedOldRows(), other.Rules().NeedOldRows())
}

// SameTables ignores order and repeats.
func SameTables(a, b event.Selection) bool { return slices.Equal(Patterns(a), Patterns(b)) }

func sameRules(a, b view.Rules) bool {
	return slices.EqualFunc(a, b, func(a, b view.Rule) bool { return ruleText(a) == ruleText(b) })
}

// ruleText is equal for equal rules.
func ruleText(rule view.Rule) string {
	options, _ := json.Marshal(rule.Options) // only text, lists and maps
	return fmt.Sprintf("%q %s", rule.Pattern, options)
}

func (v *value) same(other *value) bool {
	switch {
	case v == nil || other == nil:
		return v == other
	case v.kind != other.kind || v.text != other.text || v.plain != other.plain || len(v.children) != len(other.children):
		return false
	case v.kind == list:
		return slices.EqualFunc(v.children, other.children, (*value).same)
	}
	return !slices.ContainsFunc(v.children, func(entry *value) bool { return !entry.same(other.child(entry.key)) })
}
