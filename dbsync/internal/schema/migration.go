package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// Stage is a part of a Migration. Within one, the target's table tells what is left to do, so a
// stage can be begun again, or done by hand. Across stages it does not, since names are used again.
type Stage int

// The stages, in their order.
const (
	// Loosening takes away what would refuse the rows to come, and the columns that are gone.
	Loosening Stage = iota
	// Clearing frees the names that other columns are about to take.
	Clearing
	Renaming
	// Extending widens and adds columns.
	Extending
	// Defaulting gives columns the source's defaults.
	Defaulting
	// Relabelling gives indexes and constraints the names that go with the table's new one.
	Relabelling
	// Migrated is past the last. A new name of the table is left to the caller.
	Migrated
)

// Policy is what a Migration may do to the target's table.
type Policy struct {
	// Created is set if the table was made by this design, and is not the user's.
	Created bool
	// Drops lets columns go that the source has dropped.
	Drops bool
	// Retired lists the columns that the source dropped earlier, and the table has kept.
	Retired []string
}

// Migration takes a target's table from one definition of its source to the next.
type Migration struct {
	Designer
	Policy
	change event.Alteration
	// was and is have the table's old name, and moved its new one.
	was, is, moved *draft
}

// Migrate plans a whole alteration, as Complete returns it.
func (d Designer) Migrate(was *event.Table, a event.Alteration, policy Policy) (m *Migration, err error) {
	m = &Migration{Designer: d, Policy: policy, change: a}
	unmoved := *a.Definition
	unmoved.TableName = was.TableName
	unmoved.ForeignKeys = Refer(unmoved.ForeignKeys, a.Definition.TableName, event.Alteration{Definition: &event.Table{TableName: was.TableName}})
	if m.was, err = d.draft(was, false); err != nil {
		return nil, err
	}
	if m.is, err = d.draft(&unmoved, false); err != nil {
		return nil, err
	}
	m.moved, err = d.draft(a.Definition, false)
	return m, err
}

// Requires lists the objects that the table needs from here on.
func (m *Migration) Requires() []event.Object { return m.moved.Requires }

// NewNotes tells how the table differs from the source's, as far as that is news.
func (m *Migration) NewNotes() []string {
	return slices.DeleteFunc(slices.Clone(m.moved.Notes), func(note string) bool { return slices.Contains(m.was.Notes, note) })
}

// origin returns the old design of a column, or nil if it is new.
func (m *Migration) origin(c *column) *column {
	if old, existed := m.change.Origin(c.Name); existed {
		return m.was.column(old)
	}
	return nil
}

// NeedsCopy says why the table's rows cannot stay as they are, or returns "".
func (m *Migration) NeedsCopy() string {
	key, kept := successors(m.was.source.ColumnNames(m.was.source.Key), m.change)
	if !kept || !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(m.is.source.ColumnNames(m.is.source.Key)))) {
		return "has another key"
	}
	for _, c := range m.is.columns {
		old := m.origin(c)
		if old == nil {
			if _, fits := m.is.fill(c, m.change.Added[c.Name]); !fits && c.generated == "" {
				return fmt.Sprintf("has a new column %q, whose values the target cannot be given at once", c.Name)
			}
			continue
		}
		stored := m.Engine != event.SQLite || sqlite.TypeOf(old.to.Native).Kind == sqlite.TypeOf(c.to.Native).Kind
		if retyped(old.Type, c.Type) && (!c.Type.Widens(old.Type) || !stored) {
			return fmt.Sprintf("has another type for column %q", c.Name)
		}
		if (old.generated == "") != (c.generated == "") || old.Unsent != c.Unsent {
			return fmt.Sprintf("makes the values of column %q in another way", c.Name)
		}
	}
	return ""
}

// Statements returns what is left to do in a stage.
func (m *Migration) Statements(stage Stage, there *target.Description) []Statement {
	e := m.edit(there)
	[Migrated]func(*editor){m.loosen, m.clear, m.rename, m.extend, m.setDefaults, m.relabel}[stage](e)
	return e.statements()
}

func (m *Migration) loosen(e *editor) {
	m.dropPieces(e)
	m.retire(e)
	for _, c := range m.is.columns {
		old := m.origin(c)
		if old == nil || !m.was.refusesNull(old) || m.is.refusesNull(c) {
			continue
		}
		if own := e.find(old.Name); own != nil {
			e.change(own, false, func(own *column) { own.NotNull, own.Counter, own.counts = false, false, false })
		}
	}
}

// dropPieces removes the indexes and constraints that the source has given up or changed, and renames others.
func (m *Migration) dropPieces(e *editor) {
	olds, news := m.was.pieces(), m.is.pieces()
	columns := &event.Table{Engine: m.Engine, Columns: m.was.source.Columns}
	for _, old := range olds {
		text, fits := dialect.RenameIn(columns, old.text, m.change.Successor)
		same := func(p piece) bool {
			return fits && p.kind == old.kind && (alike(p.text, text) || old.kind == foreignKeyPiece && p.text == old.text)
		}
		if slices.ContainsFunc(news, func(p piece) bool { return same(p) && p.Name == old.Name }) {
			continue
		}
		place := slices.IndexFunc(news, func(p piece) bool {
			return same(p) && !slices.ContainsFunc(olds, func(other piece) bool { return other.kind == p.kind && other.Name == p.Name })
		})
		if place >= 0 {
			e.renamePiece(old, news[place].Name)
			news = slices.Delete(news, place, place+1)
		} else {
			e.dropPiece(old)
		}
	}
}

// retire drops the columns that the source has dropped, or lets new rows leave them NULL.
func (m *Migration) retire(e *editor) {
	for _, old := range slices.Backward(m.was.columns) { // a generated column follows those that it uses
		switch own := e.find(old.Name); {
		case own == nil || !slices.Contains(m.change.Removed, old.Name):
		case m.Drops:
			e.dropColumn(own)
		default:
			e.change(own, false, func(own *column) {
				own.NotNull, own.Default, own.Counter, own.counts, own.Options = false, "", false, false, ""
			})
		}
	}
}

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

func (m *Migration) relabel(e *editor) {
	olds, news := m.is.pieces(), m.moved.pieces()
	for i := range min(len(olds), len(news)) {
		e.renamePiece(olds[i], news[i].Name)
	}
}

// designed returns a column in the target's own terms.
func (t *draft) designed(c *column) *column {
	own := *c
	own.NotNull, own.inKey, own.overridden = t.refusesNull(c), false, false
	own.Default, own.Options = strings.TrimPrefix(t.defaultClause(c), "DEFAULT "), t.columnOptions(c)
	return &own
}
