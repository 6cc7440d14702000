package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// The stages that free names, and give them.

// arrivals returns the columns that take a name which they did not have.
func (m *Migration) arrivals() []*column {
	return slices.DeleteFunc(slices.Clone(m.is.columns), func(c *column) bool {
		old := m.origin(c)
		return old != nil && old.Name == c.Name
	})
}

func (m *Migration) sameName(a, b string) bool {
	return a == b || m.Engine != event.Postgres && strings.EqualFold(a, b)
}

// parking returns the name under which a column waits while its old one is given to another, or else its old one.
func (m *Migration) parking(old *column) string {
	if !slices.ContainsFunc(m.arrivals(), func(c *column) bool { return m.sameName(c.Name, old.Name) }) {
		return old.Name
	}
	return event.OwnPrefix + "renamed_" + strconv.Itoa(slices.Index(m.was.columns, old))
}

func (m *Migration) clear(e *editor) {
	for _, c := range m.arrivals() {
		own := e.find(c.Name)
		if own == nil {
			continue
		}
		named := func(name string) bool { return m.sameName(name, own.Name) }
		aside := m.aside(e, own)
		switch place := slices.IndexFunc(m.was.columns, func(old *column) bool { return named(old.Name) }); {
		case slices.ContainsFunc(m.change.Removed, named), place < 0 && slices.ContainsFunc(m.Retired, named):
			e.out = append(e.out, aside)
		case place >= 0:
			e.run(e.renameColumn(own.Name, m.parking(m.was.columns[place])))
		case c.generated != "" && own.generated != "":
		default:
			m.clearForeign(e, c, own, aside)
		}
	}
}

func (m *Migration) aside(e *editor, own *column) Statement {
	taken := func(name string) bool { return e.find(name) != nil || m.is.column(name) != nil }
	return Statement{SQL: e.renameColumn(own.Name, Aside(own.Name, taken))}
}

// ClearRetired returns the statements that free, before a Reshape, the names of kept columns for new ones.
func (m *Migration) ClearRetired(there *target.Description) (statements []Statement) {
	e := m.edit(there)
	for _, c := range m.arrivals() {
		if own := e.find(c.Name); own != nil && slices.Contains(m.Retired, own.Name) {
			aside := m.aside(e, own)
			aside.If = e.anyRow(e.Quoter.Name(own.Name) + " IS NOT NULL")
			statements = append(statements, aside)
		}
	}
	return statements
}

// clearForeign deals with a column of the target's own. One that was added ahead of the source's is adopted.
func (m *Migration) clearForeign(e *editor, c, own *column, aside Statement) {
	name := e.Quoter.Name(own.Name)
	adopts := m.origin(c) == nil && own.generated == "" && (!m.Created || holds(m.Engine, own.to, c.to))
	differs := name + " IS NOT NULL"
	if fill, _ := m.is.fill(c, m.change.Added[c.Name]); adopts && fill != "" && m.Engine == event.Postgres {
		differs = fmt.Sprintf("%s::text <> %s::%s::text", name, fill, own.to.Native)
	} else if adopts && fill != "" {
		differs = name + " <> " + fill
	}
	e.out = append(e.out, Statement{
		SQL: aside.SQL, If: e.anyRow(differs),
		Obstacle: fmt.Sprintf("the target's table has a column %q of its own, which holds other values", own.Name),
	})
	if !adopts {
		e.out = append(e.out, aside)
	}
}

func (e *editor) anyRow(condition string) string {
	return "SELECT 1 FROM " + e.table + " WHERE " + condition + " LIMIT 1"
}

// Aside returns a free name for what is kept on the target when its own is needed.
func Aside(name string, taken func(string) bool) string {
	for n := 1; ; n++ {
		if aside := withSuffix(name, "_dropped_"+strconv.Itoa(n)); !taken(aside) {
			return aside
		}
	}
}

func (m *Migration) rename(e *editor) {
	for _, c := range m.arrivals() {
		if old := m.origin(c); old != nil && e.find(m.parking(old)) != nil {
			e.run(e.renameColumn(e.find(m.parking(old)).Name, c.Name))
		}
	}
}

func (m *Migration) relabel(e *editor) {
	olds, news := m.is.pieces(), m.moved.pieces()
	for i := range min(len(olds), len(news)) {
		e.renamePiece(olds[i], news[i].Name)
	}
}
