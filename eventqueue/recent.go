package eventqueue

import "github.com/sqlsync-io/sqlsync/event"

// recentBlocks holds the newest blocks, without gaps, for readers at the head.
type recentBlocks struct {
	blocks []recentBlock
	bytes  int64
}

type recentBlock struct {
	before mark
	block  event.Block
}

func (b recentBlock) memory() int64 { return int64(cap(b.block)) + 48 }

func (r *recentBlocks) add(at mark, blocks []event.Block, limit int64) {
	for _, b := range blocks {
		added := recentBlock{at, b}
		r.blocks, r.bytes, at = append(r.blocks, added), r.bytes+added.memory(), at.past(b)
	}
	for len(r.blocks) > 0 && r.bytes > limit {
		r.forget(0)
		r.blocks = r.blocks[1:]
	}
}

func (r *recentBlocks) dropFrom(number uint64) {
	for last := len(r.blocks) - 1; last >= 0 && r.blocks[last].before.Blocks >= number; last-- {
		r.forget(last)
		r.blocks = r.blocks[:last]
	}
}

func (r *recentBlocks) forget(i int) {
	r.bytes -= r.blocks[i].memory()
	r.blocks[i] = recentBlock{}
}

// get returns the block with the given number, if it is held.
func (r *recentBlocks) get(number uint64) (recentBlock, bool) {
	if len(r.blocks) == 0 || number < r.blocks[0].before.Blocks {
		return recentBlock{}, false
	}
	return r.blocks[number-r.blocks[0].before.Blocks], true
}
