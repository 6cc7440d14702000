package postgres

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// The log lists a row's columns in the order of their numbers, but without them. Between two
// versions of a table, names can have changed any number of times. So a row's columns are placed by
// what no sequence of statements can violate: numbers are given out in order and never twice, and a
// column that both versions have was there throughout.

// spot is a column number that rows between two versions may have.
type spot struct {
	number int16
	// was is the column as last known, and now as it is in the end. Either or both may be nil.
	was *field
	now *column
	// untouched is set if it had one name and type throughout.
	untouched bool
	// written is the transaction that last changed or dropped it.
	written uint32
}

// rule says whether a spot can hold a logged column or, given nil, be missing from the row.
type rule func(*spot, *loggedColumn) bool

// place returns the numbers of a relation's columns, in a transaction that lies within a change, or
// nil if they cannot be proved. The rows before it had the given columns.
func (c *change) place(r *relation, xid uint32, before []field, types typeSet) []int16 {
	spots := c.spots(r.oid, before)
	if spots == nil {
		return nil
	}
	possible := func(s *spot, logged *loggedColumn) bool {
		switch {
		case logged == nil:
			return s.was == nil || s.now == nil
		case s.untouched:
			return logged.name == s.now.Name && logged.ref == s.now.ref()
		case c.Upset != "": // it may have had any type
			return true
		case s.now != nil:
			return sameStorage(types[logged.ref], types[s.now.ref()])
		}
		return s.was == nil || sameStorage(types[logged.ref], types[s.was.ref()])
	}
	all := holders(spots, r.columns, possible)
	if numbers := sole(all); numbers != nil {
		return numbers
	}

	// A dropped column leaves room for doubt. Neither names nor the order of transaction ids settle
	// that alone, so they must do it independently and agree.
	byName := sole(holders(spots, r.columns, func(s *spot, logged *loggedColumn) bool { return possible(s, logged) && s.mayBeCalled(logged) }))
	if byName == nil || !slices.ContainsFunc(all, func(among []*spot) bool {
		return len(among) > 1 && slices.ContainsFunc(among, func(s *spot) bool { return s.now != nil })
	}) {
		return byName
	}
	byAge := sole(holders(spots, r.columns, func(s *spot, logged *loggedColumn) bool { return possible(s, logged) && s.fitsAge(logged, xid) }))
	if !slices.Equal(byName, byAge) {
		return nil
	}
	return byName
}

func (s *spot) mayBeCalled(logged *loggedColumn) bool {
	return logged == nil || s.was == nil && s.now == nil || s.was != nil && s.was.Name == logged.name || s.now != nil && s.now.Name == logged.name
}

func (s *spot) fitsAge(logged *loggedColumn, xid uint32) bool {
	switch {
	case precedes(xid, s.written):
		return logged != nil || s.was == nil
	case xid == s.written || s.untouched:
		return true
	case s.now == nil:
		return logged == nil
	}
	return logged != nil && logged.name == s.now.Name
}

// sameStorage reports whether a column may go from one type to the other without a rewrite.
func sameStorage(a, b event.Type) bool {
	isMoment := func(t event.Type) bool { return t.Kind == event.KindTimestamp || t.Kind == event.KindInstant }
	if a.Kind == b.Kind {
		return a.Kind != event.KindInt && a.Kind != event.KindFloat || a.Size == b.Size
	}
	return a.Kind == event.KindOther || b.Kind == event.KindOther || isMoment(a) && isMoment(b)
}

// spots lists them in a member's order, or returns nil if that is not known.
func (c *change) spots(oid uint32, before []field) []*spot {
	spots, highest := []*spot{}, c.Was.Width
	for i, f := range before {
		spots, highest = append(spots, &spot{number: f.Number, was: &before[i]}), max(highest, f.Number)
	}
	for number := highest + 1; number <= c.Now.Width; number++ {
		spots = append(spots, &spot{number: number})
	}
	for _, s := range spots {
		if s.now, s.written = c.Now.column(s.number), c.Drops[s.number]; s.now != nil {
			was := c.Was.column(s.number)
			s.written, s.untouched = s.now.Written, was != nil && was.Written == s.now.Written
		}
	}
	spots = slices.DeleteFunc(spots, func(s *spot) bool { return s.was == nil && s.now != nil && s.now.Unsent })

	was, now := c.Was.member(oid), c.Now.member(oid)
	var order []int16
	switch {
	case was != nil && now != nil && was.Link == now.Link:
		order = was.Order
	case now != nil && was == nil && (now.Order == nil || len(c.Drops) == 0):
		order = now.Order
	default:
		return nil
	}
	// Columns that were added since come last.
	slices.SortStableFunc(spots, func(a, b *spot) int {
		return int(uint16(slices.Index(order, a.number))) - int(uint16(slices.Index(order, b.number)))
	})
	return spots
}

// holders returns for each column the spots that it has in some arrangement which obeys a rule, or
// nil if there is no such arrangement.
func holders(spots []*spot, columns []loggedColumn, allowed rule) [][]*spot {
	found := make([][]*spot, len(columns))
	solved := map[[2]int]bool{}
	var arrange func(i, k int) bool
	arrange = func(i, k int) bool {
		if k == len(columns) {
			return !slices.ContainsFunc(spots[i:], func(s *spot) bool { return !allowed(s, nil) })
		}
		if len(spots)-i < len(columns)-k {
			return false
		}
		if fits, done := solved[[2]int{i, k}]; done {
			return fits
		}
		s := spots[i]
		fits := allowed(s, &columns[k]) && arrange(i+1, k+1)
		if fits {
			found[k] = append(found[k], s)
		}
		// A column that is there in the end is never missing before a younger one.
		fits = s.now == nil && allowed(s, nil) && arrange(i+1, k) || fits
		solved[[2]int{i, k}] = fits
		return fits
	}
	if !arrange(0, 0) {
		return nil
	}
	return found
}

// sole returns the columns' numbers if each has just one spot, or else nil.
func sole(holders [][]*spot) []int16 {
	if holders == nil {
		return nil
	}
	numbers := make([]int16, len(holders))
	for k, among := range holders {
		if len(among) != 1 {
			return nil
		}
		numbers[k] = among[0].number
	}
	return numbers
}
