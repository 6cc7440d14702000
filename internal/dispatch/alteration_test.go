package dispatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

// alter queues a transaction that holds a schema change of table a, and then an insert into a table.
func (r *rig) alter(a event.Alteration, table string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.position++
	change := a.Event(event.TableName{Name: "a"})
	r.sink.Begin(event.Transaction{Position: r.position})
	must(r.t, r.sink.Add(&change))
	must(r.t, r.sink.Add(&event.Event{Op: event.OpInsert, Table: r.tables[table], After: event.Row(nil).AppendString(event.Plain, "next")}))
	must(r.t, r.sink.Commit(nil))
	must(r.t, r.sink.Sync())
}

func TestSchemaChangesReachAListenerThatKeepsNoCopies(t *testing.T) {
	renamed := &event.Table{TableName: event.TableName{Name: "b"}, Columns: []event.Column{{Name: "v"}}}
	for _, c := range []struct {
		event.Alteration
		table, want string
		copied      []string
	}{
		{event.Alteration{Cause: "rewritten", Recopy: true}, "a", "a:copy@1 a:rewritten a:next a:copy@2", []string{"a"}},
		{event.Alteration{Cause: "renamed", Definition: renamed}, "b", "a:copy@1 a:renamed b:next", []string{"b"}},
		{event.Alteration{Cause: "dropped", Dropped: true}, "other", "a:copy@1 a:dropped", nil},
	} {
		t.Run(c.Cause, func(t *testing.T) {
			r, l := newRig(t), new(recorder)
			d := r.dispatcher(l)
			stop := r.run(d)
			r.wait(d, 1)
			stop()
			r.alter(c.Alteration, c.table)
			must(t, r.sink.Capturing([]event.TableName{{Name: c.table}}, 1))
			stop = r.run(d)
			r.wait(d, 2)
			stop()
			cursor, _ := r.queue.Cursor("l")
			var copied []string
			for table := range cursor.Copied {
				copied = append(copied, table.Name)
			}
			if got := strings.Join(l.seen, " "); got != c.want || !slices.Equal(copied, c.copied) {
				t.Errorf("the listener saw %s and has copies of %v, want %s and %v", got, copied, c.want, c.copied)
			}
		})
	}
}

func TestPassReachesAnEndJustBeforeALargeTransaction(t *testing.T) {
	r := newRig(t)
	d := r.dispatcher(new(recorder))
	stop := r.run(d)
	r.wait(d, 1)
	stop()
	r.position = 9
	r.commit(slices.Repeat([]string{"a:" + strings.Repeat(" ", event.BlockSize)}, 12)...)
	at, err := d.resume(t.Context())
	must(t, err)
	must(t, d.follow(t.Context(), t.Context(), at, 5))
	if cursor, _ := r.queue.Cursor("l"); cursor.Position != 5 {
		t.Errorf("the listener stands at %d, want 5", cursor.Position)
	}
}
