package mysql

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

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

// upsert adds an INSERT ... ON DUPLICATE KEY UPDATE, the fastest way to update that the servers
// have. Its outcome's counter is the rows that met their own key. Unless all did, one was inserted
// or met another unique index, and the statement must be undone.
func (b *statement) upsert(by, set []int, olds, news []event.Row) {
	b.add("DO LAST_INSERT_ID(0);")
	b.insert(slices.Concat(by, set), len(olds), func(i int) {
		b.literals(by, olds[i])
		b.separate(len(set), ",")
		b.literals(set, news[i])
	})
	// The count needs an assignment to ride on, so one of the key's columns is given its own value.
	carrier := b.names[by[0]]
	b.add(" ON DUPLICATE KEY UPDATE ", carrier, "=IF(LAST_INSERT_ID(LAST_INSERT_ID()+(")
	for i, place := range by {
		b.separate(i, " AND ")
		b.add(b.names[place], "<=>VALUES(", b.names[place], ")")
	}
	b.add(")),", carrier, ",", carrier, ")")
	for _, place := range set {
		b.add(",", b.names[place], "=VALUES(", b.names[place], ")")
	}
	b.holdClocks(slices.Concat(by[:1], set))
}

// queueUpsert is for a caller that rolls back unless all rows are found.
func (s *session) queueUpsert(ctx context.Context, t *table, by, set []int, olds, news []event.Row, found *int) error {
	return s.inBatches(t, listRows, func(from, to int) error {
		b := s.start(t)
		b.upsert(by, set, olds[from:to], news[from:to])
		return s.queue(ctx, b, nil, nil, func(o outcome) { *found += int(o.counter) })
	}, olds, news)
}

// tryUpsert updates all of the rows, or reports false and leaves no trace.
func (s *session) tryUpsert(ctx context.Context, t *table, by, set []int, olds, news []event.Row) (bool, error) {
	b := s.start(t, "SAVEPOINT sqlsync_upsert;")
	if b.upsert(by, set, olds, news); !s.fits(b) {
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
