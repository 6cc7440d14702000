package eventqueue

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestDeliveredIsACheckpointThatTheQueueCanBeReadFrom(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxMemory: 1})
	q.segmentSize = 1
	check(t, q.SetCursor("c", Cursor{}), q.Append(t.Context(), []Write{{State: stateAt(0)}}))
	fill(t, q, 1, 10)
	// Transaction 2 begins in a piece, and ends in the block that holds 3 too.
	builder, e := event.NewBlockBuilder(1), &event.Event{Op: event.OpInsert, Table: table}
	builder.Begin(event.Transaction{Position: 2})
	check(t, builder.Add(e), q.Append(t.Context(), []Write{{builder.CutPiece(), stateAt(1)}}), builder.Add(e))
	builder.Commit()
	builder.Advance(3)
	check(t, q.Append(t.Context(), []Write{{builder.Cut(), stateAt(3)}}))
	fill(t, q, 1, 10)

	for cursor, want := range []event.Position{0, 1, 1, 3, 4, 4} {
		record := Record{Cursors: map[string]Cursor{"c": {Position: event.Position(cursor)}, "ahead": {Position: 9}}}
		check(t, q.Adopt(record), q.tidy())
		got, err := q.Delivered()
		check(t, err)
		blocks, err := drain(q, got.Position)
		if err != nil || got.Position != want || !bytes.Equal(got.State, stateAt(want)) || want < 4 && blocks[0].After() != want {
			t.Errorf("cursor %d: %d with state %q, %v", cursor, got.Position, got.State, err)
		}
	}
	if q.Oldest() < 3 || !q.Complete() {
		t.Errorf("the queue starts at %d", q.Oldest())
	}
	if check(t, q.SetCursor("c", Cursor{Position: 1})); q.Complete() {
		t.Error("the queue claims what it has trimmed")
	}
}

func TestStoppedOutlastsTheListenersOwnWritesAndReopening(t *testing.T) {
	dir := t.TempDir()
	q := mustOpen(t, dir, Options{})
	check(t, q.SetCursor("c", Cursor{}), q.SetStopped("c", true))
	revision := q.Revision()
	if check(t, q.SetCursor("c", Cursor{Position: 1})); q.Revision() != revision {
		t.Error("a move counts as a revision")
	}
	if check(t, q.SetCursor("c", Cursor{Position: 2, Home: "there"}), q.Close()); q.Revision() == revision {
		t.Error("a new home is no revision")
	}
	if got, _ := mustOpen(t, dir, Options{}).Cursor("c"); !got.Stopped || got.Position != 2 {
		t.Errorf("%+v", got)
	}
}

func TestSharedRecordKeepsAllButPositions(t *testing.T) {
	tables := map[event.TableName]event.Position{{Name: "a.b"}: 1 << 63, {Schema: "a", Name: "b"}: 2}
	for _, captured := range []*Captured{nil, {Since: map[event.TableName]event.Position{}}, {Since: tables}} {
		cursor := Cursor{Position: 5, Home: "there", Tables: []string{"t*"}, Copied: tables, Views: map[event.TableName]string{{Name: "t"}: "view"}, Stopped: true, Rewinds: 2, RewoundTo: 3}
		got, err := ParseShared(Record{Cursors: map[string]Cursor{"c": cursor}, Captured: captured}.Shared())
		if cursor.Position = 0; err != nil || !reflect.DeepEqual(got, Record{Cursors: map[string]Cursor{"c": cursor}, Captured: captured}) {
			t.Errorf("%+v, %v", got, err)
		}
	}
	for _, bad := range []string{"", "{}", `{"version":2}`, `{"version":1,"cursors":[]}`} {
		if _, err := ParseShared([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
