package schema

import (
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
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
