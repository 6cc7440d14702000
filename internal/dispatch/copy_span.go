package dispatch

import (
	"cmp"
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// packer is a spanner that has rows for a listener.Unpacker. It can also divide a table without a key.
type packer interface {
	spanner
	ReadPacked(ctx context.Context, table *event.Table, span string, emit func(rows []event.Row, rest string) error) error
}

// chooseForm settles whether a table is copied by spans, and whether its rows come packed.
func (c *copier) chooseForm(ctx context.Context, t *tableCopy) (err error) {
	if t.progress != nil {
		t.spans = t.progress.Spans
	}
	unpacker, takes := c.Listener.(listener.Unpacker)
	if _, packs := c.snapshot.(packer); !takes || !packs || t.shown != t.source {
		return nil
	}
	if t.packed = unpacker.TakesPacked(t.shown); t.packed && t.spans == nil {
		_, t.spans, err = c.spanner.Spans(ctx, t.source)
	}
	return err
}

// copySpan falls back on events from the first packed chunk that is refused.
func (c *copier) copySpan(ctx context.Context, t *tableCopy, span int) error {
	left := t.spans[span]
	store := func(ctx context.Context, chunk listener.Chunk, rows int, rest string) error {
		chunk.Table, chunk.Span, chunk.Rest, chunk.Rows = t.shown, span, rest, int64(rows)
		processChunk := func(ctx context.Context, _ event.Batch) error { return c.resumer.ProcessChunk(ctx, chunk) }
		if err := c.process(ctx, processChunk, event.Batch{Events: chunk.Events}); err != nil {
			return err
		}
		left = rest
		c.progress.update(c.recovered)
		c.advance(t, rows, false)
		return nil
	}
	if t.packed {
		err := c.spanner.(packer).ReadPacked(ctx, t.source, left, func(rows []event.Row, rest string) error {
			err := c.throttle(ctx, rows)
			if err == nil {
				err = store(ctx, listener.Chunk{Packed: rows}, len(rows), rest)
			}
			if err == nil {
				cmp.Or(c.parent, c.Dispatcher).progress.counts.addCopied(t.shown.TableName, uint64(len(rows)))
			}
			return err
		})
		if !errors.Is(err, listener.ErrPacked) {
			return err
		}
	}
	show := c.shower(t)
	return c.spanner.ReadSpan(ctx, t.source, left, func(rows []event.Row, rest string) error {
		handling, shown, err := show(ctx, rows)
		if err != nil {
			return err
		}
		return store(handling, listener.Chunk{Events: shown}, len(rows), rest)
	})
}

// addCopied counts rows that were taken without events.
func (c *counts) addCopied(table event.TableName, rows uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += rows
	c.of(table).add(event.OpRead, rows)
}
