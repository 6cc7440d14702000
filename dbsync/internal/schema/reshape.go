package schema

import (
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// Reshape returns the statements that take a table all the way, for rows that are about to be replaced.
// Only an empty one is sure to take them. Indexes and foreign keys that a new table gets after its rows are left for then.
func (m *Migration) Reshape(there *target.Description, empty bool) []Statement {
	e := m.edit(there)
	m.dropPieces(e)
	m.retire(e)
	for _, c := range m.is.columns {
		old, own, wanted := m.origin(c), e.find(c.Name), m.is.designed(c)
		if own != nil && old != nil && !alike(old.generated, c.generated) {
			e.dropColumn(own)
			own = nil
		}
		if own != nil {
			e.change(own, empty, func(own *column) { m.redesign(own, old, wanted) })
			continue
		}
		plain := *wanted
		if m.Engine == event.Postgres { // the default may call a function that the target lacks
			plain.Default = ""
		}
		e.rebuilds = m.Engine == event.SQLite // whose ADD COLUMN takes only constants
		e.addColumn(&plain)
		e.change(&plain, empty, func(own *column) { own.Default = wanted.Default })
	}
	e.dropOutgrownIndexes()
	olds := m.was.pieces()
	for _, p := range m.is.pieces() {
		same := func(old piece) bool { return old.kind == p.kind && alike(old.text, p.text) }
		switch {
		case p.clause == "" || slices.ContainsFunc(olds, same):
		case p.kind == indexPiece && (m.Created || p.primary()), m.Created && m.Engine == event.SQLite:
			e.addClause(p)
		case m.Created:
			e.optionally(func() { e.addClause(p) })
		}
	}
	return e.statements()
}

// Retypes reports whether Reshape gives another type to a column that both definitions have.
func (m *Migration) Retypes(name string) bool {
	old, c := m.was.column(name), m.is.column(name)
	return old != nil && c != nil && old.differsInType(c)
}

func (c *column) differsInType(other *column) bool {
	return c.to.Native != other.to.Native || c.collation != other.collation
}

// redesign changes in a target's column what has changed in its design.
func (m *Migration) redesign(own, old, wanted *column) {
	if old == nil && (m.Created || slices.Contains(m.Retired, own.Name)) {
		old = &column{Column: event.Column{NotNull: own.NotNull, Default: own.Default}}
	} else if old == nil {
		return
	} else {
		old = m.was.designed(old)
	}
	if old.differsInType(wanted) {
		own.to, own.collation, own.Default, own.Options = wanted.to, wanted.collation, wanted.Default, wanted.Options
	}
	if old.Default != wanted.Default {
		own.Default = wanted.Default
	}
	if old.NotNull != wanted.NotNull {
		own.NotNull = wanted.NotNull
	}
	if old.Counter != wanted.Counter || old.counts != wanted.counts {
		own.Counter, own.counts = wanted.Counter, wanted.counts
	}
}

// Tighten returns the statements that give a table the NOT NULL, constraints and indexes that it lacks.
// The rows may forbid any of them.
func (d Designer) Tighten(source *event.Table, there *target.Description) ([]Statement, error) {
	t, err := d.draft(source, false)
	if err != nil {
		return nil, err
	}
	e := d.edit(there)
	e.optional = true
	for _, c := range t.columns {
		if own := e.find(c.Name); own != nil && own.generated == "" && t.refusesNull(c) {
			e.change(own, false, func(own *column) { own.NotNull = true })
		}
	}
	for _, p := range slices.Backward(t.pieces()) { // foreign keys may need the indexes
		switch {
		case e.has(p):
		case p.clause != "":
			e.addClause(p)
		default:
			if p.kind == indexPiece {
				p.Part = d.Avoid(p.Part)
			}
			e.run(strings.Trim(p.Build+"; "+p.Attach, "; "))
		}
	}
	return e.statements(), nil
}

// Widen returns the statements that give a column the type designed for it, unless its own is as good.
func (d Designer) Widen(source *event.Table, there *target.Description, name string) []Statement {
	d.Overrides = Overrides{}
	t, err := d.draft(source, false)
	if err != nil {
		return nil
	}
	e := d.edit(there)
	if c, own := t.column(name), e.find(name); c != nil && own != nil && !holds(d.Engine, own.to, c.to) {
		e.change(own, false, func(own *column) { own.to, own.collation = c.to, c.collation })
	}
	return e.statements()
}

// Move returns the statement that renames a table.
func (d Designer) Move(there *target.Description, to event.TableName) Statement {
	return Statement{SQL: d.edit(there).renameTo(to)}
}

// SetAside returns the statements that rename a table, and free the names of its parts that belong to the schema.
func (d Designer) SetAside(there *target.Description, to event.TableName) []Statement {
	e := d.edit(there)
	for _, p := range e.pieces() {
		switch {
		case d.Engine == event.Postgres && p.kind == indexPiece:
			e.renamePiece(p, e.uniqueName(to.Name+"_"+p.Name, 0))
		case d.Engine == event.SQLite && p.clause == "", d.Engine == event.MySQL && p.kind == checkPiece:
			e.dropPiece(p)
		}
	}
	return append(e.statements(), d.Move(there, to))
}

// Detach returns the statements that drop a table's chosen foreign keys. SQLite's
// are not checked while sqlsync writes, and stay.
func (d Designer) Detach(there *target.Description, chosen func(event.ForeignKey) bool) []Statement {
	e := d.edit(there)
	for _, k := range there.ForeignKeys {
		if d.Engine != event.SQLite && chosen(k) {
			e.dropPiece(piece{Part: Part{Name: k.Name}, kind: foreignKeyPiece})
		}
	}
	return e.statements()
}
