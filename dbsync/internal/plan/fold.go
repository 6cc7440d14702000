package plan

import (
	"bytes"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Folder reduces changes to their net effect. It keeps its buffers from call to call.
type Folder struct {
	plan    steps
	pending map[*Table]*[]entry
	order   []*Table
	writes  []write
	keys    event.Row
	// spare is room for sorting.
	spare  []entry
	inTurn bool
}

// write is an insert, a delete, or an update that keeps its key.
type write struct {
	op  event.Op
	row event.Row
	// The key is Folder.keys[keyStart:keyEnd].
	keyStart, keyEnd uint32
}

// entry is what is sorted: a write, and a number that orders most keys as an index would.
type entry struct {
	rank  uint64
	write int32
}

// Fold merges each row's changes column by column, and writes each table with one delete, one
// insert and an update for each set of columns, all in key order. The changes must be Foldable.
// The steps can still fail where the changes would not, as when two rows swap a unique value.
func (f *Folder) Fold(changes []Change) []Step {
	f.plan, f.order, f.keys, f.pending = nil, f.order[:0], f.keys[:0], map[*Table]*[]entry{}
	f.writes = slices.Grow(f.writes, len(changes))
	for i := range changes {
		c := &changes[i]
		if c.cascades() {
			c.Table.anyLink(func(l Link) bool {
				f.flush(l.Child)
				return false
			})
			f.plan.cascade(c)
		}
		switch {
		case c.Op == event.OpTruncate:
			*f.entries(c.Table) = nil
			f.plan.truncate(c.Table)
		case c.Op == event.OpDelete:
			f.add(c.Table, c.Op, c.Old)
		case !c.Moves():
			f.add(c.Table, c.Op, c.New)
		case c.Table.KeepsRows || !c.New.Complete():
			f.flush(c.Table)
			f.plan.move(c)
		default:
			f.add(c.Table, event.OpDelete, c.Old)
			f.add(c.Table, event.OpInsert, c.New)
		}
	}
	for _, t := range f.order {
		f.flush(t)
	}
	clear(f.writes)
	f.writes = f.writes[:0]
	return f.plan
}

func (f *Folder) entries(t *Table) *[]entry {
	entries := f.pending[t]
	if entries == nil {
		entries = new([]entry)
		f.pending[t] = entries
		f.order = append(f.order, t)
	}
	return entries
}

func (f *Folder) add(t *Table, op event.Op, row event.Row) {
	w, e := write{op: op, row: row, keyStart: uint32(len(f.keys))}, entry{write: int32(len(f.writes))}
	if t.Key != nil {
		f.keys = AppendColumns(f.keys, row, t.Key)
		first, _ := f.keys[w.keyStart:].Next()
		e.rank = rank(t.Columns[t.Key[0]].Type.Kind, first.Data)
	}
	w.keyEnd = uint32(len(f.keys))
	f.writes = append(f.writes, w)
	entries := f.entries(t)
	*entries = append(*entries, e)
}

func (f *Folder) key(e entry) []byte {
	w := &f.writes[e.write]
	return f.keys[w.keyStart:w.keyEnd]
}

// flush turns a table's pending writes into steps.
func (f *Folder) flush(t *Table) {
	entries := f.entries(t)
	if len(*entries) == 0 {
		return
	}
	net := netEffect{deletes: Step{Kind: Delete, Table: t}, inserts: Step{Kind: Insert, Table: t}}
	if t.Key == nil {
		f.foldKeyless(&net, *entries)
	} else {
		f.foldKeyed(&net, *entries)
		net.takeTurns(t)
	}
	*entries = (*entries)[:0]
	// This order frees keys and unique values before they are taken again.
	if len(net.deletes.Olds) > 0 {
		f.plan = append(f.plan, net.deletes)
	}
	f.plan = append(f.plan, net.updates...)
	if len(net.inserts.News) > 0 {
		f.plan = append(f.plan, net.inserts)
	}
}

// foldKeyless lets a delete cancel the insert of an equal row.
func (f *Folder) foldKeyless(net *netEffect, entries []entry) {
	deleted := map[string]int{}
	cancelled := make([]bool, len(entries))
	// Going backwards, an insert is cancelled only by a delete that follows it.
	for i, e := range slices.Backward(entries) {
		if w := &f.writes[e.write]; w.op == event.OpDelete {
			deleted[string(w.row)]++
		} else if deleted[string(w.row)] > 0 {
			deleted[string(w.row)]--
			cancelled[i] = true
		}
	}
	for i, e := range entries {
		if w := &f.writes[e.write]; w.op != event.OpDelete && !cancelled[i] {
			net.inserts.News = append(net.inserts.News, w.row)
		} else if w.op == event.OpDelete && deleted[string(w.row)] > 0 {
			deleted[string(w.row)]--
			net.deletes.Olds = append(net.deletes.Olds, w.row)
		}
	}
}

func (f *Folder) foldKeyed(net *netEffect, entries []entry) {
	f.sort(entries)
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].rank == entries[0].rank && bytes.Equal(f.key(entries[n]), f.key(entries[0])) {
			n++
		}
		f.foldRow(net, entries[:n])
		entries = entries[n:]
	}
}

// foldRow reduces the writes to one key.
func (f *Folder) foldRow(net *netEffect, history []entry) {
	t := net.deletes.Table
	first, last := &f.writes[history[0].write], &f.writes[history[len(history)-1].write]
	existed := first.op != event.OpInsert
	if last.op == event.OpDelete {
		net.deletes.Olds = append(net.deletes.Olds, last.row)
		if !existed {
			net.deletes.Transient++
		}
		return
	}
	isDelete := func(e entry) bool { return f.writes[e.write].op == event.OpDelete }
	inTurn, reborn := f.inTurn && t.Unique != nil, existed && slices.ContainsFunc(history, isDelete)
	if inTurn && existed && !reborn {
		f.addTurns(net, history)
		return
	}
	row := last.row
	for i := len(history) - 2; i >= 0 && !row.Complete(); i-- {
		row = event.Row(nil).AppendMerged(f.writes[history[i].write].row, row)
	}
	// A row that was deleted and inserted again is cheapest as an update. But with a loose key,
	// the delete of an equal key could take it.
	if reborn && (t.KeyLoose || t.KeepsRows || inTurn) {
		net.deletes.Olds, existed = append(net.deletes.Olds, row), false
	}
	if existed {
		net.update(t, row)
	} else {
		net.inserts.News = append(net.inserts.News, row)
	}
}

// netEffect gathers one table's steps.
type netEffect struct {
	deletes, inserts Step
	updates          []Step
	set              []int
	turns            []turn
}

func (n *netEffect) update(t *Table, row event.Row) {
	n.set = Sent(n.set[:0], row, t.Key)
	i := slices.IndexFunc(n.updates, func(s Step) bool { return slices.Equal(s.Set, n.set) })
	if i < 0 {
		i, n.updates = len(n.updates), append(n.updates, Step{Kind: Update, Table: t, Set: slices.Clone(n.set)})
	}
	n.updates[i].News = append(n.updates[i].News, row)
}
