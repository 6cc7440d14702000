package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// plan is what it takes to make the triggers fit one version of the schema.
type plan struct {
	// census is that of this version, and fitted that of the last which the triggers were made to fit.
	census, fitted census
	// read is a change up to which all were made under the fitted schema.
	read int64
	// untraced is the most statements since then that have left no trace.
	untraced int64
	selected []event.TableName
	// unbroken holds the selected tables whose triggers have been there all along.
	unbroken []event.TableName
	// renames holds those that were found earlier, in order.
	renames []rename
	tables  []*refit
}

// refit ends a table's layout and triggers, or starts them, or both.
type refit struct {
	layout   *layout
	triggers []object
	next     *sqlite.Definition
	// report is nil if listeners need not be told.
	report *event.Alteration
	// ifWritten is the cause for a new copy if the table has changes which have not been read yet.
	ifWritten string
	// broken is set if the table's changes are not all in the change table, or will not be.
	broken bool
	// doubted is set if the triggers may have taken one column for another.
	doubted bool
	// stale is set if the triggers must be made anew, whatever else is so.
	stale bool
}

func (r *refit) isNeeded() bool {
	return r.layout == nil || r.next == nil || r.stale || r.report != nil || r.ifWritten != ""
}

// survey compares the schema with the triggers, in the caller's transaction. It changes nothing.
func (c *Connector) survey(ctx context.Context, conn *sqlite.Conn, from *anchor) (p plan, err error) {
	if from != nil {
		p.read = from.Seq
	}
	isSetUp, err := c.isSetUp(ctx, conn)
	if err == nil && from != nil {
		err = c.proveFile(ctx, conn, from, isSetUp)
	}
	var layouts []*layout
	if err == nil && isSetUp {
		if layouts, err = c.readLayouts(ctx, conn); err == nil {
			p.fitted, err = c.savedCensus(ctx, conn)
		}
	}
	if err == nil {
		p.census, err = takeCensus(ctx, conn)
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
	definitions, err := sqlite.DefineAll(ctx, conn, p.selected)
	if err != nil {
		return p, err
	}
	var live []*refit
	for _, l := range layouts {
		if l.retired == 0 {
			live = append(live, &refit{layout: l, triggers: triggers[fmt.Sprint(l.id)]})
		} else if l.RenamedTo != "" {
			p.renames = append(p.renames, rename{l.Table.TableName, event.TableName{Name: l.RenamedTo}, l.retired})
		}
	}
	slices.SortFunc(p.renames, func(a, b rename) int { return cmp.Compare(a.seq, b.seq) })
	p.tables = c.match(live, definitions)
	for _, r := range p.tables {
		if err := c.compare(r); err != nil {
			return p, err
		}
	}
	if err := c.suspect(ctx, conn, &p); err != nil {
		return p, err
	}
	for _, r := range p.tables {
		if r.layout != nil && !r.broken {
			p.unbroken = append(p.unbroken, r.layout.Table.TableName)
		}
	}
	slices.SortFunc(p.unbroken, event.TableName.Compare)
	p.tables = slices.DeleteFunc(p.tables, func(r *refit) bool { return !r.isNeeded() })
	return p, nil
}

// match pairs the live layouts with today's tables. A rename takes the triggers along, and is
// followed unless another table has the old name or had the new one.
func (c *Connector) match(live []*refit, definitions []*sqlite.Definition) []*refit {
	unmatched := map[string]*sqlite.Definition{}
	for _, d := range definitions {
		unmatched[d.Name] = d
	}
	for _, r := range live {
		r.next = unmatched[r.layout.Table.Name]
		delete(unmatched, r.layout.Table.Name)
	}
	for _, r := range live {
		if r.next == nil && len(r.triggers) > 0 && c.config.Tables.Matches(r.layout.Table.TableName) {
			r.next = unmatched[r.triggers[0].table]
			delete(unmatched, r.triggers[0].table)
		}
	}
	for _, d := range definitions {
		if unmatched[d.Name] != nil {
			live = append(live, &refit{next: d})
		}
	}
	return live
}

// compare notes how a table differs from its layout, and what its triggers may have missed.
func (c *Connector) compare(r *refit) error {
	if r.next == nil {
		if r.broken = true; c.config.Tables.Matches(r.layout.Table.TableName) {
			r.report = &event.Alteration{Cause: r.lossCause("was dropped"), Dropped: true}
		}
		return nil
	}
	d := r.next
	wanted, err := layoutOf(d)
	if err != nil || r.layout == nil {
		return err
	}
	triggers := triggersFor(c.names, r.layout.id, d)
	if len(r.triggers) != len(triggers) || r.triggers[0].table != d.Name {
		r.broken, r.report = true, &event.Alteration{Cause: r.lossCause("was made anew, or lost sqlsync's triggers"), Recopy: true, Replaced: true}
		r.doubted = len(r.triggers) > 0 && len(r.triggers) != len(triggers)
		return nil
	}
	r.stale = r.layout.Preceded != wanted.Preceded || slices.ContainsFunc(r.triggers, func(o object) bool {
		return !slices.Contains(triggers, trigger{o.name, o.statement})
	})
	var renamed map[string]string
	if r.stale || wanted.Digest != r.layout.Digest {
		if r.trace(); r.report != nil {
			renamed = r.report.Renamed
		}
		if r.report == nil && wanted.Digest != r.layout.Digest {
			r.report = &event.Alteration{Cause: "had its indexes or constraints changed", Definition: d.Table, Whole: true}
		}
	}
	if slices.ContainsFunc(describeUniques(d, renamed), func(u string) bool { return !slices.Contains(r.layout.Uniques, u) }) {
		r.ifWritten = "got a unique index, on which REPLACE may have deleted rows unseen"
	}
	for _, other := range d.Triggers {
		// The application's newer AFTER triggers fire before ours, until ours are the newest again.
		if other.After && other.Order > r.triggers[0].order {
			if r.stale = true; other.Stops {
				r.ifWritten = fmt.Sprintf("got the trigger %q, which may have hidden changes", other.Name)
			}
		}
	}
	return nil
}

// lossCause tells a rename from other ways to lose the triggers.
func (r *refit) lossCause(otherwise string) string {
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
