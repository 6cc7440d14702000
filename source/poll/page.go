package poll

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// A page's number of rows is chosen for it to have about pageBytes. Rows past maxPageBytes are
// dropped, and read again for the next.
const (
	pageBytes     = 2 << 20
	maxPageBytes  = 8 << 20
	firstPageRows = 1000
	maxPageRows   = 20_000
	// minPageRows allows for a first row that the last page had too.
	minPageRows = 2
)

// page holds the result of one statement. It is read whole before any row is passed on, so that a
// full queue keeps no statement open on the source.
type page struct {
	buffer event.Row
	ends   []int
	// more is set if further rows may follow.
	more bool
	// limit is the number of rows to ask of the relation next.
	limit    int
	relation *relation
}

func (p *page) read(ctx context.Context, q *query, order []int) error {
	if p.relation != q.relation {
		p.relation, p.limit = q.relation, firstPageRows
	}
	if p.buffer, p.ends, p.more = p.buffer[:0], p.ends[:0], false; cap(p.buffer) > maxPageBytes {
		p.buffer = nil
	}
	err := q.run(ctx, fmt.Sprintf(" ORDER BY %s LIMIT %d", q.columns(order), p.limit), func(row event.Row) {
		if p.more = len(p.buffer) >= maxPageBytes && len(p.ends) >= minPageRows; !p.more {
			p.buffer = append(p.buffer, row...)
			p.ends = append(p.ends, len(p.buffer))
		}
	})
	if p.more = p.more || len(p.ends) == p.limit; p.more {
		p.limit = min(max(len(p.ends)*pageBytes/len(p.buffer), minPageRows), maxPageRows)
	}
	return err
}

func (p *page) row(i int) event.Row {
	if i == 0 {
		return p.buffer[:p.ends[0]]
	}
	return p.buffer[p.ends[i-1]:p.ends[i]]
}

// pick returns a copy of some values of the last row.
func (p *page) pick(places ...int) event.Row { return pick(p.row(len(p.ends)-1), places) }

func pick(row event.Row, places []int) (picked event.Row) {
	for _, place := range places {
		picked = picked.Append(row.At(place))
	}
	return picked
}

func (p *page) put(t *source.Traversal, from int) error {
	for i := from; i < len(p.ends); i++ {
		if err := t.Put(p.relation.Table, p.row(i)); err != nil {
			return err
		}
	}
	return nil
}

// walk puts the rows of a query that follow a key, page by page, and returns their number. Each
// page starts at the last key of the one before, so that a second row with that key is not missed.
func (p *page) walk(ctx context.Context, t *source.Traversal, base func() *query, after event.Row, reached func(key event.Row) error) (rows int, err error) {
	for {
		q := base().fromKey(after.Values(nil))
		key := q.relation.Key
		if err := p.read(ctx, q, key); err != nil || len(p.ends) == 0 {
			return rows, err
		}
		first := 0
		if bytes.Equal(pick(p.row(0), key), after) {
			first = 1
		}
		if err := p.put(t, first); err != nil {
			return rows, err
		}
		if rows += len(p.ends) - first; !p.more {
			return rows, nil
		}
		last := p.pick(key...)
		if bytes.Equal(last, after) {
			return rows, fmt.Errorf("table %s has several rows with one key: choose a key that is unique", q.relation.Table)
		}
		if after = last; reached != nil {
			if err := reached(after); err != nil {
				return rows, err
			}
		}
	}
}
