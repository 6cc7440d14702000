package mysql

import (
	"bytes"
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// exactRows is how many rows share one scan of a table without a key.
	exactRows = 500
	// mostPutBack is how many copies of a row it is cheaper to delete and insert again than to
	// scan for one of them.
	mostPutBack = 100
)

func (s *session) UpdateExact(ctx context.Context, of *target.Table, old, row event.Row) (bool, error) {
	found, err := s.complete(ctx, func(found *int) error { return s.queueUpdateExact(ctx, quoted(of), old, row, found) })
	return found > 0, err
}

func (s *session) queueUpdateExact(ctx context.Context, t *table, old, row event.Row, found *int) error {
	pair := t.decode([]event.Row{old, row})
	if err := s.wrapRespelledExact(ctx, t, s.respellable(t, t.all, []event.Row{row}), pair[0], pair[1]); err != nil {
		return err
	}
	b := s.start(t)
	b.update(nil, t.all, pair[:1], pair[1:])
	b.same(pair[0])
	b.add(" LIMIT 1")
	return s.store(ctx, b, t.invalidEnums(t.all, []event.Row{row}), found)
}

func (s *session) DeleteExact(ctx context.Context, of *target.Table, rows []event.Row) (deleted int, err error) {
	t := quoted(of)
	var distinct []event.Row
	var wanted []int
	places := make(map[string]int, len(rows))
	for _, row := range rows {
		place, seen := places[string(row)]
		if !seen {
			place = len(distinct)
			places[string(row)], distinct, wanted = place, append(distinct, row), append(wanted, 0)
		}
		wanted[place]++
	}
	err = s.inBatches(t, exactRows, func(from, to int) error {
		n, err := s.deleteCopies(ctx, t, distinct[from:to], wanted[from:to])
		deleted += n
		return err
	}, distinct)
	return deleted, err
}

// deleteCopies deletes wanted[i] copies of rows[i]. Rows have no address here, so one statement can
// only delete all copies of several rows, or some copies of one.
func (s *session) deleteCopies(ctx context.Context, t *table, rows []event.Row, wanted []int) (int, error) {
	values := t.decode(rows)
	if len(rows) == 1 {
		return s.deleteSome(ctx, t, values[0], wanted[0])
	}
	counts, err := s.count(ctx, t, values,
		func(b *statement, row []event.Value) { b.same(row) },
		func(b *statement) { b.resemble(values) })
	if err != nil {
		return 0, err
	}
	var whole [][]event.Value
	var putBack, unseen []event.Row
	deleted, canPutBack := 0, t.canPutBack()
	for i, count := range counts {
		switch surplus := max(0, count-wanted[i]); {
		case count == 0:
			unseen = append(unseen, slices.Repeat(rows[i:i+1], wanted[i])...)
		case surplus == 0 || canPutBack && surplus <= mostPutBack:
			whole, putBack = append(whole, values[i]), append(putBack, slices.Repeat(rows[i:i+1], surplus)...)
		default:
			n, err := s.deleteSome(ctx, t, values[i], wanted[i])
			if err != nil {
				return 0, err
			}
			deleted += n
		}
	}
	n, err := s.deleteAll(ctx, t, whole)
	if err == nil {
		err = s.Insert(ctx, t.Table, putBack)
	}
	if deleted += n - len(putBack); err != nil || deleted == 0 {
		return 0, err
	}
	// Two spellings of one value, such as 1.5 and 1.50, were both counted for the first.
	n, err = s.DeleteExact(ctx, t.Table, unseen)
	return deleted + n, err
}

func (s *session) deleteAll(ctx context.Context, t *table, rows [][]event.Value) (int, error) {
	if len(rows) == 0 {
		return 0, nil
	}
	b := s.start(t, "DELETE FROM ", t.name, " WHERE ")
	b.resemble(rows)
	// Unlike OR, CASE is not searched for ranges of an index, which is slow for so many conditions.
	b.add(" AND ")
	b.cases(len(rows), func(row int) { b.same(rows[row]) }, func(int) { b.add("TRUE") })
	b.add(" END")
	return s.change(ctx, b)
}

func (s *session) deleteSome(ctx context.Context, t *table, row []event.Value, copies int) (int, error) {
	b := s.start(t, "DELETE FROM ", t.name, " WHERE ")
	b.same(row)
	b.add(" LIMIT ")
	b.number(copies)
	return s.change(ctx, b)
}

// canPutBack reports whether deleting a row and inserting it again leaves no trace.
func (t *table) canPutBack() bool {
	unwritten := func(c event.Column) bool { return c.Generated == "" && !t.holds(t.all, c.Name) }
	return !t.Description.Reacts && !slices.ContainsFunc(t.Description.Columns, unwritten)
}

// resemble adds a condition that the rows meet, and few others. It is quick to test, and can use
// any index.
func (b *statement) resemble(rows [][]event.Value) {
	b.add("TRUE")
	for place := range b.Columns {
		t := b.Columns[place].Type
		padded := t.Kind == event.KindText && t.Fixed
		usable, nulls := true, false
		for _, row := range rows {
			v := row[place]
			usable = usable && indexable(t, v) && (!padded || len(v.Data) == 0 || v.Data[len(v.Data)-1] != ' ')
			nulls = nulls || !v.HasData()
		}
		if !usable {
			continue
		}
		b.add(" AND (")
		b.in(place, rows)
		if nulls {
			b.add(" OR ", b.names[place], " IS NULL")
		}
		b.add(")")
	}
}

// same adds the condition that every column is the same as a row's.
func (b *statement) same(row []event.Value) {
	for place, v := range row {
		b.separate(place, " AND ")
		name, t := b.names[place], b.Columns[place].Type
		if t.Kind == event.KindText && t.Fixed {
			v.Data = bytes.TrimRight(v.Data, " ")
		}
		if !v.HasData() {
			b.add(name, " IS NULL")
			continue
		}
		if indexable(t, v) {
			b.add(name, "=")
			b.literal(place, v)
			if t.Kind != event.KindText {
				continue
			}
			b.add(" AND ")
		}
		// A comparison with a binary string heeds case and trailing spaces.
		switch {
		case t.Kind == event.KindJSON && b.engine == event.MySQL:
			b.sameDocument(place, v)
		case t.Kind == event.KindBytes:
			b.add("CAST(", name, " AS BINARY)=")
			b.literal(place, v)
		default:
			b.add("CAST(CONVERT(", name, " USING utf8mb4) AS BINARY)=_binary")
			b.literal(place, v)
		}
	}
}

// longestKey is the most bytes that InnoDB indexes.
const longestKey = 3072

// indexable reports whether a plain comparison with the value is right, and worth its bytes.
func indexable(t event.Type, v event.Value) bool {
	switch t.Kind {
	case event.KindJSON:
		return false
	case event.KindBytes, event.KindText:
		isGeometry := t.Kind == event.KindBytes && t.Size == 0
		return !isGeometry && len(v.Data) <= longestKey
	}
	return true
}
