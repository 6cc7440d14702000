package plan

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Ordered keeps the source's order, and merges only neighbours that do the same to one table.
func Ordered(changes []Change) []Step {
	var plan steps
	var set []int
	var key event.Row
	updated := map[string]bool{} // the keys in the last Update step
	for i := range changes {
		c := &changes[i]
		if c.cascades() {
			plan.cascade(c)
		}
		switch {
		case c.Op == event.OpTruncate:
			plan.truncate(c.Table)
		case c.Op == event.OpDelete:
			step := plan.extend(Delete, c.Table)
			step.Olds = append(step.Olds, c.Old)
		case c.Moves():
			plan.move(c)
		case c.Op == event.OpUpdate:
			set, key = Sent(set[:0], c.New, c.Table.Key), AppendColumns(key[:0], c.New, c.Table.Key)
			if last := plan.last(Update, c.Table); last == nil || updated[string(key)] || !slices.Equal(last.Set, set) {
				plan = append(plan, Step{Kind: Update, Table: c.Table, Set: slices.Clone(set)})
				clear(updated)
			}
			updated[string(key)] = true
			step := plan.last(Update, c.Table)
			step.News = append(step.News, c.New)
		default:
			step := plan.extend(Insert, c.Table)
			step.News = append(step.News, c.New)
		}
		if c.Op == event.OpUpdate && c.cascades() {
			plan.carryOut(c, true)
		}
	}
	return plan
}
