package dispatch

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// action is a foreign key through which a change to its parent can reach a table's rows without an
// event for them. Its Parent has the source's name.
type action struct {
	event.ForeignKey
	// direct is set if the key is the table's own, and its parent's rows pass nothing on to it.
	direct bool
}

// actionsOn lists the keys of a table and of all its ancestors.
func (d *Dispatcher) actionsOn(table event.TableName, keys map[event.TableName][]event.ForeignKey, attached []event.TableName) (actions []action) {
	family := []event.TableName{d.View.Name(table)}
	for i := 0; i < len(family); i++ {
		for _, key := range keys[family[i]] {
			parent := slices.IndexFunc(attached, func(t event.TableName) bool { return d.View.Name(t) == key.Parent })
			if parent < 0 {
				continue
			}
			if !slices.Contains(family[1:], key.Parent) {
				family = append(family, key.Parent)
			}
			key.Parent = attached[parent]
			actions = append(actions, action{key, i == 0})
		}
	}
	return actions
}

// setOffBy reports whether an event may have changed rows through the key.
func (a action) setOffBy(e *event.Event) bool {
	if !e.Cascades || e.Table.TableName != a.Parent {
		return false
	}
	if e.Op == event.OpDelete {
		return a.OnDelete != ""
	}
	return e.Op == event.OpUpdate && a.OnUpdate != "" && slices.ContainsFunc(a.ParentColumns, func(name string) bool {
		place := findColumn(e.Table, name)
		if place < 0 || e.Before == nil {
			return !slices.Contains(e.Table.Key, place)
		}
		was, is := e.Before.At(place), e.After.At(place)
		return is.Class != event.Absent && (was.Class != is.Class || !bytes.Equal(was.Data, is.Data))
	})
}

// findColumn prefers the exact name. MySQL's foreign keys may spell one in another case.
func findColumn(table *event.Table, name string) int {
	if place := table.ColumnIndex(name); place >= 0 {
		return place
	}
	return slices.IndexFunc(table.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, name) })
}

// valuesOf returns a row of just the named columns, unless one of them is NULL or was not sent.
func valuesOf(table *event.Table, row event.Row, columns []string) (values event.Row, known bool) {
	for _, name := range columns {
		place := findColumn(table, name)
		if place < 0 || !row.At(place).HasData() {
			return nil, false
		}
		values = values.Append(row.At(place))
	}
	return values, true
}
