package config

import (
	"slices"
	"sort"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

// Tables is the union of the tables of the listeners and the subscribers.
func (g Group) Tables() event.Selection { return g.Rules().Selection() }

// Rules is the table entries of the listeners and the subscribers, in one list.
func (g Group) Rules() view.Rules {
	var all view.Rules
	for _, l := range g.Listeners {
		all = append(all, l.Rules...)
	}
	return append(all, g.Subscribers...)
}

// PlaceOfTable returns where a table pattern is first written.
func (g Group) PlaceOfTable(pattern string) Place {
	if at, written := g.tablePlaces[pattern]; written {
		return at
	}
	return g.SourcePlace
}

// allTables leaves out the other databases of a MySQL server, which its "schemas" are.
func allTables(engine event.Engine) string {
	if engine == event.MySQL || engine == event.SQLite {
		return "*"
	}
	return "*.*"
}

type subscribersSection struct {
	Tables *value `doc:"The tables that subscribers may see." shape:"tables" required:"true"`
}

type tableSection struct {
	Name    string       `doc:"The table; * matches any text." required:"true"`
	Options view.Options `yaml:",inline"`
}

func (g *Group) readSubscribers(v *value) (view.Rules, error) {
	if v == nil {
		return nil, nil
	}
	var section subscribersSection
	if err := v.decode(&section); err != nil {
		return nil, err
	}
	if section.Tables == nil || section.Tables.isEmpty() {
		return nil, v.placeOf("tables").Errorf(`subscribers has no tables: name those that they may see, as in "tables: [orders]", or remove the section`)
	}
	return g.readTables(section.Tables)
}

func (g *Group) readTables(v *value) (view.Rules, error) {
	var rules view.Rules
	err := gather(v.items(), func(_ int, item *value) error {
		rule, err := readRule(item)
		if _, seen := g.tablePlaces[rule.Pattern.String()]; err == nil && !seen {
			g.tablePlaces[rule.Pattern.String()] = item.Place
		}
		rules = append(rules, rule)
		return err
	})
	if err != nil {
		return nil, err
	}
	if rules.Check() == nil {
		return rules, nil
	}
	// The entry at fault is the first that those before it do not bear.
	last := sort.Search(len(rules), func(i int) bool { return rules[:i+1].Check() != nil })
	return nil, v.items()[last].Wrap(rules[:last+1].Check())
}

func readRule(v *value) (rule view.Rule, err error) {
	var entry tableSection
	if v.kind == mapping {
		err = v.decode(&entry)
	} else {
		err = v.decode(&entry.Name)
	}
	switch {
	case err != nil:
		return rule, err
	case v.kind == mapping && v.child("name") == nil:
		return rule, v.Errorf(`this entry of tables has no name: add "name: TABLE"`)
	case strings.Contains(entry.Name, "://"):
		return rule, v.Errorf("a URL stands where a table name belongs")
	}
	if rule.Pattern, err = event.ParsePattern(entry.Name); err != nil {
		return rule, v.placeOf("name").Wrap(err)
	}
	rule.Options = entry.Options
	for _, option := range v.children {
		if err := checkOption(rule.Pattern, option); err != nil {
			return rule, err
		}
	}
	return rule, v.Wrap(rule.Check())
}

// checkOption tries one option by itself, so that an error has its line.
func checkOption(pattern event.Pattern, option *value) error {
	if option.key == "name" {
		return nil
	}
	// An unset variable or a slip of indentation must not show what was meant to be hidden.
	if option.isEmpty() {
		return option.Errorf("%s is empty: fill it in, or remove the key", option.key)
	}
	alone := view.Rule{Pattern: pattern}
	if err := mapOf("tables", option).decode(&alone.Options); err != nil {
		return err
	}
	return option.Wrap(alone.Check())
}

// Patterns is equal for selections that differ only in order and repeats.
func Patterns(selection event.Selection) (texts []string) {
	for _, pattern := range selection {
		texts = append(texts, pattern.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Lacking returns the patterns that a selection does not have.
func Lacking(patterns []string, selection event.Selection) []string {
	others := Patterns(selection)
	return slices.DeleteFunc(patterns, func(text string) bool { return slices.Contains(others, text) })
}
