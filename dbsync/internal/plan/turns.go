package plan

import (
	"cmp"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Rows that pass unique values on to each other cannot be updated in key order, nor always at once.
// FoldInTurn gives each row every unique value that it had, when it had it. Deletes still come first
// and inserts last, so at any moment the rows hold a part of what the source's held at one.

// turn is an update that may give a row other unique values, merged with those after it that do not.
type turn struct {
	row event.Row
	// at is the place of its first write, and previous that of the row's turn before, or -1.
	at, previous int32
}

// FoldInTurn is Fold for changes that may swap the values of Unique columns. It makes more steps,
// whose rows must be updated in their order.
func (f *Folder) FoldInTurn(changes []Change) []Step {
	f.inTurn = true
	defer func() { f.inTurn = false }()
	return f.Fold(changes)
}

// addTurns takes the history of a row that is only updated.
func (f *Folder) addTurns(net *netEffect, history []entry) {
	current := turn{f.writes[history[0].write].row, history[0].write, -1}
	for _, e := range history[1:] {
		row := f.writes[e.write].row
		changes := Differs(current.row, row, net.deletes.Table.Unique)
		if !row.Complete() {
			row = event.Row(nil).AppendMerged(current.row, row)
		}
		if changes {
			net.turns = append(net.turns, current)
			current.at, current.previous = e.write, current.at
		}
		current.row = row
	}
	net.turns = append(net.turns, current)
}

// takeTurns makes updates of the turns. A step ends where a row would come twice.
func (n *netEffect) takeTurns(t *Table) {
	slices.SortFunc(n.turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	var began int32
	for i, turn := range n.turns {
		n.set = Sent(n.set[:0], turn.row, t.Key)
		if i == 0 || turn.previous >= began || !slices.Equal(n.updates[len(n.updates)-1].Set, n.set) {
			n.updates, began = append(n.updates, Step{Kind: Update, Table: t, Set: slices.Clone(n.set)}), turn.at
		}
		step := &n.updates[len(n.updates)-1]
		step.News = append(step.News, turn.row)
	}
}
