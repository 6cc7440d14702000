package source

import (
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
)

// cursorLog holds the cursors of the commits that are not yet safe.
type cursorLog struct {
	mu      sync.Mutex
	pending []Checkpoint
	saved   []byte
}

func (c *cursorLog) add(position event.Position, cursor []byte) {
	const most = 64
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending[:min(len(c.pending), most-1)], Checkpoint{Position: position, State: cursor})
}

func (c *cursorLog) forgetAfter(position event.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = slices.DeleteFunc(c.pending, func(p Checkpoint) bool { return p.Position > position })
}

// at returns the last cursor up to a position, and whether it is another than the saved one.
func (c *cursorLog) at(position event.Position) (cursor []byte, news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pending) > 1 && c.pending[1].Position <= position {
		c.pending = c.pending[1:]
	}
	if len(c.pending) == 0 || c.pending[0].Position > position {
		return c.saved, false
	}
	return c.pending[0].State, !slices.Equal(c.pending[0].State, c.saved)
}
