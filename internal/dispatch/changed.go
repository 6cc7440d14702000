package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// The changed rows of a resumed copy are taken in lots, each of which ends at either limit.
const (
	lotRows  = 100_000
	lotBytes = 4 << 20
)

// lot gathers distinct values.
type lot struct {
	seen  map[string]bool
	rows  []event.Row
	bytes int
}

// add reports whether the values are new. It keeps a copy.
func (l *lot) add(values event.Row) bool {
	if l.seen[string(values)] {
		return false
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	l.seen[string(values)], l.rows, l.bytes = true, append(l.rows, slices.Clone(values)), l.bytes+len(values)
	return true
}

// eachLot passes on what finds the rows that have changed since a table's copy began. A row may be
// in several lots.
func (c *copier) eachLot(ctx context.Context, t *tableCopy, take func(by int, values []event.Row) error) error {
	lots := map[int]*lot{byKey: {}}
	found := func(by int, values event.Row) error {
		if lots[by] == nil {
			lots[by] = &lot{}
		}
		l := lots[by]
		if l.add(values); len(l.rows) < lotRows && l.bytes < lotBytes {
			return nil
		}
		delete(lots, by)
		return take(by, l.rows)
	}
	err := c.spanner.Strays(ctx, t.source, t.progress.Origin, func(keys []event.Row) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = found(byKey, keys[i])
		}
		return err
	})
	if err == nil && t.changed {
		err = c.scan(ctx, []*tableCopy{t}, func(_ *tableCopy, e *event.Event) error { return t.changedBy(e, found) })
	}
	for _, by := range slices.Sorted(maps.Keys(lots)) {
		if err == nil && len(lots[by].rows) > 0 {
			err = take(by, lots[by].rows)
		}
	}
	return err
}

// removeChanged leaves the listener only rows that this snapshot has too, so no further one can
// clash with them in a unique index.
func (c *copier) removeChanged(ctx context.Context, t *tableCopy) error {
	return c.eachLot(ctx, t, func(by int, values []event.Row) error {
		columns := t.key
		if by != byKey {
			columns = t.actions[by].Columns
		}
		from := slices.Repeat([]int{-1}, len(t.source.Columns))
		for i, name := range columns {
			from[findColumn(t.source, name)] = i
		}
		events := make([]event.Event, len(values))
		for i, row := range values {
			events[i] = event.Event{Op: event.OpDelete, Table: t.source, Before: spread(row, from)}
		}
		events, err := c.View.Lens().Apply(events[:0], events)
		if err != nil || len(events) == 0 {
			return err
		}
		return guarded(func() error { return c.resumer.RemoveRows(ctx, t.shown, columns, events) })
	})
}

// spread makes a row that takes each column from a place among the values, or lacks it.
func spread(values event.Row, from []int) (row event.Row) {
	for _, place := range from {
		if place < 0 {
			row = row.AppendHeader(event.Absent, 0)
		} else {
			row = row.Append(values.At(place))
		}
	}
	return row
}

// restoreChanged brings those of the removed rows that lie in spans which were read earlier.
func (c *copier) restoreChanged(ctx context.Context, t *tableCopy) error {
	c.restoring <- struct{}{}
	defer func() { <-c.restoring }()
	show := c.shower(t)
	restore := func(ctx context.Context, batch event.Batch) error {
		return c.resumer.RestoreRows(ctx, t.shown, batch.Events)
	}
	return c.eachLot(ctx, t, func(by int, keys []event.Row) error {
		if by != byKey {
			return nil
		}
		var read lot // two spellings of a key may find one row
		return c.spanner.ReadKeys(ctx, t.source, keys, func(rows []event.Row) error {
			rows = slices.DeleteFunc(rows, func(row event.Row) bool {
				key, _ := valuesOf(t.source, row, t.key)
				return !read.add(key)
			})
			_, shown, err := show(ctx, rows)
			if err != nil || len(shown) == 0 {
				return err
			}
			return c.process(ctx, restore, event.Batch{Events: shown})
		})
	})
}
