package sqlite

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

func (s *session) Truncate(ctx context.Context, tables []*target.Table) error {
	for _, t := range tables {
		if _, err := s.ExecContext(ctx, "DELETE FROM main."+quote.Table(t.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Insert(ctx context.Context, t *target.Table, rows []event.Row) error {
	w, err := s.writer(ctx, t)
	if err != nil {
		return err
	}
	return w.insert(ctx, w.insertInto(), rows)
}

func (s *session) InsertMissing(ctx context.Context, t *target.Table, rows []event.Row) error {
	w, err := s.writer(ctx, t)
	if err != nil {
		return err
	}
	query := w.insertInto() + " SELECT " + repeat("?", len(w.all)) + " WHERE NOT EXISTS (SELECT 1 FROM " + w.name + w.where(t.Key) + ")"
	places := slices.Concat(w.all, t.Key)
	_, err = w.run(ctx, query, len(rows), func(i int) { w.bind(rows[i], places) })
	return err
}

func (s *session) Update(ctx context.Context, t *target.Table, by, set []int, olds, news []event.Row) (int, error) {
	if len(set) == 0 {
		found, err := s.Select(ctx, t, by, by, olds, target.NoLimit)
		return len(found), err
	}
	w, err := s.writer(ctx, t)
	if err != nil {
		return 0, err
	}
	return w.run(ctx, w.updateSet(set)+w.where(by), len(olds), func(i int) {
		w.bind(news[i], set)
		w.bind(olds[i], by)
	})
}

func (s *session) Delete(ctx context.Context, t *target.Table, by []int, rows []event.Row) (int, error) {
	w, err := s.writer(ctx, t)
	if err != nil {
		return 0, err
	}
	if len(by) > 1 {
		return w.run(ctx, "DELETE FROM "+w.name+w.where(by), len(rows), func(i int) { w.bind(rows[i], by) })
	}
	return w.runGrouped(ctx, func(n int) string {
		return "DELETE FROM " + w.name + " WHERE " + w.list(w.qualified(), by) + " IN (" + repeat("?", n) + ")"
	}, by, rows)
}

func (s *session) Select(ctx context.Context, t *target.Table, by, wanted []int, rows []event.Row, limit int) ([]event.Row, error) {
	w, err := s.writer(ctx, t)
	if err != nil {
		return nil, err
	}
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	statement, err := w.prepare("SELECT " + w.list(w.qualified(), wanted) + " FROM " + w.name + w.where(by))
	if err != nil {
		return nil, err
	}
	var found []event.Row
	take := func(values event.Row) error {
		if len(found) == limit {
			return errAllFound
		}
		found = append(found, spread(values, wanted, len(t.Columns)))
		return nil
	}
	defer w.forgetRows()
	var key event.Row
	asked := make(map[string]bool, len(rows))
	for _, row := range rows {
		w.unbind()
		w.bind(row, by)
		key = key[:0]
		for _, value := range w.args {
			key = key.Append(value)
		}
		if asked[string(key)] {
			continue
		}
		asked[string(key)] = true
		if err := statement.Each(ctx, take, w.args...); errors.Is(err, errAllFound) {
			break
		} else if err != nil {
			return nil, w.explain(err)
		}
	}
	return found, nil
}

// spread puts values at their places, which rise, in a row whose other columns are absent.
func spread(values event.Row, places []int, width int) event.Row {
	row := make(event.Row, 0, len(values)+width)
	for place := range width {
		value := event.Value{Class: event.Absent}
		if len(places) > 0 && places[0] == place {
			value, values = values.Next()
			places = places[1:]
		}
		row = row.Append(value)
	}
	return row
}
