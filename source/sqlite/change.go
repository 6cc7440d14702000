package sqlite

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// step is what happened to one row.
type step struct {
	layout        *layout
	op            event.Op
	before, after image
}

// rival is a row that stood in a change's way. Its image is zero once another step has deleted it.
type rival struct {
	image
	displaced bool
}

// change is an intent with its rivals and its outcome.
type change struct {
	step
	rivals  []rival
	outcome int64
	fate    fate
	sent    bool
	buffer  event.Row
}

func (c *change) start(l *layout, intent *entry) {
	*c = change{step: step{layout: l, op: eventOps[intent.op]}, rivals: c.rivals[:0], outcome: intent.link, fate: intent.fate, buffer: c.buffer}
	if c.op != event.OpInsert {
		c.buffer = append(c.buffer[:0], intent.values...)
		c.before = l.image(c.buffer)
	}
}

// addRival ignores a row that is in the way on a second index.
func (c *change) addRival(i image, displaced bool) {
	if c.rivalAt(i) == nil {
		c.rivals = append(c.rivals, rival{i.clone(), displaced})
	}
}

func (c *change) rivalAt(i image) *rival {
	for n := range c.rivals {
		if c.rivals[n].isAt(i) {
			return &c.rivals[n]
		}
	}
	return nil
}

func (c *change) setOutcome(values event.Row) {
	if c.op != event.OpDelete {
		c.after = c.layout.image(values)
	}
}

// cameBefore reports whether the change had taken place by the time of a step that was logged
// between its intent and its outcome. If not, it takes note of what the step did to its rows.
//
// Foreign-key actions, and AFTER triggers that fire ahead of ours, come after the change. BEFORE
// triggers that fire behind ours, and all that REPLACE sets off by deleting, come before it.
// Where both are possible, the rows decide.
func (c *change) cameBefore(s step) bool {
	if len(c.rivals) == 0 && !c.layout.Preceded {
		return true
	}
	if s.layout != c.layout {
		return false
	}
	var earlier *image // what the change knew of the step's row
	r := c.rivalAt(s.before)
	if r != nil {
		earlier = &r.image
	} else if c.before.isAt(s.before) {
		earlier = &c.before
	}
	if c.after.isAt(s.before) && c.wrote(s, earlier) {
		return true
	}
	switch {
	case earlier != nil && earlier.isAt(s.after):
		*earlier = s.after.clone()
		return false
	case r != nil:
		r.image = image{}
		return false
	}
	// A step that fills a place can only come after the change has emptied it.
	if r := c.rivalAt(s.after); r != nil {
		r.displaced = true
		return true
	}
	return c.before.isAt(s.after)
}

// wrote reports whether the step started from the change's new row, and not from an earlier row
// in the same place. If those two are alike, what was left of the new row tells. The earlier row
// is unknown where a BEFORE trigger deletes it and the insert is then given its rowid.
func (c *change) wrote(s step, earlier *image) bool {
	switch {
	case earlier == nil && !c.layout.Preceded:
		return true
	case !slices.Equal(s.before.row, c.after.row):
		return false
	case earlier != nil && !slices.Equal(s.before.row, earlier.row):
		return true
	case s.op == event.OpDelete:
		return c.fate == fateGone
	}
	return earlier == nil || c.fate != fateIntact
}
