package capture

import (
	"bytes"
	"errors"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// flush sends what is committed now if the disk is idle. Otherwise the writer cuts the block
// when it is ready for it, so that the block holds all that has arrived by then.
func (c *Capture) flush() {
	if c.writing {
		c.flushWanted = true
	} else if c.failure == nil {
		c.cut()
		c.startWriter()
	}
}

func (c *Capture) cut() {
	c.flushWanted = false
	if block := c.builder.Cut(); block != nil || !bytes.Equal(c.state, c.cutState) {
		c.cutState = bytes.Clone(c.state)
		c.enqueue(block)
	}
}

func (c *Capture) enqueue(block event.Block) {
	c.waiting = append(c.waiting, eventqueue.Write{Block: block, State: c.cutState})
	c.waitingBytes += block.Size()
}

func (c *Capture) startWriter() {
	if !c.writing && len(c.waiting) > 0 {
		c.writing = true
		go c.writeAll()
	}
}

// writeAll appends to the queue until nothing waits.
func (c *Capture) writeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.failure == nil {
		if c.flushWanted {
			c.cut()
		}
		if len(c.waiting) == 0 {
			break
		}
		writes := c.take()
		ctx := c.ctx
		c.progress.Broadcast()
		c.mu.Unlock()
		err := c.queue.Append(ctx, writes)
		c.mu.Lock()
		if errors.As(err, new(*eventqueue.TooLargeError)) {
			err = connection.Fatal(err)
		}
		if c.failure = err; err != nil {
			c.abort(err)
		}
	}
	c.writing = false
	c.progress.Broadcast()
}

// take removes the writes for one Append. It stops before a large transaction, so that those
// before it are delivered even if it never fits.
func (c *Capture) take() (writes []eventqueue.Write) {
	afterCommit := false
	for len(c.waiting) > 0 {
		w := c.waiting[0]
		if w.Block != nil {
			if afterCommit && (w.Block.Continues() || w.Block.Size() > event.OrdinaryBlockSize) {
				break
			}
			afterCommit = !w.Block.Continues()
		}
		c.waiting[0], c.waiting = eventqueue.Write{}, c.waiting[1:]
		c.waitingBytes -= w.Block.Size()
		writes = append(writes, w)
	}
	return writes
}
