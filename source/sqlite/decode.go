package sqlite

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

var eventOps = [...]event.Op{opWillInsert: event.OpInsert, opWillUpdate: event.OpUpdate, opWillDelete: event.OpDelete}

// decoder turns entries into events, in the order in which the rows changed.
type decoder struct {
	*Connector
	sink    source.Sink
	layouts map[int64]*layout
	recent  *layout

	// latest is the change whose intent and rivals are being read, if gathering is set.
	latest    *change
	gathering bool
	// open holds the changes that have others between intent and outcome, the outermost first.
	open  []*change
	event event.Event
	// at is the entry in hand. Changes before skipUntil are the application's to skip.
	at, skipUntil int64
}

func newDecoder(c *Connector, sink source.Sink) *decoder {
	return &decoder{Connector: c, sink: sink, latest: new(change)}
}

func (d *decoder) take(ctx context.Context, e *entry) error {
	d.at = e.seq
	if e.op == opRival {
		if d.gathering {
			d.latest.addRival(d.latest.layout.image(e.values), e.link != 0)
		}
		return nil
	}
	if d.gathering {
		d.gathering = false
		if e.seq == d.latest.outcome {
			d.latest.setOutcome(e.values)
			return d.send(d.latest, len(d.open))
		}
		if err := d.keepOpen(ctx); err != nil {
			return err
		}
	}
	switch e.op {
	case opWillInsert, opWillUpdate, opWillDelete:
		if e.link == 0 {
			return nil
		}
		l, err := d.layout(ctx, e.table)
		if err == nil {
			d.latest.start(l, e)
			d.gathering = true
		}
		return err
	case opOutcome:
		return d.closeInnermost(ctx, e)
	case opSkipBegin:
		d.skipUntil = e.link
	case opSchemaChange:
		return d.schemaChange(event.TableName{Name: string(e.values.At(0).Data)}, string(e.values.At(1).Data))
	}
	return nil
}

// keepOpen looks ahead for the latest change's outcome, so that it can be sent before that is read.
func (d *decoder) keepOpen(ctx context.Context) error {
	c := d.latest
	d.open, d.latest = append(d.open, c), new(change)
	if c.op == event.OpDelete {
		return nil
	}
	return d.eachEntry(ctx, d.conn, c.outcome-1, c.outcome-1+c.layout.rowsPerImage(), func(e *entry) error {
		c.setOutcome(slices.Clone(e.values))
		return nil
	})
}

func (d *decoder) closeInnermost(ctx context.Context, outcome *entry) error {
	depth := len(d.open) - 1
	if depth < 0 || d.open[depth].outcome != outcome.seq {
		l, err := d.layout(ctx, outcome.table)
		if err != nil {
			return err
		}
		return d.schemaChange(l.Table.TableName, "had a change that its triggers recorded only in part")
	}
	c := d.open[depth]
	d.open = d.open[:depth]
	return d.send(c, depth)
}

func (d *decoder) schemaChange(table event.TableName, cause string) error {
	d.event = event.SchemaChange(table, cause)
	return d.sink.Add(&d.event)
}

// send adds the deletes of the rows that a change displaced and then the change, unless it was
// sent before. It lies within the first depth open changes.
func (d *decoder) send(c *change, depth int) error {
	if c.sent {
		return nil
	}
	c.sent = true
	for _, r := range c.rivals {
		if r.displaced && r.row != nil {
			if err := d.add(step{c.layout, event.OpDelete, r.image, image{}}, depth); err != nil {
				return err
			}
		}
	}
	return d.add(c.step, depth)
}

func (d *decoder) add(s step, depth int) error {
	for i := depth - 1; i >= 0; i-- {
		if outer := d.open[i]; !outer.sent && outer.cameBefore(s) {
			if err := d.send(outer, i); err != nil {
				return err
			}
		}
	}
	if d.at < d.skipUntil {
		return nil
	}
	d.event = event.Event{Op: s.op, Table: s.layout.Table, Before: s.before.row, After: s.after.row}
	return d.sink.Add(&d.event)
}

func (d *decoder) layout(ctx context.Context, id int64) (*layout, error) {
	if d.recent != nil && d.recent.id == id {
		return d.recent, nil
	}
	if d.layouts[id] == nil {
		all, err := d.readLayouts(ctx, d.conn)
		if err != nil {
			return nil, err
		}
		known := d.layouts
		d.layouts = map[int64]*layout{}
		for _, l := range all {
			if d.layouts[l.id] = l; known[l.id] != nil {
				d.layouts[l.id] = known[l.id] // the sink knows a definition by its pointer
			}
		}
	}
	if d.recent = d.layouts[id]; d.recent == nil {
		return nil, d.gap(fmt.Sprintf("has lost layout %d, which is needed to read its changes", id))
	}
	return d.recent, nil
}
