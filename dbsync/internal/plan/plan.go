// Package plan turns a list of changes into the few set-based steps that have the same effect.
// It is pure: it knows tables and rows, and no database.
package plan

import (
	"bytes"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// Table is a target table, with what decides how its changes may be rearranged.
type Table struct {
	*target.Table
	// Source is the name that the table has on the source.
	Source event.TableName
	// KeyLoose is set if keys that differ as bytes can be equal on the target.
	KeyLoose bool
	// KeyMayMerge is set if keys that are distinct on the source can be equal on the target.
	KeyMayMerge bool
	// KeepsRows is set if a row has columns of the target's own, which deleting it would lose.
	KeepsRows bool
	// Partial is set if the table was never copied, so that a missing row is no drift.
	Partial bool
	// Unique lists the columns, beside the key, whose values rows may pass on to each other only in turn.
	Unique []int
	// Links are the foreign keys whose actions the source may leave out of its log.
	Links []Link
}

// Link is a foreign key, seen from its parent.
type Link struct {
	Child *Table
	// ParentColumns and ChildColumns are places in each table's Columns.
	ParentColumns, ChildColumns []int
	OnDelete, OnUpdate          event.Action
	// Snapshot is the position of the child's copy, which holds the effect of earlier actions.
	Snapshot event.Position
}

// Change is an event with its rows in the target's layout.
type Change struct {
	Table *Table
	Op    event.Op
	// Old identifies the row of an update or delete. It is New where the source sent no old row.
	Old, New event.Row
	// Event is the change as the source sent it.
	Event *event.Event
}

// Kind says what a Step does.
type Kind int

const (
	// Insert adds News.
	Insert Kind = iota
	// Update gives Set of each of News to the row with its key.
	Update
	// Move gives Set of the one of News to the row that the one of Olds identifies.
	Move
	// Delete removes the rows that Olds identify.
	Delete
	// Truncate empties Tables.
	Truncate
	// Cascade carries out the Links for parents that went from Olds to News, or were deleted.
	Cascade
)

// Step is one set-based write.
type Step struct {
	Kind       Kind
	Table      *Table
	Tables     []*Table
	Set        []int
	Olds, News []event.Row
	// Transient counts the Olds of a Delete that were also inserted within the same changes.
	// They are on the target only if it has drifted.
	Transient int
	// Position is that of the first change behind a Cascade.
	Position event.Position
	// Links are those that a Cascade carries out.
	Links []Link
}

// Foldable reports whether the changes may be applied out of their order.
func Foldable(changes []Change) bool {
	var last *Table
	for i := range changes {
		if t := changes[i].Table; t != last {
			if t.Description.Reacts || t.KeyMayMerge {
				return false
			}
			last = t
		}
	}
	return true
}

// Plain reports whether the changes need no Truncate and no Cascade.
func Plain(changes []Change) bool {
	for i := range changes {
		if c := &changes[i]; c.Op == event.OpTruncate || c.cascades() {
			return false
		}
	}
	return true
}

// AppendColumns adds the encoded values of some of a row's columns. The result is equal for two
// rows exactly when those values are.
func AppendColumns(to event.Row, row event.Row, columns []int) event.Row {
	for _, column := range columns {
		to = to.Append(row.At(column))
	}
	return to
}

// Differs reports whether an update changed any of the columns.
func Differs(old, row event.Row, columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool {
		was, is := old.At(column), row.At(column)
		return is.Class != event.Absent && (was.Class != is.Class || !bytes.Equal(was.Data, is.Data))
	})
}

// Moves reports whether an update changes what identifies its row.
func (c *Change) Moves() bool {
	return c.Op == event.OpUpdate && (c.Table.Key == nil || c.Event.Before != nil && Differs(c.Old, c.New, c.Table.Key))
}

// cascades reports whether the change has foreign-key actions that are not in the log.
func (c *Change) cascades() bool {
	return c.Event.Cascades && slices.ContainsFunc(c.Table.Links, func(l Link) bool {
		if c.Op == event.OpDelete {
			return l.OnDelete != ""
		}
		return l.OnUpdate != "" && Differs(c.Old, c.New, l.ParentColumns)
	})
}

// Sent appends the places of a row's values that are not absent, less those in except.
func Sent(to []int, row event.Row, except []int) []int {
	for column := 0; len(row) > 0; column++ {
		var v event.Value
		if v, row = row.Next(); v.Class != event.Absent && !slices.Contains(except, column) {
			to = append(to, column)
		}
	}
	return to
}

// steps is a plan in the making. Its methods merge a change into the last step where they can.
type steps []Step

func (s steps) last(kind Kind, t *Table) *Step {
	if n := len(s); n > 0 && s[n-1].Kind == kind && s[n-1].Table == t {
		return &s[n-1]
	}
	return nil
}

// extend returns the last step if it is of this kind and table, or else a new one.
func (s *steps) extend(kind Kind, t *Table) *Step {
	if s.last(kind, t) == nil {
		*s = append(*s, Step{Kind: kind, Table: t})
	}
	return &(*s)[len(*s)-1]
}

func (s *steps) truncate(t *Table) {
	if step := s.extend(Truncate, nil); !slices.Contains(step.Tables, t) {
		step.Tables = append(step.Tables, t)
	}
}

func (s *steps) move(c *Change) {
	*s = append(*s, Step{Kind: Move, Table: c.Table, Set: Sent(nil, c.New, nil), Olds: []event.Row{c.Old}, News: []event.Row{c.New}})
}

// cascade merges only deletes, and only where all children's copies are older than both.
func (s *steps) cascade(c *Change) {
	position := c.Event.Transaction.Position
	if last := s.last(Cascade, c.Table); last != nil && c.Op == event.OpDelete && last.News == nil {
		between := func(l Link) bool { return last.Position <= l.Snapshot && l.Snapshot < position }
		if !c.Table.anyLink(between) {
			last.Olds = append(last.Olds, c.Old)
			return
		}
	}
	s.carryOut(c, false)
}

// carryOut adds a Cascade of the links that come before the parent's own change, or after it.
func (s *steps) carryOut(c *Change, after bool) {
	step := Step{Kind: Cascade, Table: c.Table, Olds: []event.Row{c.Old}, Position: c.Event.Transaction.Position}
	step.Links = slices.DeleteFunc(slices.Clone(c.Table.Links), func(l Link) bool { return c.precedes(l) != after })
	if c.Op == event.OpUpdate {
		step.News = []event.Row{c.New}
	}
	if len(step.Links) > 0 {
		*s = append(*s, step)
	}
}

// precedes reports whether the parent must change before the link's children, because the target
// may refuse a child that refers to a key which is not there yet. The target's own action may then
// move the children first, so this is not done where their own children would be missed.
func (c *Change) precedes(l Link) bool {
	passedOn := func(onward Link) bool {
		return slices.ContainsFunc(onward.ParentColumns, func(column int) bool { return slices.Contains(l.ChildColumns, column) })
	}
	return c.Op == event.OpUpdate && l.OnUpdate == event.Cascade && c.Table.Description.Reacts && !slices.ContainsFunc(l.Child.Links, passedOn)
}

// anyLink visits the links from a table and from its descendants, until one passes the test.
func (t *Table) anyLink(test func(Link) bool) bool {
	family := []*Table{t}
	for i := 0; i < len(family); i++ {
		for _, link := range family[i].Links {
			if test(link) {
				return true
			}
			if !slices.Contains(family, link.Child) {
				family = append(family, link.Child)
			}
		}
	}
	return false
}
