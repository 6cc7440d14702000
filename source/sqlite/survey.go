package sqlite

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// plan is what it takes to make the triggers fit one version of the schema.
type plan struct {
	version  int64
	selected []event.TableName
	// unbroken holds the selected tables whose triggers have been there all along.
	unbroken []event.TableName
	retire   []retirement
	install  []*sqlite.Definition
}

// retirement ends a layout and its triggers.
type retirement struct {
	layout   *layout
	triggers []object
	// cause is that of a schema change, if rows or columns may have been missed.
	cause string
	// ifWritten limits the cause to a table that has changes which have not been read yet.
	ifWritten bool
	// broken is set if the table's changes are not all in the change table, or will not be.
	broken bool
}

// survey compares the schema with the triggers, in the caller's transaction. It changes nothing.
func (c *Connector) survey(ctx context.Context, conn *sqlite.Conn, from *anchor) (p plan, err error) {
	if p.version, err = schemaVersion(ctx, conn); err != nil {
		return p, err
	}
	isSetUp, err := c.isSetUp(ctx, conn)
	if err == nil && from != nil {
		err = c.proveFile(ctx, conn, from, isSetUp)
	}
	var layouts []*layout
	if err == nil && isSetUp {
		layouts, err = c.readLayouts(ctx, conn)
	}
	if err != nil {
		return p, err
	}
	if p.selected, err = c.selectTables(ctx, conn, layouts); err != nil || c.config.CopyOnly {
		return p, err
	}
	objects, err := ownObjects(ctx, conn)
	if err != nil {
		return p, err
	}
	triggers := map[string][]object{} // by the id of their layout
	for _, o := range objects {
		if c.owns(o) && o.kind == "trigger" {
			id, _, _ := strings.Cut(o.name[len(c.names.prefix):], "_")
			triggers[id] = append(triggers[id], o)
		}
	}
	live := map[event.TableName]retirement{}
	for _, l := range layouts {
		if l.retired {
			continue
		}
		r := retirement{layout: l, triggers: triggers[fmt.Sprint(l.id)]}
		if slices.Contains(p.selected, l.Table.TableName) {
			live[l.Table.TableName] = r
			continue
		}
		if r.broken = true; c.config.Tables.Matches(l.Table.TableName) {
			r.cause = r.lossCause("was dropped")
		}
		p.retire = append(p.retire, r)
	}
	for _, name := range p.selected {
		if err := c.surveyTable(ctx, conn, &p, name, live[name]); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (c *Connector) surveyTable(ctx context.Context, conn *sqlite.Conn, p *plan, name event.TableName, r retirement) error {
	definition, err := sqlite.Define(ctx, conn, name.Name)
	if err != nil {
		return err
	}
	wanted, err := layoutOf(definition)
	if err != nil {
		return err
	}
	if r.layout != nil {
		stale := r.compare(definition, wanted, triggersFor(c.names, r.layout.id, definition))
		if !r.broken {
			p.unbroken = append(p.unbroken, name)
		}
		if !stale {
			return nil
		}
		p.retire = append(p.retire, r)
	}
	p.install = append(p.install, definition)
	return nil
}

// compare reports whether a table's triggers must be made anew, and notes what they may have missed.
func (r *retirement) compare(d *sqlite.Definition, wanted *layout, triggers []trigger) (stale bool) {
	if len(r.triggers) != len(triggers) || r.triggers[0].table != d.Name {
		r.broken, r.cause = true, r.lossCause("was made anew, or lost sqlsync's triggers")
		return true
	}
	if !reflect.DeepEqual(r.layout.Table, wanted.Table) {
		r.cause = "had its columns changed"
		return true
	}
	if slices.ContainsFunc(wanted.Uniques, func(u string) bool { return !slices.Contains(r.layout.Uniques, u) }) {
		r.ifWritten, r.cause = true, "got a unique index, on which REPLACE may have deleted rows unseen"
		return true
	}
	for _, other := range d.Triggers {
		// The application's newer AFTER triggers fire before ours, until ours are the newest again.
		if other.After && other.Order > r.triggers[0].order {
			stale = true
			if other.Stops {
				r.ifWritten, r.cause = true, fmt.Sprintf("got the trigger %q, which may have hidden changes", other.Name)
			}
		}
	}
	return stale || r.layout.Preceded != wanted.Preceded || slices.ContainsFunc(r.triggers, func(o object) bool {
		return !slices.Contains(triggers, trigger{o.name, o.statement})
	})
}

// lossCause tells a rename, which takes the triggers along, from other ways to lose them.
func (r *retirement) lossCause(otherwise string) string {
	if len(r.triggers) > 0 && r.triggers[0].table != r.layout.Table.Name {
		return fmt.Sprintf("was renamed to %q", r.triggers[0].table)
	}
	return otherwise
}

// selectTables lists the selected tables that exist. One that was captured once may be missing.
func (c *Connector) selectTables(ctx context.Context, conn *sqlite.Conn, layouts []*layout) ([]event.TableName, error) {
	ordinary, virtual, err := sqlite.ListTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, name := range virtual {
		if c.config.Tables.Names(name) {
			return nil, connection.Rejected(fmt.Errorf(
				"table %q is a virtual table or a part of one, which triggers cannot capture: leave it out, and select the table that it is built from", name))
		}
		if _, known := c.warned.LoadOrStore(name, true); !known && c.config.Tables.Matches(name) {
			c.log.Warn("passing over a virtual table or a part of one, which triggers cannot capture", "table", name.Name)
		}
	}
	known := slices.Clone(ordinary)
	for _, l := range layouts {
		known = append(known, l.Table.TableName)
	}
	if _, err := source.Select(c.config.Tables, known); err != nil {
		return nil, connection.Rejected(err)
	}
	selected, _ := source.Select(c.config.Tables, ordinary) // the error is about a dropped table
	return selected, nil
}
