package sqlite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// trace works out what has become of a layout's columns. SQLite renames a column in the triggers
// too, leaves the name of a dropped one there, and adds new ones at the end. A name that was dropped
// and then given to another column shows in a column that is out of order, or named twice.
func (r *refit) trace() {
	was, d := r.layout.Table, r.next
	logsOld := slices.IndexFunc(r.triggers, func(o object) bool { return strings.HasSuffix(o.name, "before_delete") })
	names := sqlite.ColumnsOf("OLD", r.triggers[logsOld].statement)
	if len(names) != r.layout.Locators+len(was.Columns) {
		r.doubt("had sqlsync's triggers changed")
		return
	}
	a := &event.Alteration{Definition: d.Table, Whole: true, Added: map[string]event.Value{}, Renamed: map[string]string{}}
	kept := 0
	for place, name := range names[r.layout.Locators:] {
		old := was.Columns[place]
		switch now := slices.IndexFunc(d.Columns, func(c event.Column) bool { return sqlite.SameName(c.Name, name) }); {
		case now < 0 && !sqlite.IsRowIDName(name):
			a.Removed = append(a.Removed, old.Name)
			continue
		case now != kept || d.Columns[now].Type.Native != old.Type.Native || name != old.Name && sqlite.IsRowIDName(name):
			r.doubt(fmt.Sprintf("had its column %q dropped, and the name used again", name))
			return
		case d.Columns[now].Name != old.Name:
			a.Renamed[d.Columns[now].Name] = old.Name
		}
		kept++
	}
	for _, column := range d.Columns[kept:] {
		if sqlite.IsRowIDName(column.Name) {
			r.doubt(fmt.Sprintf("got the column %q, which hides the rowid", column.Name))
			return
		}
		if a.Added[column.Name] = (event.Value{}); column.Generated != "" {
			a.Recopy = true
		}
	}
	var causes []string
	if d.Name != was.Name {
		causes = append(causes, fmt.Sprintf("was renamed to %q", d.Name))
	}
	if len(a.Added)+len(a.Renamed)+len(a.Removed) > 0 {
		causes = append(causes, "had its columns changed")
	}
	if a.Cause = strings.Join(causes, " and "); a.Recopy {
		a.Cause, a.Added = "got a generated column", nil
	}
	if a.Cause != "" {
		r.report = a
	}
}

// doubt gives up following the table. If it has a new name, it starts over under that.
func (r *refit) doubt(cause string) {
	r.doubted, r.report = true, &event.Alteration{Cause: cause, Recopy: true}
	if r.next.Name != r.layout.Table.Name {
		r.broken, r.report = true, &event.Alteration{Cause: r.lossCause(cause), Dropped: true}
	}
}

// recopy keeps what is known of the names, and asks for a new copy.
func (r *refit) recopy(cause string) {
	switch {
	case r.report == nil:
		r.report = &event.Alteration{Cause: cause, Recopy: true}
	case !r.report.Recopy && !r.report.Dropped:
		r.report.Cause, r.report.Recopy, r.report.Added = cause, true, nil
	}
}

// keptColumns returns those of today's columns that the layout seems to have had.
func (r *refit) keptColumns() []event.Column {
	removed := 0
	if r.report != nil {
		removed = len(r.report.Removed)
	}
	return r.next.Columns[:len(r.layout.Table.Columns)-removed]
}

// sameExpressions reports whether the generated columns are spelled as they were.
func (r *refit) sameExpressions() bool {
	var was, is []string
	for _, place := range slices.Sorted(maps.Keys(r.layout.Generated)) {
		if r.report == nil || !slices.Contains(r.report.Removed, r.layout.Table.Columns[place].Name) {
			was = append(was, r.layout.Generated[place])
		}
	}
	for _, column := range r.keptColumns() {
		if column.Generated != "" {
			is = append(is, column.Generated)
		}
	}
	return slices.Equal(was, is)
}
