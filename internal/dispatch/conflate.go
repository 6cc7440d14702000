package dispatch

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// conflater merges a batch's changes to one row into the last of them.
type conflater struct {
	merged []event.Event
	// latest holds the place of each row's insert or update, for the tables as they are defined now.
	latest map[event.TableName]*rowPlaces
	values []event.Value
	key    event.Row
}

type rowPlaces struct {
	table *event.Table
	byKey map[string]int
}

func newConflater() *conflater { return &conflater{latest: map[event.TableName]*rowPlaces{}} }

// conflate returns events that are valid until the next call.
func (c *conflater) conflate(events []event.Event) []event.Event {
	clear(c.latest)
	clear(c.merged)
	c.merged = append(c.merged[:0], events...)
	for i := range c.merged {
		c.absorb(i)
	}
	c.merged = slices.DeleteFunc(c.merged, func(e event.Event) bool { return e.Table == nil })
	return c.merged
}

// absorb merges into an event the one before it on the same row, and empties that.
func (c *conflater) absorb(place int) {
	e := &c.merged[place]
	if len(e.Table.Key) == 0 || e.Op == event.OpTruncate || e.Op == event.OpSchemaChange {
		delete(c.latest, e.Table.TableName)
		return
	}
	rows := c.latest[e.Table.TableName]
	if rows == nil || rows.table != e.Table {
		rows = &rowPlaces{e.Table, map[string]int{}}
		c.latest[e.Table.TableName] = rows
	}
	was, is := c.keyOf(e.Table, e.Before), c.keyOf(e.Table, e.After)
	if was == "" {
		was = is
	}
	earlier, found := rows.byKey[was]
	delete(rows.byKey, was)
	if e.Op == event.OpUpdate && was != is { // nothing is merged across a change of key
		delete(rows.byKey, is)
		return
	}
	if e.Op != event.OpDelete {
		rows.byKey[is] = place
	}
	if found && e.Op != event.OpInsert {
		merge(&c.merged[earlier], e)
	}
}

func merge(earlier, later *event.Event) {
	later.PossibleDuplicate = later.PossibleDuplicate || earlier.PossibleDuplicate
	switch {
	case later.Op == event.OpUpdate:
		later.Op, later.Before = earlier.Op, earlier.Before
		if !later.After.Complete() {
			later.After = event.Row(nil).AppendMerged(earlier.After, later.After)
		}
	case earlier.Op == event.OpInsert && !later.PossibleDuplicate && !later.Cascades:
		*later = event.Event{} // the listener has never seen the row
	case earlier.Before != nil:
		later.Before = earlier.Before
	}
	*earlier = event.Event{}
}

func (c *conflater) keyOf(table *event.Table, row event.Row) string {
	if len(row) == 0 {
		return ""
	}
	c.values, c.key = row.Values(c.values), c.key[:0]
	for _, column := range table.Key {
		c.key = c.key.Append(c.values[column])
	}
	return string(c.key)
}
