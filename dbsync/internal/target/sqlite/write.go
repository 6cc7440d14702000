package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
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
	_, err = w.run(ctx, query, len(rows), func(i int) error { return w.bind(rows[i], places) })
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
	return w.run(ctx, w.updateSet(set)+w.where(by), len(olds), func(i int) error {
		return errors.Join(w.bind(news[i], set), w.bind(olds[i], by))
	})
}

func (s *session) Delete(ctx context.Context, t *target.Table, by []int, rows []event.Row) (int, error) {
	w, err := s.writer(ctx, t)
	if err != nil {
		return 0, err
	}
	if len(by) > 1 {
		return w.run(ctx, "DELETE FROM "+w.name+w.where(by), len(rows), func(i int) error { return w.bind(rows[i], by) })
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
	statement, err := w.prepare(ctx, "SELECT "+w.list("+"+w.qualified(), wanted)+" FROM "+w.name+w.where(by))
	if err != nil {
		return nil, err
	}
	var found []event.Row
	var values event.Row
	scanner, brief := sqlite.NewScanner(len(wanted)), context.WithoutCancel(ctx)
	asked := make(map[string]bool, len(rows))
	for _, row := range rows {
		w.args, values = w.args[:0], values[:0]
		if err := errors.Join(ctx.Err(), w.bind(row, by)); err != nil {
			return nil, err
		}
		for _, place := range by {
			values = values.Append(w.values[place])
		}
		if asked[string(values)] {
			continue
		}
		asked[string(values)] = true
		var result *sql.Rows
		if result, err = statement.QueryContext(brief, w.args...); err != nil {
			return nil, err
		}
		for err == nil && len(found) < limit && result.Next() {
			if values, err = scanner.Append(values[:0], result); err == nil {
				found = append(found, spread(values, wanted, len(t.Columns)))
			}
		}
		if err := errors.Join(err, result.Err(), result.Close()); err != nil {
			return nil, err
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
