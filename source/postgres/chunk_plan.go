package postgres

import "github.com/sqlsync-io/sqlsync/event"

// A call sends nothing until it has ended, and each reads the log again from the slot's restart
// address. So chunks start small, that listeners may start early, and grow; but not so far that a
// listener runs dry before the last. Sizes are in bytes of log, and shares are of the backlog.
const (
	firstShare    = 12
	largestShare  = 3
	chunkGrowth   = 3
	smallestChunk = 1 << 20
	briefChunk    = 32 << 20 // so soon decoded that no share limits it
	largestChunk  = 256 << 20
	// longestReread is how far back the restart address may lie, as under a long transaction.
	longestReread = 4 * largestChunk
)

// chunk is the transactions between two positions, or only the first of them.
type chunk struct {
	start, end event.Position
	onlyFirst  bool
}

// chunkPlan cuts a backlog into chunks, and holds the current one.
type chunkPlan struct {
	chunk
	origin, head, size event.Position
}

func newChunkPlan(from event.Position, slot *slotStatus) *chunkPlan {
	p := &chunkPlan{origin: from, head: slot.bulkEnd()}
	p.cut(from, span(from, p.head)/firstShare, slot)
	return p
}

func (p *chunkPlan) cut(start, size event.Position, slot *slotStatus) {
	size = min(size, max(span(p.origin, p.head)/largestShare, briefChunk))
	p.size = min(max(size, span(slot.restart, start)/2, smallestChunk), largestChunk)
	p.chunk = chunk{start: start, end: start + p.size}
	if span(p.end, p.head) < p.size/2 {
		p.end = p.head
	}
}

// isLast reports whether the chunk has come to the head.
func (p *chunkPlan) isLast(empty bool) bool { return p.end == p.head && (empty || !p.onlyFirst) }

// advance goes to the next chunk, given the slot that has decoded this one. It reports whether
// reading that pays.
func (p *chunkPlan) advance(slot *slotStatus, empty bool) bool {
	start := p.end
	if p.onlyFirst {
		start = slot.confirmed
	}
	p.head = max(p.head, slot.bulkEnd())
	if empty {
		// This may be the inside of a huge transaction, which each chunk would decode anew. So would
		// one for what follows it, which therefore comes along unless it could be much.
		p.chunk = chunk{start, p.head, span(start, p.head) > longestReread}
		return true
	}
	p.cut(start, p.size*chunkGrowth, slot)
	return span(slot.restart, start) <= longestReread
}
