package schema

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// The stages that add.

func (m *Migration) extend(e *editor) {
	for _, c := range m.is.columns {
		if old, own := m.origin(c), e.find(c.Name); old != nil && own != nil && m.outgrown(old, c, own) {
			e.change(own, false, func(own *column) { own.to, own.collation = c.to, c.collation })
		}
	}
	for _, c := range m.is.columns {
		if m.origin(c) == nil {
			m.add(e, c)
		}
	}
}

// outgrown reports whether the target's column must take the new design. A type of the user's own
// stays if it is roomy enough, of another kind, or was narrower all along.
func (m *Migration) outgrown(old, c, own *column) bool {
	switch {
	case old.overridden || c.overridden:
		return false
	case old.collation != c.collation && own.collation != c.collation && (m.Created || own.collation == old.collation):
		return true
	}
	return old.to.Native != c.to.Native && !holds(m.Engine, own.to, c.to) && holds(m.Engine, own.to, old.to)
}

// holds reports whether a type that the target has takes all values of a designed one.
func holds(engine event.Engine, own, designed event.Type) bool {
	switch {
	case strings.EqualFold(own.Native, designed.Native):
		return true
	case engine == event.SQLite:
		return own.Kind == sqlite.TypeOf(designed.Native).Kind
	case designed.Kind == event.KindEnum && engine == event.Postgres:
		return false
	case designed.Kind == event.KindOther, designed.Kind == event.KindArray:
		return own.Widens(designed)
	}
	designed.Base = own.Base
	return own.Widens(designed)
}

// add gives existing rows their value as the column's default, which no engine has to write out.
func (m *Migration) add(e *editor, c *column) {
	added := m.is.designed(c)
	own := e.find(c.Name)
	if c.generated != "" {
		if own == nil {
			e.addColumn(added)
		}
		return
	}
	fill, _ := m.is.fill(c, m.change.Added[c.Name])
	// MySQL takes the default of a large column only as an expression, whose text it garbles.
	late := isMySQL(m.Engine) && (c.isLarge() || c.to.Kind == event.KindOther)
	if own == nil {
		if added.Default, added.Counter, added.counts = fill, false, false; late {
			added.Default = ""
		}
		added.NotNull = added.NotNull && added.Default != ""
		e.addColumn(added)
	}
	if name := e.Quoter.Name(c.Name); fill != "" && (own != nil || late) {
		update := Statement{SQL: "UPDATE " + e.table + " SET " + name + " = " + fill + e.untouched() + " WHERE " + name + " IS NULL"}
		if own != nil {
			update.If = e.anyRow(name + " IS NULL")
		}
		e.out = append(e.out, update)
	}
}

// untouched keeps an UPDATE from moving MySQL's automatic timestamps.
func (e *editor) untouched() (assignments string) {
	for _, c := range e.columns {
		if name := e.Quoter.Name(c.Name); strings.Contains(strings.ToUpper(c.Options), "ON UPDATE") {
			assignments += ", " + name + " = " + name
		}
	}
	return assignments
}

func (m *Migration) setDefaults(e *editor) {
	e.optional = true
	for _, c := range m.is.columns {
		old, own, wanted := m.origin(c), e.find(c.Name), m.is.designed(c).Default
		if own == nil || own.generated != "" || own.Counter || old != nil && m.was.designed(old).Default == wanted {
			continue
		}
		if fill, _ := m.is.fill(c, m.change.Added[c.Name]); old != nil || fill != wanted {
			e.change(own, false, func(own *column) { own.Default = wanted })
		}
	}
}

// designed returns a column in the target's own terms.
func (t *draft) designed(c *column) *column {
	own := *c
	own.NotNull, own.inKey, own.overridden = t.refusesNull(c), false, false
	own.Default, own.Options = strings.TrimPrefix(t.defaultClause(c), "DEFAULT "), t.columnOptions(c)
	return &own
}
