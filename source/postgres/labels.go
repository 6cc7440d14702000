package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// The log does not describe a table again when an enum gains a label, so values are looked at.

const labelsAdded = "had labels added to an enum"

// labelSet returns the labels of a column's type, or nil if it has none.
func (c *column) labelSet() map[string]bool {
	if len(c.Labels) == 0 {
		return nil
	}
	set := make(map[string]bool, len(c.Labels))
	for _, label := range c.Labels {
		set[label] = true
	}
	return set
}

// knowsLabels reports whether a row surely has only labels that listeners know.
func (r *relation) knowsLabels(values []event.Value) bool {
	for i := range r.columns {
		c := &r.columns[i]
		v := values[c.place]
		if c.labels == nil || v.Class != event.Plain {
			continue
		}
		if r.table.Columns[c.place].Type.Kind != event.KindArray {
			if !c.labels[string(v.Data)] {
				return false
			}
			continue
		}
		// An element that holds one of these signs comes out in pieces, and is taken for new.
		for element := range bytes.SplitSeq(bytes.Trim(v.Data, "{}"), []byte(",")) {
			if len(element) > 0 && string(element) != "NULL" && !c.labels[string(bytes.Trim(element, `{}"`))] {
				return false
			}
		}
	}
	return true
}

// learnLabels reports the labels that were added before this transaction.
func (d *decoder) learnLabels(ctx context.Context, r *relation) error {
	if r.learnedAt == d.txn.Position {
		return nil
	}
	r.learnedAt = d.txn.Position
	if err := d.awaitLedger(ctx, nil); err != nil {
		return err
	}
	return d.rebind(ctx, r, true)
}

func (h *history) gainsLabels() bool {
	return h.last().Now != nil && gainsLabels(h.reported(), h.last().Now)
}

// gainsLabels reports whether some column that a table had has a label that it had not.
func gainsLabels(was, now *table) bool {
	return slices.ContainsFunc(was.Columns, func(old column) bool {
		if c := now.column(old.Number); c != nil {
			for oid, label := range c.Labels {
				if old.Labels[oid] != label {
					return true
				}
			}
		}
		return false
	})
}
