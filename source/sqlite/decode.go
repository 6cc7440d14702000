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

	// latest is the change whose intent and rivals are being read, if gathering is set.
	latest    *change
	gathering bool
	// open holds the changes that have others between intent and outcome, the outermost first.
	open  []*change
	event event.Event
	// at is the entry in hand. Changes before skipUntil are the application's to skip.
	at, skipUntil int64
	// after is the position before the transaction in hand, and renamed is set if that renames a table.
	after   event.Position
	renamed bool
	// version is that of the schema at the last transaction. With a new one, the layouts are read again.
	version int64
	// widest is the most values that an entry can have under any of them.
	widest int
	// outdated holds what has been reported ahead of time, by the id of a retired layout.
	outdated map[int64]*outdated
	// added holds the latest alteration's values for the rows that were there.
	added map[string]event.Value
}

func newDecoder(c *Connector, sink source.Sink) *decoder {
	return &decoder{Connector: c, sink: sink, latest: new(change), outdated: map[int64]*outdated{}}
}

// begin comes before each transaction.
func (d *decoder) begin(ctx context.Context, after, version int64) error {
	d.after, d.renamed = event.Position(after), false
	if version == d.version && d.layouts != nil {
		return nil
	}
	all, err := d.readLayouts(ctx, d.conn)
	if err != nil {
		return err
	}
	known := d.layouts
	d.version, d.layouts, d.widest = version, map[int64]*layout{}, noteWidth
	for _, l := range all {
		if same := known[l.id]; same != nil { // the sink and the open changes know a layout by its pointers
			same.retired, same.DoubtedAfter, l = l.retired, l.DoubtedAfter, same
		}
		d.layouts[l.id], d.widest = l, max(d.widest, l.Locators+len(l.Table.Columns))
	}
	return nil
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
		l, err := d.layout(e.table)
		if err == nil {
			d.latest.start(l, e)
			d.gathering = true
		}
		return err
	case opOutcome:
		return d.closeInnermost(e)
	case opSkipBegin:
		d.skipUntil = e.link
	case opSchemaChange:
		return d.takeAlteration(e)
	case opRefill:
		return d.takeRefill(e)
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
	return d.eachEntry(ctx, d.conn, c.outcome-1, c.outcome-1+c.layout.rowsPerImage(), d.widest, func(e *entry) error {
		c.setOutcome(slices.Clone(e.values))
		return nil
	})
}

func (d *decoder) closeInnermost(outcome *entry) error {
	depth := len(d.open) - 1
	if depth < 0 || d.open[depth].outcome != outcome.seq {
		l, err := d.layout(outcome.table)
		if err != nil {
			return err
		}
		return d.report(l.Table.TableName, event.Alteration{Cause: "had a change that its triggers recorded only in part", Recopy: true})
	}
	c := d.open[depth]
	d.open = d.open[:depth]
	return d.send(c, depth)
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
	if s.layout.retired != 0 {
		return d.addOutdated(s)
	}
	d.event = event.Event{Op: s.op, Table: s.layout.Table, Before: s.before.row, After: s.after.row}
	return d.sink.Add(&d.event)
}

func (d *decoder) layout(id int64) (*layout, error) {
	if l := d.layouts[id]; l != nil {
		return l, nil
	}
	return nil, d.gap(fmt.Sprintf("has lost layout %d, which is needed to read its changes", id))
}
