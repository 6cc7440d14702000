package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// model is tables as bags of rows. It fails on a step that a database would refuse or miss.
type model map[*Table][]event.Row

func (m model) find(t *Table, row event.Row) int {
	return slices.IndexFunc(m[t], func(r event.Row) bool {
		if t.Key == nil {
			return slices.Equal(r, row)
		}
		return slices.Equal(AppendColumns(nil, r, t.Key), AppendColumns(nil, row, t.Key))
	})
}

func (m model) run(t *rapid.T, steps []Step) {
	for _, step := range steps {
		table, missed := step.Table, 0
		for _, emptied := range step.Tables {
			m[emptied] = nil
		}
		for i, row := range step.News {
			old := row
			if step.Kind == Move {
				old = step.Olds[i]
			}
			switch at := m.find(table, old); {
			case step.Kind == Insert && (at < 0 || table.Key == nil) && row.Complete():
				m[table] = append(m[table], row)
			case step.Kind == Insert || at < 0:
				t.Fatalf("step %d cannot write %q", step.Kind, row)
			default:
				if except := map[Kind][]int{Update: table.Key}[step.Kind]; !slices.Equal(step.Set, Sent(nil, row, except)) {
					t.Fatalf("%q is to set %v", row, step.Set)
				}
				m[table][at] = event.Row(nil).AppendMerged(m[table][at], row)
			}
		}
		for _, row := range step.Olds {
			if at := m.find(table, row); step.Kind == Delete && at < 0 {
				missed++
			} else if step.Kind == Delete {
				m[table] = slices.Delete(m[table], at, at+1)
			}
		}
		if missed != step.Transient {
			t.Fatalf("a delete missed %d rows, and expected to miss %d", missed, step.Transient)
		}
	}
}

func (m model) clone() model {
	clone := maps.Clone(m)
	for table, rows := range clone {
		clone[table] = slices.Clone(rows)
	}
	return clone
}

func (m model) String() string {
	var rows []string
	for table, all := range m {
		for _, row := range all {
			rows = append(rows, fmt.Sprintf("%s%q", table.Name, row))
		}
	}
	slices.Sort(rows)
	return fmt.Sprint(rows)
}

// change makes a random legal change to the model, and returns it as a source would log it.
func (m model) change(t *rapid.T, table *Table) (Change, bool) {
	var row event.Row
	for range table.Columns {
		row = row.AppendString(event.Plain, strconv.Itoa(rapid.IntRange(-1, 2).Draw(t, "value")))
	}
	op := rapid.SampledFrom([]event.Op("ccccuuuuuuddt")).Draw(t, "op")
	c, rows, taken := Change{Table: table, Op: op, Event: &event.Event{}}, m[table], -1
	if table.Key != nil {
		taken = m.find(table, row)
	}
	if op == event.OpTruncate {
		m[table] = nil
		return c, true
	} else if op == event.OpInsert && taken < 0 {
		m[table], c.New = append(rows, row), row
		return c, true
	} else if op == event.OpInsert || len(rows) == 0 {
		return c, false
	}
	at := taken
	if at < 0 {
		at = rapid.IntRange(0, len(rows)-1).Draw(t, "row")
	}
	c.Old, c.Event.Before = rows[at], rows[at]
	if op == event.OpDelete {
		m[table] = slices.Delete(rows, at, at+1)
		return c, true
	}
	for column := range table.Columns {
		v := row.At(column)
		if table.Key != nil && !slices.Contains(table.Key, column) && rapid.Bool().Draw(t, "unsent") {
			v = event.Value{Class: event.Absent}
		}
		c.New = c.New.Append(v)
	}
	if rows[at] = event.Row(nil).AppendMerged(rows[at], c.New); at == taken {
		c.Old, c.Event.Before = c.New, nil
	}
	return c, true
}

func TestFoldedAndOrderedStepsHaveTheEffectOfTheChanges(t *testing.T) {
	var folder Folder
	rapid.Check(t, func(t *rapid.T) {
		var tables []*Table
		for i, key := range [][]int{{0}, {2, 1}, nil} {
			tables = append(tables, &Table{KeyLoose: rapid.Bool().Draw(t, "loose"), KeepsRows: rapid.Bool().Draw(t, "keeps"),
				Table: &target.Table{Name: event.TableName{Name: strconv.Itoa(i)}, Key: key, Columns: make([]event.Column, 4-i)}})
		}
		tables[0].Columns[0].Type.Kind = event.KindInt
		tables[1].Columns = make([]event.Column, 4)
		source := model{}
		for range 3 {
			folded, ordered := source.clone(), source.clone()
			var changes []Change
			for range rapid.IntRange(0, 60).Draw(t, "changes") {
				if c, made := source.change(t, rapid.SampledFrom(tables).Draw(t, "table")); made {
					changes = append(changes, c)
				}
			}
			folded.run(t, folder.Fold(changes))
			ordered.run(t, Ordered(changes))
			if folded.String() != source.String() || ordered.String() != source.String() {
				t.Fatalf("source  %s\nfolded  %s\nordered %s", source, folded, ordered)
			}
		}
	})
}

func TestFoldingWritesEachRowOnceInKeyOrder(t *testing.T) {
	table := &Table{Table: &target.Table{Key: []int{0}, Columns: []event.Column{{Type: event.Type{Kind: event.KindInt}}, {}}}}
	var changes []Change
	last := map[int]event.Row{}
	for i := range 3000 {
		key := i * i % 1009 * 100_003
		last[key] = event.Row(nil).AppendString(event.Plain, strconv.Itoa(key)).AppendString(event.Plain, strconv.Itoa(i))
		changes = append(changes, Change{Table: table, Op: event.OpUpdate, Old: last[key], New: last[key], Event: &event.Event{}})
	}
	steps := new(Folder).Fold(changes)
	isLast := func(row event.Row, key int) bool { return slices.Equal(row, last[key]) }
	if len(steps) != 1 || !slices.EqualFunc(steps[0].News, slices.Sorted(maps.Keys(last)), isLast) {
		t.Errorf("got %+v", steps)
	}
}
