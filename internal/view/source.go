package view

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Source shows a source's rows through the view. A row that a filter hides is not there.
func (v *View) Source(source listener.Source) listener.Source {
	if v == nil {
		return source
	}
	return shownSource{source, v}
}

type shownSource struct {
	listener.Source
	view *View
}

func (s shownSource) FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error) {
	shape := s.view.shapeOf(table)
	if shape == nil {
		return nil, fmt.Errorf("table %s is not defined as any event has shown it: %w", table, listener.ErrNoFetch)
	}
	key, err := shape.original(ctx, row)
	if err != nil {
		return nil, err
	}
	if row, err = s.Source.FetchRow(ctx, shape.source, key); row == nil || err != nil {
		return nil, err
	}
	fetched, l := event.Event{Op: event.OpRead, After: row}, s.view.Lens()
	if shown, err := l.show(shape, &fetched); !shown {
		return nil, err
	}
	return fetched.After, nil
}

// shapeOf finds the latest shape that shows a definition, or one with the same columns.
func (v *View) shapeOf(shown *event.Table) (like *shape) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range slices.Backward(v.shapes[bare(shown.TableName)]) {
		if s.shown == shown {
			return s
		}
		if slices.EqualFunc(s.shown.Columns, shown.Columns, func(a, b event.Column) bool { return a.Name == b.Name }) {
			like = s
		}
	}
	return like
}

// original returns what a shown row tells of the source's, which is at least its key.
func (s *shape) original(ctx context.Context, shown event.Row) (row event.Row, _ error) {
	if s.from == nil {
		return shown, nil
	}
	values := slices.Repeat([]event.Value{{Class: event.Absent}}, len(s.source.Columns))
	for i, v := range shown.Values(nil) {
		switch from := s.from[i]; {
		case from.mask == "" || !v.HasData():
			values[from.place] = v
		case slices.Contains(s.source.Key, from.place):
			known := false
			if keys, ok := ctx.Value(originalsKey{}).(func() originals); ok {
				values[from.place], known = keys()[hashedKey{s.source.TableName, from.place, string(v.Data)}]
			}
			if !known {
				return nil, fmt.Errorf("table %s has a masked key, so only the rows of the batch in hand can be read: %w", s.shown, listener.ErrNoFetch)
			}
		}
	}
	for _, v := range values {
		row = row.Append(v)
	}
	return row, nil
}

type (
	originalsKey struct{}
	originals    map[hashedKey]event.Value
	hashedKey    struct {
		table event.TableName
		place int
		hash  string
	}
)

// Handling returns a context in which Source can find the rows of these source events by their
// masked keys. The events must stay as they are while it is in use.
func (v *View) Handling(ctx context.Context, events []event.Event) context.Context {
	if v == nil || len(v.secret) == 0 {
		return ctx
	}
	return context.WithValue(ctx, originalsKey{}, sync.OnceValue(func() originals {
		keys, l := originals{}, v.Lens()
		for i := range events {
			if s, err := l.shape(events[i].Table); err == nil {
				l.noteKey(keys, s, events[i].Before)
				l.noteKey(keys, s, events[i].After)
			}
		}
		return keys
	}))
}

func (l *Lens) noteKey(keys originals, s *shape, row event.Row) {
	for _, from := range s.from {
		if len(row) > 0 && from.mask == Hash && slices.Contains(s.source.Key, from.place) {
			v := row.At(from.place)
			l.row = l.masker.append(l.row[:0], v, from)
			keys[hashedKey{s.source.TableName, from.place, string(l.row.At(0).Data)}] = v
		}
	}
}
