package source

import (
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/sqlsync-io/sqlsync/event"
)

// fetches holds the rows that listeners have read from the source since the last traversal began.
type fetches struct {
	mu  sync.Mutex
	all []fetch
}

type fetch struct {
	table *event.Table
	// key is a row that holds only its key.
	key   event.Row
	found bool
	hash  uint64
}

// Fetched says that a listener has asked the source for a row, and has found this one, or nil. It
// may then have a version that no traversal sees, and would keep that if the row changed back.
func (s *Scheduler) Fetched(table *event.Table, asked, found event.Row) {
	f := fetch{table: table, found: found != nil, hash: xxhash.Sum64(found)}
	if f.found {
		asked = found
	}
	for place, v := range asked.Values(nil) {
		if !slices.Contains(table.Key, place) {
			v = event.Value{Class: event.Absent}
		}
		f.key = f.key.Append(v)
	}
	s.fetches.mu.Lock()
	defer s.fetches.mu.Unlock()
	s.fetches.all = append(s.fetches.all, f)
}

// doubt gives each fetched row that differed from its fingerprint one that has it sent again. In a
// pass that would count as seeing the row, so it then waits.
func (fs *fetches) doubt(l *ledger) {
	if l.prints.InPass() {
		return
	}
	fs.mu.Lock()
	all := fs.all
	fs.all = nil
	fs.mu.Unlock()
	for _, f := range all {
		t := l.catalog.find(f.table)
		if t == nil {
			continue
		}
		key, err := t.keyOf(f.key)
		if err != nil {
			continue // its columns have changed, so all its rows are sent
		}
		sum := f.hash ^ t.Shape
		if was := l.prints.Get(key); was.Known != f.found || f.found && was.Sum != sum {
			_, err = l.prints.Put(key, ^sum)
			l.moved = l.note(err) == nil
		}
	}
}
