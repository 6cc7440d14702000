package feed

import (
	"bytes"
	"container/list"
	"maps"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

const (
	// pagesAhead are rendered at once, or subscribers in different blocks would take turns to
	// have theirs read again.
	pagesAhead = 8
	// eventsAtOnce are rendered between two looks at a page's size.
	eventsAtOnce = 32
)

// press renders pages, one at a time, so subscribers take at most one core from the listeners.
type press struct {
	*Config
	kept pages

	mu      sync.Mutex
	reader  *eventqueue.Reader // nil until it is needed
	decoder event.Decoder
	current loaded
	allowed matcher
	lens    *view.Lens
	encoder event.JSONEncoder
	shown   []event.Event
	lines   []byte
}

// loaded is a block, and those of its events that are of the subscribers' tables.
type loaded struct {
	block  event.Block // nil if there is none
	mark   eventqueue.Mark
	events []event.Event
	next   place
}

func newPress(config *Config) *press {
	return &press{
		Config: config, kept: pages{byKey: map[pageKey]*list.Element{}},
		allowed: matcher{Selection: config.Tables}, lens: config.View.StreamLens(), encoder: event.JSONEncoder{Database: config.Database},
	}
}

func (p *press) close() {
	if p.reader != nil {
		p.reader.Close()
	}
}

// page returns the page that starts at a place, or nil if no block is there yet.
func (p *press) page(at place, f *filter) (*page, error) {
	if kept := p.kept.get(f.key(at)); kept != nil {
		return kept, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept := p.kept.get(f.key(at)); kept != nil {
		return kept, nil
	}
	if found, err := p.load(at); !found {
		return nil, err
	}
	first, err := p.render(at, f)
	if err != nil {
		return nil, err
	}
	// A failure further on is met again by whoever gets there.
	for last, n := first, 1; last != nil && n < pagesAhead && last.next.mark == at.mark && p.kept.get(f.key(last.next)) == nil; n++ {
		last, _ = p.render(last.next, f)
	}
	return first, nil
}

// load makes the block at a place the current one. The caller holds mu.
func (p *press) load(at place) (found bool, err error) {
	if p.current.block != nil && p.current.mark == at.mark {
		return true, nil
	}
	if p.reader == nil {
		if p.reader, err = p.Queue.Read(p.Queue.Head().Position); err != nil {
			return false, err
		}
	}
	p.reader.Seek(at.mark)
	block, found, err := p.reader.Next()
	if !found {
		return false, err
	}
	p.current.block = nil
	events, err := p.decoder.Decode(block, p.current.events[:0])
	if err != nil {
		return false, err
	}
	next := place{mark: p.reader.Mark()}
	if counted := at.earlier.number(events); block.Continues() {
		next.earlier = counted
	}
	p.current = loaded{block: block, mark: at.mark, events: p.allowed.keep(events), next: next}
	return true, nil
}

// render makes and keeps a page of the current block.
func (p *press) render(at place, f *filter) (_ *page, err error) {
	made := &page{key: f.key(at), next: at}
	events := p.current.events
	for p.lines = p.lines[:0]; made.next.offset < len(events) && len(p.lines) < pageSize; {
		some := events[made.next.offset:min(made.next.offset+eventsAtOnce, len(events))]
		made.next.offset += len(some)
		if p.shown, err = p.lens.Apply(p.shown[:0], some); err != nil {
			p.Log.Warn("subscribers are held at a change that the options of their tables do not fit", "error", err)
			return nil, refusal(wire.Unavailable, "the group's subscribers section does not fit the next change: see the log of the active node")
		}
		if p.shown, err = f.apply(p.shown); err != nil {
			return nil, err
		}
		for i := range p.shown {
			p.lines = append(p.encoder.Append(p.lines, &p.shown[i]), '\n')
		}
	}
	if made.lines = p.lines; cap(p.lines) > 4*pageSize {
		p.lines = nil // a huge row is neither copied nor kept
	} else {
		made.lines = bytes.Clone(p.lines)
	}
	if made.next.offset >= len(events) {
		if made.next = p.current.next; !p.current.block.Continues() {
			made.through = p.current.block.Through()
		}
	}
	p.kept.add(made)
	return made, nil
}

// find returns the place before the first event past a position that wanted accepts. It gives up at
// the end of the block that reaches limit, and then returns that place.
func (p *press) find(after, limit event.Position, wanted func(*event.Event) bool) (at place, found bool, err error) {
	reader, err := p.Queue.Read(after)
	if err != nil {
		return at, false, err
	}
	at = place{mark: reader.Mark()}
	reader.Close()
	for more := after < limit; more; {
		p.mu.Lock()
		if more, err = p.load(at); more {
			at.offset = slices.IndexFunc(p.current.events, func(e event.Event) bool { return e.Transaction.Position > after && wanted(&e) })
			if found = at.offset >= 0; !found {
				at = p.current.next
			}
			more = !found && p.current.block.Through() < limit
		}
		p.mu.Unlock()
	}
	return at, found, err
}

// counts is how many events a transaction has had, in all and on each table.
type counts struct {
	position event.Position
	total    uint32
	ordinals map[event.TableName]uint32
}

// number counts a block's events on from c, which may be nil, since a Decoder can do so only if it
// reads each block once and in order. It returns the counts after them.
func (c *counts) number(events []event.Event) *counts {
	next := &counts{ordinals: map[event.TableName]uint32{}}
	if c != nil {
		next.position, next.total = c.position, c.total
		maps.Copy(next.ordinals, c.ordinals)
	}
	for i := range events {
		e := &events[i]
		if e.Transaction.Position != next.position {
			next.position, next.total = e.Transaction.Position, 0
			clear(next.ordinals)
		}
		next.total++
		e.Ordinal, e.TotalOrder = next.ordinals[e.Table.TableName], next.total
		next.ordinals[e.Table.TableName] = e.Ordinal + 1
	}
	return next
}
