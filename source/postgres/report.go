package postgres

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// largestState is the size of a checkpoint's state past which it takes no more lists of columns.
const largestState = 256 << 10

const unclear = "had its columns changed in an order that cannot be told"

// step is the part of a revision that must be reported before a row.
type step struct {
	told       told
	alteration event.Alteration
}

// nextStep gives a relation its columns' numbers, and returns what listeners lack for its rows, or nil.
func (d *decoder) nextStep(r *relation, h *history, types typeSet, newLabel bool) *step {
	if h.changes == nil {
		r.numbers = r.numbersIn(h.base.sent())
		return nil
	}
	if h.told.Lost && h.told.Revision == h.revision {
		return nil
	}
	c, before := h.last(), h.fields()
	if r.numbers == nil {
		r.numbers = h.place(r, d.xid, types)
	}
	if r.numbers == nil {
		return h.giveUp(cmp.Or(c.Upset, unclear))
	}
	if h.doubtsKey(r) {
		return h.giveUp(keyChanged)
	}
	after := r.fields()
	changed := !slices.Equal(before, after) || newLabel && h.told.Revision != h.revision && h.gainsLabels()
	if upset := h.upset(); upset != "" && (changed || c.mayRefuseRows()) {
		return h.giveUp(upset)
	}
	if !changed && (h.told.Revision == h.revision || !slices.ContainsFunc(h.changes, (*change).loosens)) {
		return nil
	}
	next := &step{told{Revision: h.revision}, alterationOf(before, after, h.changes)}
	if c.Now == nil || !slices.Equal(after, c.Now.sent()) {
		next.told.Fields = after
	}
	clashes := slices.ContainsFunc(h.base.unsent(), func(f field) bool { return slices.Contains(r.names(), f.Name) })
	if clashes || next.told.Fields != nil && len(d.state) > largestState {
		return h.giveUp(next.alteration.Cause)
	}
	if !changed {
		next.alteration.Cause = "is about to lose a constraint, or has lost it"
	}
	next.alteration.Cause = cmp.Or(next.alteration.Cause, labelsAdded)
	return next
}

// place returns the numbers of a relation's columns, or nil.
func (h *history) place(r *relation, xid uint32, types typeSet) []int16 {
	c, before := h.last(), h.last().Was.sent()
	if h.told.Revision == h.revision {
		before = h.fields()
	}
	switch {
	case c.Now == nil: // nothing is known of how it ended
		return r.numbersIn(before)
	case h.exact || c.Was.Width == c.Now.Width && slices.EqualFunc(c.Was.Columns, c.Now.Columns, func(was, now column) bool { return was.Written == now.Written }):
		return r.numbersIn(c.Now.sent())
	}
	return c.place(r, xid, before, types)
}

// numbersIn returns the numbers of a relation's columns if they are just these, or else nil.
func (r *relation) numbersIn(fields []field) []int16 {
	if len(fields) != len(r.columns) {
		return nil
	}
	numbers := make([]int16, len(fields))
	for k, logged := range r.columns {
		i := slices.IndexFunc(fields, func(f field) bool { return f.Name == logged.name && f.ref() == logged.ref })
		if i < 0 {
			return nil
		}
		numbers[k] = fields[i].Number
	}
	return numbers
}

// fields returns the columns, whose numbers are known, in the table's order.
func (r *relation) fields() []field {
	fields := make([]field, len(r.columns))
	for i, c := range r.columns {
		fields[i] = field{r.numbers[i], c.name, c.ref.OID, c.ref.Modifier}
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.Number, b.Number) })
	return fields
}

// doubtsKey reports whether a relation's rows may not be told apart by the key that listeners know.
func (h *history) doubtsKey(r *relation) bool {
	key := h.base.keyNumbers()
	if r.identity == identityFull {
		return key != nil && slices.ContainsFunc(h.versions(), func(t *table) bool { return t.KeyID != h.base.KeyID })
	}
	var logged []int16
	for i, c := range r.columns {
		if c.inIdentity {
			logged = append(logged, r.numbers[i])
		}
	}
	slices.Sort(logged)
	return !slices.Equal(logged, key)
}

// upset returns the first cause for a new copy.
func (h *history) upset() (cause string) {
	for _, c := range h.changes {
		cause = cmp.Or(cause, c.Upset)
	}
	return cause
}

// mayRefuseRows reports whether a target that has missed this change could refuse a later row, and
// so never come to the change's report.
func (c *change) mayRefuseRows() bool { return c.Now != nil && c.Was.Restraints != nil }

// loosens reports whether the table may have come to take rows that it refused before.
func (c *change) loosens() bool {
	return slices.ContainsFunc(c.Was.Restraints, func(oid int64) bool { return c.Now == nil || !slices.Contains(c.Now.Restraints, oid) })
}

// giveUp asks for a new copy, and tells what is certain: how the revision ends.
func (h *history) giveUp(cause string) *step {
	var a event.Alteration
	if c := h.last(); c.Definition != nil {
		a = alterationOf(h.fields(), c.Now.sent(), nil)
		a.Definition = c.Definition.Streamed()
		a.Definition.TableName = h.base.TableName
	}
	a.Cause, a.Recopy = cause, true
	return &step{told{Revision: h.revision, Lost: true}, a}
}

// takeStep reports a step, once the relation has its new definition.
func (d *decoder) takeStep(r *relation, h *history, s *step) error {
	if !s.told.Lost {
		definition := *r.table
		if whole := h.last().Definition; whole != nil {
			definition.Requires = whole.Requires
		}
		s.alteration.Definition = &definition
	}
	if d.progress.Ahead == nil {
		d.progress.Ahead = map[uint32]told{}
	}
	d.progress.Ahead[h.base.oid()] = s.told
	d.state = d.session.stateWith(d.progress)
	for _, m := range h.latest().Members {
		if sibling := d.relations[m.OID]; sibling != nil && sibling != r {
			sibling.bound = false
		}
	}
	return d.report(h.base.TableName, s.alteration)
}

// passRevisions reports the rest of the revisions up to a number.
func (d *decoder) passRevisions(ctx context.Context, number int) error {
	if number <= d.progress.Revision {
		return nil
	}
	if d.followLedger(); d.ledger.Revision < number {
		if err := d.awaitLedger(ctx, nil); err != nil {
			return err
		}
	}
	for _, r := range d.ledger.after(d.progress.Revision) {
		if r.Number > number {
			break
		}
		for _, c := range r.Changes {
			if a := d.conclude(r, c); a.Cause != "" {
				if err := d.report(c.Was.TableName, a); err != nil {
					return err
				}
			}
		}
		d.progress.Revision, d.passing = r.Number, append(d.passing, r)
	}
	d.state = d.session.stateWith(d.progress)
	d.unbindAll()
	return nil
}

// conclude returns what is left to report of a change. That has no cause if it is nothing.
func (d *decoder) conclude(r *revision, c *change) (a event.Alteration) {
	ahead, wasAhead := d.progress.Ahead[c.Was.oid()]
	if ahead.Revision <= r.Number {
		delete(d.progress.Ahead, c.Was.oid())
	}
	if c.Definition == nil {
		return event.Alteration{Cause: c.Upset, Dropped: c.Dropped, Recopy: !c.Dropped, Replaced: !c.Dropped && c.Now == nil}
	}
	var renamed string
	if c.Now.TableName != c.Was.TableName {
		renamed = fmt.Sprintf("was renamed to %q", c.Now.TableName)
	}
	if ahead.Revision > r.Number { // listeners know columns that are younger than this definition
		return event.Alteration{Cause: renamed, Recopy: true, Definition: c.Definition}
	}
	before := c.Was.sent()
	if wasAhead {
		if before = ahead.Fields; before == nil {
			before = c.Now.sent()
		}
	}
	for _, f := range c.Was.unsent() {
		if !slices.ContainsFunc(before, func(known field) bool { return known.Number == f.Number }) {
			before = append(slices.Clip(before), f)
		}
	}
	a = alterationOf(before, slices.Concat(c.Now.sent(), c.Now.unsent()), []*change{c})
	a.Definition, a.Whole, a.Recopy = c.Definition, true, c.Upset != "" || ahead.Lost
	if a.Cause = cmp.Or(c.Upset, join(renamed, a.Cause)); ahead.Lost {
		a.Cause = cmp.Or(c.Upset, unclear)
	}
	switch {
	case a.Cause != "":
	case !wasAhead && gainsLabels(c.Was, c.Now):
		a.Cause = labelsAdded
	case wasAhead || c.Was.Rules != c.Now.Rules || !slices.EqualFunc(c.Was.Columns, c.Now.Columns, func(was, now column) bool { return reflect.DeepEqual(was.Custom, now.Custom) }):
		a.Cause = "has a new definition"
	}
	return a
}

// alterationOf returns what leads from one list of columns to another.
func alterationOf(before, after []field, changes []*change) (a event.Alteration) {
	a.Added, a.Renamed = map[string]event.Value{}, map[string]string{}
	var causes []string
	find := func(fields []field, number int16) int {
		return slices.IndexFunc(fields, func(f field) bool { return f.Number == number })
	}
	for _, was := range before {
		i := find(after, was.Number)
		if i < 0 {
			a.Removed, causes = append(a.Removed, was.Name), append(causes, fmt.Sprintf("had column %q dropped", was.Name))
			continue
		}
		if now := after[i]; now.Name != was.Name {
			a.Renamed[now.Name], causes = was.Name, append(causes, fmt.Sprintf("had column %q renamed to %q", was.Name, now.Name))
		}
		if now := after[i]; now.ref() != was.ref() {
			causes = append(causes, fmt.Sprintf("had the type of column %q changed", now.Name))
		}
	}
	for _, now := range after {
		if find(before, now.Number) >= 0 {
			continue
		}
		causes = append(causes, fmt.Sprintf("had column %q added", now.Name))
		a.Added[now.Name] = event.Value{Class: event.Absent}
		for _, c := range changes {
			if now.Number > c.Was.Width && c.Upset == "" {
				a.Added[now.Name] = c.Fills[now.Number]
			}
		}
	}
	a.Cause = join(causes...)
	return a
}

// join makes one cause of several.
func join(causes ...string) string {
	const mostShown = 4
	causes = slices.DeleteFunc(causes, func(cause string) bool { return cause == "" })
	if len(causes) > mostShown {
		causes = append(causes[:mostShown-1], fmt.Sprintf("had %d more changes", len(causes)-mostShown+1))
	}
	return strings.Join(causes, ", and ")
}

// report adds an alteration to the transaction. No copy from before here holds it, since a snapshot
// is taken only between two surveys that agree.
func (d *decoder) report(table event.TableName, a event.Alteration) error {
	a.After = d.txn.Position - 1
	e := a.Event(table)
	return d.add(&e)
}
