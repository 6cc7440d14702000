package poll

import (
	"bytes"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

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
// It is read while that one is put.
func (p *poller) walk(ctx context.Context, t *source.Traversal, base func() *query, after event.Row, reached func(key event.Row) error) (rows int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var reading errgroup.Group
	defer func() { cancel(); _ = reading.Wait() }() // a page that is left over is not needed
	page, next := &p.page, &p.nextPage
	readAhead := func(after event.Row) {
		q, into := base().fromKey(after.Values(nil)), next
		into.relation, into.limit = page.relation, page.limit
		reading.Go(func() error { return into.read(ctx, q, q.relation.Key) })
	}
	for readAhead(after); ; {
		if err := reading.Wait(); err != nil || len(next.ends) == 0 {
			return rows, err
		}
		page, next = next, page
		key, first := page.relation.Key, 0
		if bytes.Equal(pick(page.row(0), key), after) {
			first = 1
		}
		last := page.pick(key...)
		if page.more {
			if bytes.Equal(last, after) {
				return rows, fmt.Errorf("table %s has several rows with one key: choose a key that is unique", page.relation.Table)
			}
			readAhead(last)
		}
		if err := page.put(t, first); err != nil {
			return rows, err
		}
		if rows += len(page.ends) - first; !page.more {
			return rows, nil
		}
		if after = last; reached != nil {
			if err := reached(after); err != nil {
				return rows, err
			}
		}
	}
}
