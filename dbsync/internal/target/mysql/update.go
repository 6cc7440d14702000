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

func (s *session) Update(ctx context.Context, of *target.Table, by, set []int, olds, news []event.Row) (found int, err error) {
	t := quoted(of)
	update := func(olds, news []event.Row) (int, error) {
		return s.complete(ctx, func(found *int) error { return s.queueUpdate(ctx, t, by, set, olds, news, found) })
	}
	if len(olds) < fewestUpserts || !t.canUpsert(by, set) || t.invalidEnums(set, news) != nil {
		return update(olds, news)
	}
	err = s.inBatches(t, listRows, func(from, to int) error {
		n := to - from
		done, err := s.tryUpsert(ctx, t, by, set, olds[from:to], news[from:to])
		if !done && err == nil {
			n, err = update(olds[from:to], news[from:to])
		}
		found += n
		return err
	}, olds, news)
	return found, err
}

func (s *session) queueUpdate(ctx context.Context, t *table, by, set []int, olds, news []event.Row, found *int) error {
	lenient := t.invalidEnums(set, news)
	return s.inBatches(t, lenient.limit(branchRows), func(from, to int) error {
		was, is := t.decode(olds[from:to]), t.decode(news[from:to])
		if err := s.wrapRespelled(ctx, t, by, s.respellable(t, set, news[from:to]), was, is); err != nil {
			return err
		}
		return s.updateByCase(ctx, t, by, set, was, is, lenient, found)
	}, olds, news)
}

// updateByCase repeats the keys for each column, so it halves a statement that long keys make too large.
func (s *session) updateByCase(ctx context.Context, t *table, by, set []int, olds, news [][]event.Value, lenient enumColumns, found *int) error {
	b := s.start(t)
	b.update(by, set, olds, news)
	b.equalAny(by, olds)
	half := len(olds) / 2
	if half == 0 || s.fits(b) {
		return s.store(ctx, b, lenient, found)
	}
	if err := s.updateByCase(ctx, t, by, set, olds[:half], news[:half], lenient, found); err != nil {
		return err
	}
	return s.updateByCase(ctx, t, by, set, olds[half:], news[half:], lenient, found)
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
		b.cases(len(news), func(row int) { b.equal(by, olds[row]) }, func(row int) { b.literal(place, news[row][place]) })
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
