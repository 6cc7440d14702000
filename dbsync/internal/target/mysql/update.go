package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// fewestUpserts is the number of rows from which an upsert's savepoint pays.
const fewestUpserts = 8

func (s *session) Update(ctx context.Context, of *target.Table, by, set []int, olds, news []event.Row) (int, error) {
	t := quoted(of)
	lenient := t.invalidEnums(set, news)
	update := func(olds, news []event.Row) (int, error) {
		return s.inBatches(t, lenient.limit(branchRows), func(from, to int) (int, error) {
			was, is := t.decode(olds[from:to]), t.decode(news[from:to])
			if err := s.wrapRespelled(ctx, t, by, s.respellable(t, set, news[from:to]), was, is); err != nil {
				return 0, err
			}
			return s.updateByCase(ctx, t, by, set, was, is, lenient)
		}, olds, news)
	}
	if len(olds) < fewestUpserts || lenient != nil || !t.canUpsert(by, set) {
		return update(olds, news)
	}
	return s.inBatches(t, listRows, func(from, to int) (int, error) {
		if done, err := s.upsert(ctx, t, by, set, olds[from:to], news[from:to]); done || err != nil {
			return to - from, err
		}
		return update(olds[from:to], news[from:to])
	}, olds, news)
}

// updateByCase repeats the keys for each column, so it halves a statement that long keys make too large.
func (s *session) updateByCase(ctx context.Context, t *table, by, set []int, olds, news [][]event.Value, lenient enumColumns) (int, error) {
	b := s.start(t)
	b.update(by, set, olds, news)
	b.equalAny(by, olds)
	half := len(olds) / 2
	if half == 0 || s.fits(b) {
		return s.store(ctx, b, lenient)
	}
	first, err := s.updateByCase(ctx, t, by, set, olds[:half], news[:half], lenient)
	if err != nil {
		return 0, err
	}
	second, err := s.updateByCase(ctx, t, by, set, olds[half:], news[half:], lenient)
	return first + second, err
}

// update adds an UPDATE up to its condition.
func (b *statement) update(by, set []int, olds, news [][]event.Value) {
	b.add("UPDATE ", b.name, " SET ")
	if len(set) == 0 {
		b.add(b.names[by[0]], "=", b.names[by[0]])
	}
	for i, place := range set {
		b.separate(i, ",")
		b.add(b.names[place], "=")
		if len(news) == 1 {
			b.literal(place, news[0][place])
			continue
		}
		b.add("CASE")
		for row := range news {
			b.add(" WHEN ")
			b.equal(by, olds[row])
			b.add(" THEN ")
			b.literal(place, news[row][place])
		}
		b.add(" END")
	}
	b.holdClocks(set)
	b.add(" WHERE ")
}

// holdClocks assigns to itself each other column with ON UPDATE, which stops the server from
// giving it the current time.
func (b *statement) holdClocks(set []int) {
	for i := range b.Description.Columns {
		if c := &b.Description.Columns[i]; strings.HasPrefix(c.Options, "ON UPDATE") && !b.holds(set, c.Name) {
			name := mysql.Quoter.Name(c.Name)
			b.add(",", name, "=", name)
		}
	}
}

// holds reports whether the named column is at one of the places.
func (t *table) holds(places []int, name string) bool {
	return slices.ContainsFunc(places, func(place int) bool { return strings.EqualFold(t.Columns[place].Name, name) })
}

// canUpsert reports whether an insert of just these columns would clash with the row to update,
// and would leave no trace when it is undone.
func (t *table) canUpsert(by, set []int) bool {
	d := t.Description
	isKey := len(by) == len(d.Key) && !slices.ContainsFunc(d.Key, func(place int) bool { return !t.holds(by, d.Columns[place].Name) })
	lacksValue := func(c event.Column) bool {
		return (c.Counter || c.NotNull && c.Default == "" && c.Generated == "") && !t.holds(by, c.Name) && !t.holds(set, c.Name)
	}
	return isKey && !d.Reacts && !slices.ContainsFunc(d.Columns, lacksValue)
}

// upsert updates rows by INSERT ... ON DUPLICATE KEY UPDATE, the fastest way that the servers have.
// It counts the rows that met their own key. Unless all did, one was inserted or met another unique
// index, so it undoes the statement and reports false.
func (s *session) upsert(ctx context.Context, t *table, by, set []int, olds, news []event.Row) (bool, error) {
	b := s.start(t, "SAVEPOINT sqlsync_upsert;DO LAST_INSERT_ID(0);")
	b.insert(slices.Concat(by, set), len(olds), func(i int) {
		b.literals(by, olds[i])
		b.separate(len(set), ",")
		b.literals(set, news[i])
	})
	// The count needs an assignment to ride on, so one of the key's columns is given its own value.
	carrier := t.names[by[0]]
	b.add(" ON DUPLICATE KEY UPDATE ", carrier, "=IF(LAST_INSERT_ID(LAST_INSERT_ID()+(")
	for i, place := range by {
		b.separate(i, " AND ")
		b.add(t.names[place], "<=>VALUES(", t.names[place], ")")
	}
	b.add(")),", carrier, ",", carrier, ")")
	for _, place := range set {
		b.add(",", t.names[place], "=VALUES(", t.names[place], ")")
	}
	b.holdClocks(slices.Concat(by[:1], set))
	if !s.fits(b) {
		return false, nil
	}
	o, err := s.run(ctx, b, nil, nil)
	// A row that changed counts as two, and one that did not may have a document to respell.
	if err == nil && o.counter == uint64(len(olds)) && (o.rows == 2*len(olds) || s.respellable(t, set, news) == nil) {
		return true, nil
	}
	if class := classify(err); err != nil && class != target.BadData && class != target.Duplicate {
		return false, err
	}
	return false, s.exec(ctx, "ROLLBACK TO SAVEPOINT sqlsync_upsert")
}
