package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view/where"
)

// rule is a Rule that has been checked.
type rule struct {
	Rule
	filter *where.Filter
	// newName has no schema if the table keeps its own.
	newName event.TableName
}

// Check finds the mistakes that show without the table's definition.
func (r Rule) Check() error {
	_, err := r.compile()
	return err
}

// Check finds the mistakes that show without the tables' definitions, those between rules too.
func (rs Rules) Check() error {
	_, err := rs.compile()
	return err
}

func (r Rule) compile() (c *rule, err error) {
	c = &rule{Rule: r}
	if r.Where != "" {
		if c.filter, err = where.Parse(r.Where); err != nil {
			return nil, fmt.Errorf("where: %w", err)
		}
	}
	if r.Rename != "" {
		if c.newName, err = r.parseRename(); err != nil {
			return nil, fmt.Errorf("rename: %w", err)
		}
	}
	return c, r.checkColumns()
}

func (r Rule) parseRename() (event.TableName, error) {
	pattern, err := event.ParsePattern(r.Rename)
	name, exact := pattern.Literal()
	switch _, single := r.Pattern.Literal(); {
	case err != nil:
	case !exact || !single:
		err = errors.New("it gives one table one name, so neither may hold a star")
	case strings.HasPrefix(name.Name, event.OwnPrefix):
		err = fmt.Errorf("names that start with %s are sqlsync's own: choose another", event.OwnPrefix)
	}
	return name, err
}

func (o Options) checkColumns() error {
	if len(o.Columns) > 0 && len(o.Exclude) > 0 {
		return errors.New("columns and exclude are both set: list either what stays or what goes")
	}
	for _, column := range slices.Sorted(maps.Keys(o.Mask)) {
		if mask := o.Mask[column]; mask != Hash && mask != Redact {
			return fmt.Errorf("mask: column %q has the mask %q: write %s or %s", column, mask, Hash, Redact)
		}
	}
	taken := map[string]string{}
	for _, column := range slices.Sorted(maps.Keys(o.RenameColumns)) {
		name := o.RenameColumns[column]
		if name == "" {
			return fmt.Errorf("rename_columns: column %q has no new name", column)
		}
		if other, twice := taken[name]; twice {
			return sameColumnName(other, column, name)
		}
		taken[name] = column
	}
	for _, n := range o.named() {
		if n.option != "exclude" && o.hides(n.column) {
			return fmt.Errorf("%s: column %q is left out, so the option would do nothing: remove one of the two", n.option, n.column)
		}
	}
	return nil
}

func sameColumnName(a, b, name string) error {
	return fmt.Errorf("rename_columns: columns %q and %q would both be called %q: choose another name", a, b, name)
}

// naming is an option's use of a column.
type naming struct{ option, column string }

func (o Options) named() (all []naming) {
	add := func(option string, columns []string) {
		for _, column := range columns {
			all = append(all, naming{option, column})
		}
	}
	add("columns", o.Columns)
	add("exclude", o.Exclude)
	add("mask", slices.Sorted(maps.Keys(o.Mask)))
	add("rename_columns", slices.Sorted(maps.Keys(o.RenameColumns)))
	return all
}

// compile returns the rules that have options.
func (rs Rules) compile() (compiled []*rule, err error) {
	for _, r := range rs {
		if r.IsZero() {
			continue
		}
		c, err := r.compile()
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", r.Pattern, err)
		}
		compiled = append(compiled, c)
	}
	// What holds for all tables is tested here on those that are named outright.
	v, names := &View{rules: compiled}, []event.TableName{}
	for _, r := range rs {
		if name, exact := r.Pattern.Literal(); exact {
			names = append(names, name)
		}
	}
	return compiled, v.CheckNames(names)
}
