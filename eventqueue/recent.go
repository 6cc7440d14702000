package eventqueue

import "github.com/sqlsync-io/sqlsync/event"

// recentBlocks holds the newest blocks, without gaps, for readers at the head.
type recentBlocks struct {
	blocks []placedBlock
	bytes  int64
}

// placedBlock is a block, with the mark and the connector's state before it.
type placedBlock struct {
	before mark
	state  []byte
	block  event.Block
}

func (b placedBlock) memory() int64 { return int64(cap(b.block)+len(b.state)) + 80 }

func (r *recentBlocks) add(blocks []placedBlock, limit int64) {
	for _, b := range blocks {
		r.blocks, r.bytes = append(r.blocks, b), r.bytes+b.memory()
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
	r.blocks[i] = placedBlock{}
}

// get returns the block with the given number, if it is held.
func (r *recentBlocks) get(number uint64) (placedBlock, bool) {
	if len(r.blocks) == 0 || number < r.blocks[0].before.Blocks {
		return placedBlock{}, false
	}
	return r.blocks[number-r.blocks[0].before.Blocks], true
}
