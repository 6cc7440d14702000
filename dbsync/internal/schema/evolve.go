package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Precedes reports whether an alteration's account of the columns starts from this definition.
func Precedes(was *event.Table, a event.Alteration) bool {
	var origins []string
	for _, c := range a.Definition.Streamed().Columns {
		if old, existed := a.Origin(c.Name); existed {
			origins = append(origins, old)
		}
	}
	for _, name := range a.Removed {
		if place := was.ColumnIndex(name); place < 0 || !was.Columns[place].Unsent {
			origins = append(origins, name)
		}
	}
	slices.Sort(origins)
	return slices.Equal(origins, streamedNames(was))
}

// Follows reports whether a definition has the columns to which an alteration leads.
func Follows(is *event.Table, a event.Alteration) bool {
	return slices.Equal(streamedNames(is), streamedNames(a.Definition))
}

func streamedNames(t *event.Table) (names []string) {
	for _, c := range t.Streamed().Columns {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names
}

// Same reports whether two whole definitions differ in nothing that a target could follow.
func Same(a, b *event.Table) bool {
	stored := func(t event.Table) string {
		t.EstimatedRows, t.Extras = 0, nil
		text, _ := json.Marshal(t) // it holds only plain values
		return string(text)
	}
	return stored(*a) == stored(*b)
}

// Respell gives the old names in an alteration as a definition has them. A statement may have them in another case.
func Respell(was *event.Table, a event.Alteration) event.Alteration {
	spell := func(name string) string {
		place := slices.IndexFunc(was.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, name) })
		if place < 0 || was.Engine == event.Postgres || was.ColumnIndex(name) >= 0 {
			return name
		}
		return was.Columns[place].Name
	}
	renamed, removed := map[string]string{}, make([]string, len(a.Removed))
	for name, old := range a.Renamed {
		renamed[name] = spell(old)
	}
	for i, old := range a.Removed {
		removed[i] = spell(old)
	}
	a.Renamed, a.Removed = renamed, removed
	return a
}

// NamesOnly returns the complete alteration that does no more than give the table its new name. If
// asked, it also renames columns, and retires those whose names go to others. So what the target has
// built on them, or keeps in them, outlasts a new copy.
func NamesOnly(was *event.Table, a event.Alteration, columns bool) event.Alteration {
	a = Respell(was, a)
	is := &event.Table{TableName: a.NewName(was.TableName), Engine: was.Engine}
	only, streamed := event.Alteration{Definition: is, Renamed: map[string]string{}}, was.Streamed()
	for place, c := range streamed.Columns {
		name, kept := a.Successor(c.Name)
		origin, existed := a.Origin(c.Name)
		inKey := slices.Contains(streamed.Key, place)
		switch {
		case !columns:
		case !kept && !inKey && (!existed || origin != c.Name):
			only.Removed = append(only.Removed, c.Name)
			continue
		case name != c.Name:
			only.Renamed[name], c.Name = c.Name, name
		}
		if is.ColumnIndex(c.Name) >= 0 {
			return NamesOnly(was, a, false)
		}
		if inKey {
			is.Key = append(is.Key, len(is.Columns))
		}
		is.Columns = append(is.Columns, c)
	}
	if len(is.Columns) == 0 && columns {
		return NamesOnly(was, a, false)
	}
	return Complete(was, only)
}

// Complete returns the alteration of a whole definition, which Precedes it, as a whole one that
// accounts for every column.
func Complete(was *event.Table, a event.Alteration) event.Alteration {
	if !a.Whole {
		a.Definition, a.Whole = carry(was, a), true
	}
	added := map[string]event.Value{}
	maps.Copy(added, a.Added)
	for _, c := range a.Definition.Columns {
		if old, existed := a.Origin(c.Name); existed && was.ColumnIndex(old) < 0 {
			added[c.Name] = event.Value{}
		}
	}
	a.Added, a.Removed = added, slices.Clone(a.Removed)
	for _, c := range was.Columns {
		if name, kept := a.Successor(c.Name); kept && a.Definition.ColumnIndex(name) < 0 {
			a.Removed = append(a.Removed, c.Name)
		}
	}
	return a
}

// ByName returns the alteration that takes columns of equal names for the same.
func ByName(was, is *event.Table) event.Alteration {
	return Complete(was, event.Alteration{Definition: is, Whole: true})
}

// carry gives the columns that an alteration tells of all that is known of the table besides.
func carry(was *event.Table, a event.Alteration) *event.Table {
	is := *was
	is.TableName, is.Columns, is.Key, is.Indexes, is.Checks, is.ForeignKeys = a.Definition.TableName, nil, nil, nil, nil, nil
	rewrite := func(text string) (string, bool) { return dialect.RenameIn(was, text, a.Successor) }
	for _, c := range a.Definition.Columns {
		if old, existed := a.Origin(c.Name); existed && was.ColumnIndex(old) >= 0 {
			earlier := was.Columns[was.ColumnIndex(old)]
			if earlier.Name = c.Name; retyped(earlier.Type, c.Type) {
				earlier.Type = c.Type
			}
			earlier.Generated, _ = rewrite(earlier.Generated)
			c = earlier
		}
		is.Columns = append(is.Columns, c)
	}
	for _, c := range was.Columns {
		var kept, fits bool
		c.Name, kept = a.Successor(c.Name)
		if c.Generated, fits = rewrite(c.Generated); c.Unsent && kept && fits && is.ColumnIndex(c.Name) < 0 {
			is.Columns = append(is.Columns, c)
		}
	}
	is.Key = a.Definition.Key
	for _, x := range was.Indexes {
		var kept, fits bool
		x.Columns, kept = successors(x.Columns, a)
		if x.Native, fits = rewrite(x.Native); kept && fits {
			is.Indexes = append(is.Indexes, x)
		}
	}
	for _, check := range was.Checks {
		if expression, fits := rewrite(check.Expression); fits {
			is.Checks = append(is.Checks, event.Check{Name: check.Name, Expression: expression})
		}
	}
	for _, k := range Refer(was.ForeignKeys, was.TableName, a) {
		var kept bool
		if k.Columns, kept = successors(k.Columns, a); kept {
			is.ForeignKeys = append(is.ForeignKeys, k)
		}
	}
	is.Requires = slices.Clone(a.Definition.Requires)
	for _, object := range slices.Backward(was.Requires) {
		if !slices.ContainsFunc(a.Definition.Requires, func(o event.Object) bool { return o.Exists == object.Exists }) {
			is.Requires = slices.Insert(is.Requires, 0, object)
		}
	}
	return &is
}

// Refer returns foreign keys as they are after an alteration of their parent.
func Refer(keys []event.ForeignKey, parent event.TableName, a event.Alteration) (after []event.ForeignKey) {
	for _, k := range keys {
		kept := true
		if k.Parent == parent {
			k.ParentColumns, kept = successors(k.ParentColumns, a)
			k.Parent, kept = a.NewName(parent), kept && !a.Dropped
		}
		if kept {
			after = append(after, k)
		}
	}
	return after
}

func successors(columns []string, a event.Alteration) (names []string, allKept bool) {
	for _, column := range columns {
		name, kept := a.Successor(column)
		if !kept {
			return nil, false
		}
		names = append(names, name)
	}
	return names, true
}

// retyped allows for a log that does not tell a column's declaration.
func retyped(was, is event.Type) bool {
	if is.Native == "" {
		is.Native, is.Base, is.Charset = was.Native, was.Base, was.Charset
	}
	labels := slices.Equal(was.Labels, is.Labels)
	was.Labels, is.Labels = nil, nil
	return !labels || !reflect.DeepEqual(was, is)
}
