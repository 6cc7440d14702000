package eventqueue

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func sameBlocks(a, b []event.Block) bool {
	return slices.EqualFunc(a, b, func(a, b event.Block) bool { return bytes.Equal(a, b) })
}

func TestQueueBehavesLikeAList(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		check(t, err)
		var q *Queue
		reopen := func() {
			q, err = Open(dir, Options{MaxMemory: rapid.SampledFrom([]int64{1, 20_000, 0}).Draw(t, "memory")})
			check(t, err)
			q.segmentSize = 20_000
		}
		reopen()
		defer func() { check(t, q.Close(), os.RemoveAll(dir)) }()

		var committed, open, rest []event.Block // open is appended, and rest is to come
		var head, cursor event.Position
		var state []byte
		check(t, q.SetCursor("c", Cursor{}))
		for range 25 {
			switch rapid.SampledFrom([]string{"append", "append", "append", "append", "drop", "reopen", "deliver", "read", "read"}).Draw(t, "action") {
			case "append":
				if len(rest) == 0 {
					rest = transaction(head+1, rapid.IntRange(1, 4).Draw(t, "pieces"), rapid.SampledFrom([]int{10, 9000}).Draw(t, "size"))
				}
				n := min(rapid.IntRange(1, 4).Draw(t, "blocks"), len(rest))
				blocks := rest[:n]
				if open, rest = append(open, blocks...), rest[n:]; len(rest) == 0 {
					head++
					committed, open, state = append(committed, open...), nil, stateAt(head)
				}
				check(t, appendBlocks(context.Background(), q, blocks, state))
			case "drop":
				check(t, q.DropTail())
				open, rest = nil, nil
			case "reopen":
				check(t, q.Close())
				reopen()
				open, rest = nil, nil
			case "deliver":
				cursor = max(cursor, event.Position(rapid.IntRange(0, int(head)).Draw(t, "cursor")))
				check(t, q.SetCursor("c", Cursor{Position: cursor}), q.tidy())
			case "read":
				after := event.Position(rapid.IntRange(0, int(head)+1).Draw(t, "after"))
				r, err := q.Read(after)
				if errors.Is(err, ErrTrimmed) && after < q.Oldest() {
					continue
				}
				check(t, err)
				want := slices.DeleteFunc(slices.Clone(committed), func(b event.Block) bool { return b.Reach() <= after })
				if r.EventsRead() != uint64(len(committed)-len(want)) {
					t.Fatalf("after %d: %d events lie before the reader", after, r.EventsRead())
				}
				r.Close()
				if got, err := drain(q, after); after >= q.Oldest() && (err != nil || !sameBlocks(got, want)) {
					t.Fatalf("after %d: %d blocks, want %d; %v", after, len(got), len(want), err)
				}
			}
			saved, _ := q.Cursor("c")
			if got := q.Head(); !reflect.DeepEqual(got, Head{head, uint64(len(committed)), state}) || q.Oldest() > cursor || saved.Position != cursor {
				t.Fatalf("head %+v, oldest %d, cursor %d; want head %d and cursor %d", got, q.Oldest(), saved.Position, head, cursor)
			}
		}
	})
}

func TestReaderWaitsForTheCommitAndMayStartBeyondTheHead(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{})
	r, err := q.Read(1)
	check(t, err)
	defer r.Close()
	fill(t, q, 1, 10)
	changed, blocks := q.Changed(), transaction(2, 2, 10)
	check(t, appendBlocks(t.Context(), q, blocks[:1], nil))
	if _, ok, err := r.Next(); ok || err != nil || r.EventsRead() != 1 {
		t.Fatalf("read %v, %v, past %d events", ok, err, r.EventsRead())
	}
	check(t, appendBlocks(t.Context(), q, blocks[1:], nil))
	select {
	case <-changed:
	default:
		t.Error("the commit was not announced")
	}
	if b, _, err := r.Next(); !bytes.Equal(b, blocks[0]) {
		t.Errorf("got another block, %v", err)
	}
	if err := appendBlocks(t.Context(), q, transaction(4, 1, 10), nil); err == nil {
		t.Error("a gap was accepted")
	}
}

func TestHugeAndManyBlocksFitOneAppend(t *testing.T) {
	dir := t.TempDir()
	q := mustOpen(t, dir, Options{})
	blocks := append(transaction(1, 1, maxSegmentSize+3*maxWriteSize), transaction(2, 3000, 1000)...)
	check(t, appendBlocks(t.Context(), q, blocks, nil), q.Close())
	if got, err := drain(mustOpen(t, dir, Options{}), 0); err != nil || !sameBlocks(got, blocks) {
		t.Errorf("%d blocks, %v", len(got), err)
	}
}

func TestCursorsAndCapturedTablesSurviveReopening(t *testing.T) {
	dir, a, b := t.TempDir(), event.TableName{Name: "a"}, event.TableName{Schema: "s", Name: "b"}
	q := mustOpen(t, dir, Options{})
	if q.Captured() != nil {
		t.Error("a new queue has captured tables")
	}
	check(t, q.SetCaptured(nil, 1), q.Close())
	if q = mustOpen(t, dir, Options{}); q.Captured() == nil {
		t.Error("an empty set of tables was forgotten")
	}
	check(t, q.SetCaptured([]event.TableName{a, b}, 2), q.SetCaptured([]event.TableName{a}, 3), q.SetCaptured([]event.TableName{a, b}, 4))
	before := q.Captured()
	if check(t, q.SetCaptured([]event.TableName{b, a}, 5)); q.Captured() != before {
		t.Error("the same tables made a new snapshot")
	}
	cursor := Cursor{Home: "there", Copied: map[event.TableName]event.Position{a: 1}}
	check(t, q.SetCursor("kept", cursor), q.SetCursor("gone", cursor), q.RemoveCursor("gone"))
	cursor.Copied[b] = 2
	check(t, q.SetCursor("kept", cursor))
	if saved, err := loadFile[savedCursors](q.disk, cursorsFile); err != nil || !reflect.DeepEqual(saved.Cursors["kept"], cursor) {
		t.Errorf("on disk: %+v, %v", saved, err)
	}
	cursor.Position = 9
	check(t, q.SetCursor("kept", cursor), q.Close())

	q = mustOpen(t, dir, Options{})
	if got, _ := q.Cursor("kept"); !reflect.DeepEqual(got, cursor) || len(q.Cursors()) != 1 {
		t.Errorf("got %+v among %q", got, q.Cursors())
	}
	if got := q.Captured().Since; !maps.Equal(got, map[event.TableName]event.Position{a: 2, b: 4}) {
		t.Errorf("captured %v", got)
	}
}

func TestQueueIsPrivateAndHasOneOwner(t *testing.T) {
	dir := t.TempDir()
	q := mustOpen(t, dir, Options{})
	fill(t, q, 1, 10)
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second Open gave %v", err)
	}
	check(t, q.Close())
	walk(dir, func(path string, info fs.FileInfo) {
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	})
}
