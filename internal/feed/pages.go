package feed

import (
	"container/list"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

const (
	// pageSize is about the most bytes in a page, unless its rows are large.
	pageSize = 128 << 10
	// keptBytes is the size of the pages that are kept.
	keptBytes = 16 << 20
	// pageOverhead is about what a page costs beside its lines.
	pageOverhead = 400
)

// place lies before one of a block's events, or after them all.
type place struct {
	mark   eventqueue.Mark
	offset int
	// earlier counts the events that the block's first transaction has in earlier blocks.
	earlier *counts
}

// page is what a filter shows of some of a block's events. It never changes.
type page struct {
	key   pageKey
	lines []byte
	next  place
	// through is set if the page ends where a transaction does.
	through event.Position
}

type pageKey struct {
	mark   eventqueue.Mark
	offset int
	filter string
}

func (p *page) memory() int { return cap(p.lines) + len(p.key.filter) + pageOverhead }

// pages keeps those that were last used.
type pages struct {
	mu    sync.Mutex
	byKey map[pageKey]*list.Element
	byUse list.List
	bytes int
}

func (ps *pages) get(key pageKey) *page {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	element := ps.byKey[key]
	if element == nil {
		return nil
	}
	ps.byUse.MoveToFront(element)
	return element.Value.(*page)
}

// add takes a page that is not kept yet.
func (ps *pages) add(p *page) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.byKey[p.key] = ps.byUse.PushFront(p)
	for ps.bytes += p.memory(); ps.bytes > keptBytes && ps.byUse.Len() > 1; {
		oldest := ps.byUse.Remove(ps.byUse.Back()).(*page)
		ps.bytes -= oldest.memory()
		delete(ps.byKey, oldest.key)
	}
}
