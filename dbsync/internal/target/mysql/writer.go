package mysql

import (
	"context"
	"database/sql"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// Truncate deletes, because TRUNCATE would commit.
func (s *session) Truncate(ctx context.Context, tables []*target.Table) error {
	for _, t := range tables {
		if err := s.exec(ctx, "DELETE FROM "+mysql.Quoter.Table(t.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Insert(ctx context.Context, into *target.Table, rows []event.Row) error {
	_, err := s.complete(ctx, func(written *int) error { return s.queueInsert(ctx, quoted(into), rows, written) })
	return err
}

func (s *session) queueInsert(ctx context.Context, t *table, rows []event.Row, written *int) error {
	lenient := t.invalidEnums(t.all, rows)
	return s.inBatches(t, lenient.limit(listRows), func(from, to int) error {
		b := s.start(t)
		b.insert(t.all, to-from, func(i int) { b.literals(t.all, rows[from+i]) })
		return s.store(ctx, b, lenient, written)
	}, rows)
}

// InsertMissing looks for the keys, since IGNORE and ON DUPLICATE KEY would also swallow a clash
// on another unique index.
func (s *session) InsertMissing(ctx context.Context, into *target.Table, rows []event.Row) error {
	t := quoted(into)
	if len(rows) == 1 {
		b := s.start(t)
		b.insertInto(t.all)
		b.add("SELECT ")
		b.literals(t.all, rows[0])
		b.add(" FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM ", t.name, " WHERE ")
		b.equal(t.Key, t.decode(rows)[0])
		b.add(")")
		_, err := s.complete(ctx, func(written *int) error { return s.store(ctx, b, t.invalidEnums(t.all, rows), written) })
		return err
	}
	var missing []event.Row
	err := s.inBatches(t, 2*branchRows, func(from, to int) error {
		batch := t.decode(rows[from:to])
		counts, err := s.count(ctx, t, batch,
			func(b *statement, row []event.Value) { b.equal(t.Key, row) },
			func(b *statement) { b.equalAny(t.Key, batch) })
		for i, count := range counts {
			if count == 0 {
				missing = append(missing, rows[from+i])
			}
		}
		return err
	}, rows)
	if err != nil {
		return err
	}
	return s.Insert(ctx, into, missing)
}

// count returns, for each given row, how many of the table's match it and no earlier one. It reads
// the table once, and only where candidates holds.
func (s *session) count(ctx context.Context, t *table, rows [][]event.Value,
	match func(*statement, []event.Value), candidates func(*statement),
) ([]int, error) {
	b := s.start(t, "SELECT ")
	b.cases(len(rows), func(row int) { match(b, rows[row]) }, b.number)
	b.add(" ELSE ")
	b.number(len(rows))
	b.add(" END AS sqlsync_place, COUNT(*) FROM ", t.name, " WHERE ")
	candidates(b)
	b.add(" GROUP BY 1")
	counts := make([]int, len(rows)+1)
	_, err := s.run(ctx, b, nil, func(result *sql.Rows) error {
		var place, count int
		err := result.Scan(&place, &count)
		counts[place] = count
		return err
	})
	return counts[:len(rows)], err
}

// lookupRows is how many rows a condition from equalAny may hold.
func lookupRows(by []int) int {
	if len(by) == 1 {
		return listRows
	}
	return branchRows
}

func (s *session) Delete(ctx context.Context, of *target.Table, by []int, rows []event.Row) (int, error) {
	return s.complete(ctx, func(found *int) error { return s.queueDelete(ctx, quoted(of), by, rows, found) })
}

func (s *session) queueDelete(ctx context.Context, t *table, by []int, rows []event.Row, found *int) error {
	return s.inBatches(t, lookupRows(by), func(from, to int) error {
		b := s.start(t, "DELETE FROM ", t.name, " WHERE ")
		b.equalAny(by, t.decode(rows[from:to]))
		return s.queue(ctx, b, nil, nil, addRowsTo(found))
	}, rows)
}

func (s *session) Select(ctx context.Context, of *target.Table, by, wanted []int, rows []event.Row, limit int) ([]event.Row, error) {
	t := quoted(of)
	columns := make([]event.Column, len(wanted))
	for i, place := range wanted {
		columns[i] = t.Columns[place]
	}
	list, scanner := mysql.SelectList(columns), mysql.NewScanner(columns)
	whole := make([]event.Value, len(t.Columns))
	for place := range whole {
		whole[place].Class = event.Absent
	}
	var found []event.Row
	var scanned event.Row
	scan := func(result *sql.Rows) (err error) {
		if scanned, err = scanner.AppendRow(scanned[:0], result); err != nil {
			return err
		}
		rest := scanned
		for _, place := range wanted {
			whole[place], rest = rest.Next()
		}
		row := make(event.Row, 0, len(scanned)+len(whole))
		for _, v := range whole {
			row = row.Append(v)
		}
		found = append(found, row)
		return nil
	}
	rows = distinctBy(by, rows)
	err := s.inBatches(t, lookupRows(by), func(from, to int) error {
		b := s.start(t, "SELECT ", list, " FROM ", t.name, " WHERE ")
		b.equalAny(by, t.decode(rows[from:to]))
		b.add(" LIMIT ")
		b.number(limit - len(found))
		_, err := s.run(ctx, b, nil, scan)
		return err
	}, rows)
	return found, err
}

// distinctBy drops rows that repeat the by columns, which two statements would both find.
func distinctBy(by []int, rows []event.Row) (distinct []event.Row) {
	seen := make(map[string]bool, len(rows))
	var key event.Row
	for _, row := range rows {
		key = key[:0]
		for _, place := range by {
			key = key.Append(row.At(place))
		}
		if !seen[string(key)] {
			seen[string(key)], distinct = true, append(distinct, row)
		}
	}
	return distinct
}
