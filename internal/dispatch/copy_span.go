package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// spanner is source.Spanner, which a Snapshot may be.
type spanner interface {
	Spans(ctx context.Context, table *event.Table) (origin string, spans []string, err error)
	Continues(table *event.Table, origin string) bool
	ReadSpan(ctx context.Context, table *event.Table, span string, emit func(rows []event.Row, rest string) error) error
	ReadKeys(ctx context.Context, table *event.Table, keys []event.Row, emit func(rows []event.Row) error) error
	Strays(ctx context.Context, table *event.Table, origin string, emit func(keys []event.Row) error) error
}

// packer is a spanner that has rows for a listener.Unpacker. It can also divide a table without a key.
type packer interface {
	spanner
	ReadPacked(ctx context.Context, table *event.Table, span string, emit func(rows []event.Row, rest string) error) error
}

// divide gives each table that can be copied by spans its progress: the stored one, or a new one.
func (c *copier) divide(ctx context.Context, tables []*tableCopy) error {
	c.resumer, _ = c.Listener.(listener.Resumer)
	if c.spanner, _ = c.snapshot.(spanner); c.resumer == nil || c.spanner == nil {
		return nil
	}
	if err := c.takeUp(ctx, tables); err != nil {
		return err
	}
	for _, t := range tables {
		if t.progress != nil || len(t.shown.Key) == 0 {
			continue
		}
		origin, spans, err := c.spanner.Spans(ctx, t.source)
		if err != nil {
			return fmt.Errorf("dividing table %s for its copy: %w", t.source, err)
		}
		if origin != "" {
			t.progress = &listener.Progress{Snapshot: c.position, Proof: c.proof, Layout: t.layout(), Origin: origin, Spans: spans}
		}
	}
	return nil
}

func (t *tableCopy) layout() string {
	text, _ := json.Marshal(event.Table{Columns: t.source.Columns, Key: t.source.Key, Options: t.stamp}) // it holds only plain values
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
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
