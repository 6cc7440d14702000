package verify

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/scan"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// A batch of suspects holds at most so many rows, and values.
	watchedRows, watchedValues = 10_000, 200_000
	// lookupRows is how many keys one query names.
	lookupRows = 500
	// keptBytes is how much of the suspects' rows is kept from one look at a side.
	keptBytes = 8 << 20
)

// state is what one side holds under a suspect's identity.
type state struct {
	// copies is more than one for duplicates.
	copies int
	sum    digest
	// columns has a hash for each column of a keyed table's row.
	columns []uint64
	// row is one of the copies, unless it was too much to keep.
	row    event.Row
	misfit error
}

// suspect is a row that has been seen to differ.
type suspect struct {
	*lead
	// now is the last look at each side.
	now [2]state
	trial
	// problem says why it could not be repaired.
	problem error
}

func (t *comparison) look(ctx context.Context, s side, suspects []*suspect) error {
	return s.explain(t.readStates(ctx, s, suspects))
}

// readStates reads what one side holds of the suspects.
func (t *comparison) readStates(ctx context.Context, s side, suspects []*suspect) error {
	if len(suspects) == 0 {
		return nil
	}
	var mu sync.Mutex
	kept := 0
	among := func(suspects []*suspect) func() scan.Emit {
		byID := make(map[digest]*suspect, len(suspects))
		for _, x := range suspects {
			byID[x.id], x.now[s] = x, state{}
		}
		return func() scan.Emit {
			r := t.newReader(s)
			return func(row event.Row) error {
				if shown, err := r.take(row); !shown {
					return err
				}
				if x := byID[digestOf(r.identity)]; x != nil {
					mu.Lock()
					defer mu.Unlock()
					kept += x.now[s].add(r, kept < keptBytes)
					if x.locators[s] == nil {
						x.locators[s] = r.locate(row)[s]
					}
				}
				return nil
			}
		}
	}
	db, q := t.database(s), t.queries[s]
	// Without a key, each lookup may cost the server a scan.
	if slices.ContainsFunc(suspects, func(x *suspect) bool { return x.locators[s] == nil }) || t.Key == nil && len(suspects) > lookupRows {
		return db.Scan(ctx, q, among(suspects))
	}
	by := make([]event.Column, len(t.locator[s]))
	for i, place := range t.locator[s] {
		by[i] = q.Columns[place]
	}
	for some := range slices.Chunk(suspects, lookupRows) {
		keys := map[string]event.Row{}
		for _, x := range some {
			keys[string(x.locators[s])] = x.locators[s]
		}
		if err := db.Find(ctx, q, by, slices.Collect(maps.Values(keys)), among(some)()); err != nil {
			return err
		}
	}
	return nil
}

// add counts the reader's row, and returns how many bytes it kept.
func (s *state) add(r *reader, keep bool) (kept int) {
	s.copies, s.sum, s.misfit = s.copies+1, s.sum.plus(digestOf(r.spelled)), r.misfit
	if r.Key != nil {
		if s.columns == nil {
			s.columns = make([]uint64, len(r.Columns))
		}
		rest := r.spelled
		for i := range s.columns {
			_, after := rest.Next()
			s.columns[i] += maphash.Bytes(seedA, rest[:len(rest)-len(after)])
			rest = after
		}
	}
	if !keep || s.row != nil {
		return 0
	}
	s.row = slices.Clone(r.row)
	return len(s.row)
}

// differing lists the columns in which two states differ. It is nil unless both have the row equally often.
func differing(a, b *state) (places []int) {
	for i := range a.columns {
		if a.copies == b.copies && a.columns[i] != b.columns[i] {
			places = append(places, i)
		}
	}
	return places
}
