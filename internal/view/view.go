package view

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
)

// keptShapes is how many definitions of one table a View remembers.
const keptShapes = 8

// View is a list of tables with their options. Any goroutine may use it. A nil View shows
// everything as it is.
type View struct {
	rules    []*rule
	selected event.Selection
	secret   []byte

	mu sync.Mutex
	// shapes holds the latest definitions, newest first, by the names that they are shown under.
	shapes map[event.TableName][]*shape
	// unsent holds the columns that each table's copy has and its stream lacks.
	unsent map[event.TableName][]string
}

// New returns nil if no rule has options. The secret keys the hashes.
func New(rules Rules, secret []byte) (*View, error) {
	compiled, err := rules.compile()
	if err != nil || len(compiled) == 0 {
		return nil, err
	}
	if rules.NeedSecret() && len(secret) == 0 {
		return nil, errors.New("mask: a hash needs a secret, and there is none")
	}
	return &View{
		rules: compiled, selected: rules.Selection(), secret: secret,
		shapes: map[event.TableName][]*shape{}, unsent: map[event.TableName][]string{},
	}, nil
}

var noOptions = new(rule)

func (v *View) rule(table event.TableName) *rule {
	if v != nil {
		for _, r := range v.rules {
			if r.Pattern.Matches(table) {
				return r
			}
		}
	}
	return noOptions
}

// ConcealsByName reports whether an entry without a star hides some of a table's rows or values.
func (v *View) ConcealsByName(table event.TableName) bool {
	r := v.rule(table)
	_, exact := r.Pattern.Literal()
	return exact && r.hidesData()
}

// Name returns the name under which a source table is shown.
func (v *View) Name(source event.TableName) event.TableName { return v.rule(source).name(source) }

func (r *rule) name(source event.TableName) event.TableName {
	return event.TableName{Schema: cmp.Or(r.newName.Schema, source.Schema), Name: cmp.Or(r.newName.Name, source.Name)}
}

// NewNames selects the names that tables are renamed to.
func (v *View) NewNames() (names event.Selection) {
	if v == nil {
		return nil
	}
	quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
	for _, r := range v.rules {
		if source, _ := r.Pattern.Literal(); r.Rename != "" {
			name := r.name(source)
			text := quote(name.Name)
			if name.Schema != "" {
				text = quote(name.Schema) + "." + text
			}
			pattern, _ := event.ParsePattern(text) // all is quoted
			names = append(names, pattern)
		}
	}
	return names
}

// CheckNames refuses tables that would be shown under one name, or that have two sets of options.
func (v *View) CheckNames(tables []event.TableName) error {
	if v == nil {
		return nil
	}
	shown := map[event.TableName]event.TableName{}
	for _, table := range tables {
		first := v.rule(table)
		for _, r := range v.rules {
			if r != first && r.Pattern.Matches(table) {
				return fmt.Errorf("table %s gets options from both %s and %s: give it one entry that has them all", table, first.Pattern, r.Pattern)
			}
		}
		name := bare(first.name(table))
		if other, taken := shown[name]; taken && bare(other) != bare(table) {
			return fmt.Errorf("rename: tables %s and %s would both be called %s: choose another name", other, table, name)
		}
		shown[name] = table
	}
	return nil
}

func bare(name event.TableName) event.TableName {
	if name.InDefaultSchema() {
		name.Schema = ""
	}
	return name
}

// Table returns a definition as it is shown, or why the options do not fit it.
func (v *View) Table(source *event.Table) (*event.Table, error) {
	if v == nil {
		return source, nil
	}
	s, err := v.shape(source)
	if err != nil {
		return nil, err
	}
	return s.shown, nil
}

// shape returns how one definition is shown. Equal definitions get the same answer.
func (v *View) shape(source *event.Table) (*shape, error) {
	if !v.selected.Matches(source.TableName) {
		return &shape{rule: noOptions, source: source, shown: source}, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	name := bare(v.Name(source.TableName))
	known, names := v.shapes[name], []event.TableName{source.TableName}
	if i := slices.IndexFunc(known, func(s *shape) bool { return reflect.DeepEqual(s.source, source) }); i >= 0 {
		return known[i], nil
	}
	if len(known) > 0 {
		names = append(names, known[0].source.TableName)
	}
	if err := v.CheckNames(names); err != nil {
		return nil, err
	}
	if unsent := unsentColumns(source); unsent != nil {
		v.unsent[source.TableName] = unsent
	}
	s, err := v.newShape(source)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", source, err)
	}
	v.shapes[name] = append([]*shape{s}, known[:min(len(known), keptShapes-1)]...)
	return s, nil
}

func unsentColumns(table *event.Table) (names []string) {
	for _, c := range table.Columns {
		if c.Unsent {
			names = append(names, c.Name)
		}
	}
	return names
}
