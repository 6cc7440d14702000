package dispatch

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

var keyed = &event.Table{Columns: []event.Column{{Name: "id"}, {Name: "a"}, {Name: "b"}}, Key: []int{0}}

// applyStrictly fails on a change that does not fit the rows.
func applyStrictly(t *rapid.T, rows map[string]event.Row, events ...event.Event) {
	for _, e := range events {
		old := e.Before
		if old == nil {
			old = e.After
		}
		if e.Op == event.OpTruncate {
			clear(rows)
			continue
		}
		was, found := rows[string(old.At(0).Data)]
		if found == (e.Op == event.OpInsert) || e.Before != nil && !slices.Equal(event.Row(nil).AppendMerged(was, e.Before), was) {
			t.Fatalf("%c of %q does not fit %q", e.Op, old, rows)
		}
		if delete(rows, string(old.At(0).Data)); e.Op == event.OpUpdate {
			e.After = event.Row(nil).AppendMerged(was, e.After)
		}
		if e.After != nil {
			rows[string(e.After.At(0).Data)] = e.After
		}
	}
}

func TestConflationKeepsTheEndState(t *testing.T) {
	ids, words := rapid.SampledFrom([]string{"1", "2", "3"}), rapid.SampledFrom([]string{"x", "y", "z"})
	rapid.Check(t, func(t *rapid.T) {
		source, target, c, oldRows := map[string]event.Row{}, map[string]event.Row{}, newConflater(), rapid.Bool().Draw(t, "old rows")
		rowOf := func(id string, partial bool) event.Row {
			row := event.Row(nil).AppendString(event.Plain, id)
			for range 2 {
				if partial && rapid.Bool().Draw(t, "absent") {
					row = row.Append(event.Value{Class: event.Absent})
				} else {
					row = row.AppendString(event.Plain, words.Draw(t, "value"))
				}
			}
			return row
		}
		for range 3 {
			var events []event.Event
			for i := range rapid.IntRange(0, 20).Draw(t, "events") {
				id, other := ids.Draw(t, "id"), ids.Draw(t, "other")
				e := event.Event{Op: event.OpUpdate, Table: keyed, Before: source[id], Transaction: event.Transaction{Position: event.Position(i)}}
				switch choice := rapid.IntRange(0, 9).Draw(t, "choice"); {
				case choice == 9:
					e.Op, e.Before = event.OpTruncate, nil
				case e.Before == nil:
					e.Op, e.After = event.OpInsert, rowOf(id, false)
				case choice > 6:
					e.Op = event.OpDelete
				case choice > 4 && source[other] == nil:
					e.After = rowOf(other, true)
				default:
					if e.After = rowOf(id, true); !oldRows {
						e.Before = nil
					}
				}
				if absent := (event.Value{Class: event.Absent}); e.Before != nil && !oldRows {
					e.Before = event.Row(nil).AppendString(event.Plain, id).Append(absent).Append(absent)
				}
				applyStrictly(t, source, e)
				events = append(events, e)
			}
			merged := c.conflate(events)
			if applyStrictly(t, target, merged...); !maps.EqualFunc(source, target, slices.Equal) {
				t.Fatalf("got %q, want %q", target, source)
			}
			if !slices.IsSortedFunc(merged, func(a, b event.Event) int { return int(a.Transaction.Position) - int(b.Transaction.Position) }) {
				t.Fatal("commit order is lost")
			}
		}
	})
}

func TestConflationLeavesOneEventForARow(t *testing.T) {
	row := event.Row(nil).AppendString(event.Plain, "1").AppendString(event.Plain, "a").AppendString(event.Plain, "b")
	for ops, want := range map[string]string{"uuu": "u", "cuu": "c", "uud": "d", "cud": "", "dcu": "dc", "Cud": "d"} {
		var events []event.Event
		for _, op := range ops {
			e := event.Event{Op: event.Op(op | ' '), Table: keyed, After: row, PossibleDuplicate: op == 'C'}
			if op == 'd' {
				e.Before, e.After = row, nil
			}
			events = append(events, e)
		}
		got := ""
		for _, e := range newConflater().conflate(events) {
			got += string(e.Op)
		}
		if got != want {
			t.Errorf("%s became %q, want %q", ops, got, want)
		}
	}
}
