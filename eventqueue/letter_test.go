package eventqueue

import (
	"bytes"
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

// appendJoined appends transactions of so many events each, packed into blocks as capture does.
// Positions rise by ten.
func appendJoined(t *testing.T, q *Queue, size int, events ...int) {
	t.Helper()
	builder := event.NewBlockBuilder(q.Head().Position)
	var blocks []event.Block
	for _, count := range events {
		position := builder.Position() + 10
		builder.Begin(event.Transaction{Position: position, CommitMicros: int64(position)})
		for i := range count {
			e := &event.Event{Op: event.OpInsert, Table: table, After: bytes.Repeat([]byte{byte(i)}, size)}
			if !builder.Fits(e) {
				if block := builder.Cut(); block != nil {
					blocks = append(blocks, block)
				}
			}
			if !builder.Fits(e) {
				blocks = append(blocks, builder.CutPiece())
			}
			check(t, builder.Add(e))
		}
		builder.Commit()
	}
	check(t, appendBlocks(t.Context(), q, append(blocks, builder.Cut()), stateAt(builder.Position())))
}

func eventsOf(next func() (event.Block, bool, error)) (events []event.Event, err error) {
	var decoder event.Decoder
	for {
		block, ok, err := next()
		if !ok {
			return events, err
		}
		if events, err = decoder.Decode(block, events); err != nil {
			return events, err
		}
	}
}

func readLetter(q *Queue, listener string, position event.Position) ([]event.Event, error) {
	r, err := q.ReadLetter(listener, position)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return eventsOf(r.Next)
}

func queuedEvents(t *testing.T, q *Queue, position event.Position) (events []event.Event) {
	t.Helper()
	r, err := q.Read(position - 1)
	check(t, err)
	defer r.Close()
	all, err := eventsOf(r.Next)
	check(t, err)
	for _, e := range all {
		if e.Transaction.Position == position {
			events = append(events, e)
		}
	}
	return events
}

func checkLetter(t *testing.T, q *Queue, listener string, position event.Position, want []event.Event) {
	t.Helper()
	if got, err := readLetter(q, listener, position); err != nil || len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Fatalf("letter %d has %d events, and not the %d that were queued: %v", position, len(got), len(want), err)
	}
}

func TestLetterKeepsJustItsTransactionAfterTheBlocksAreGone(t *testing.T) {
	dir := t.TempDir()
	q := mustOpen(t, dir, Options{})
	check(t, q.SetCursor("c", Cursor{}))
	appendJoined(t, q, 100<<10, 1, 2, 25, 1)
	small, large := queuedEvents(t, q, 20), queuedEvents(t, q, 30)
	check(t, q.Park(t.Context(), "c", 30, "first"), q.Park(t.Context(), "c", 20, strings.Repeat("é", maxCause)), q.Park(t.Context(), "other", 30, "theirs"))
	parkedAt := q.Letters("c")[1].ParkedAt()
	check(t, q.Park(t.Context(), "c", 30, "second"), q.SetCursor("c", Cursor{Position: 40}), q.Close())
	check(t, mustOpen(t, dir, Options{}).Close()) // which trims the sealed segment

	q = mustOpen(t, dir, Options{})
	letters, stats := q.Letters("c"), q.Stats()
	if q.Oldest() != 40 || len(letters) != 2 || len(letters[0].Cause) != maxCause || letters[1].Cause != "second" || !letters[1].ParkedAt().Equal(parkedAt) {
		t.Fatalf("after %d: %+v", q.Oldest(), letters)
	}
	if parcel, _ := q.Parcel(30); parcel.Events != 25 || parcel.CommittedAt.UnixMicro() != 30 || stats.DiskBytes < 27*100<<10 || stats.DiskBytes != stats.LetterBytes {
		t.Fatalf("%+v in %+v", parcel, stats)
	}
	checkLetter(t, q, "c", 20, small)
	checkLetter(t, q, "c", 30, large)

	check(t, q.Discard(t.Context(), "c", 20, 30), q.Discard(t.Context(), "c", 30))
	if _, err := readLetter(q, "c", 30); !errors.Is(err, ErrNoLetter) {
		t.Fatalf("a discarded letter: %v", err)
	}
	checkLetter(t, q, "other", 30, large)
	check(t, q.RemoveCursor("other"))
	eventually(t, "the space is given back", func() bool { return q.Stats().DiskBytes == 0 })
	if _, err := os.Stat(q.parcelPath(30)); !os.IsNotExist(err) {
		t.Fatalf("the parcel's file: %v", err)
	}
}

func TestParkingRefusesPastItsLimitsAndLeavesNothing(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxDisk: 2 << 20})
	appendJoined(t, q, 300<<10, 2, 2)
	check(t, q.Park(t.Context(), "c", 10, "fits"))
	if err := q.Park(t.Context(), "c", 20, "too large"); !errors.Is(err, ErrLettersFull) || !strings.Contains(err.Error(), "max_queue_disk") {
		t.Fatalf("past half of the disk: %v", err)
	}
	for _, position := range []event.Position{0, 15, 30} {
		if err := q.Park(t.Context(), "c", position, "no such transaction"); err == nil {
			t.Fatalf("position %d was parked", position)
		}
	}
	record := q.Record()
	for position := range event.Position(MaxLetters) {
		record.Letters = append(record.Letters, Letter{Listener: "full", After: 100 + position, Position: 101 + position})
	}
	check(t, q.Adopt(record))
	if err := q.Park(t.Context(), "full", 10, "one too many"); !errors.Is(err, ErrLettersFull) {
		t.Fatalf("past the count: %v", err)
	}
	if files, _ := os.ReadDir(q.dir + "/" + parcelsDir); len(files) != 1 || q.CountLetters("c") != 1 {
		t.Fatalf("%v for %+v", files, q.Letters("c"))
	}
}

func TestAdoptedLetterHoldsItsBlocksUntilItIsPacked(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{})
	// The second letter is of a transaction that has been joined with its neighbours since.
	letters := []Letter{{Listener: "c", After: 10, Position: 20}, {Listener: "c", After: 25, Position: 35}}
	check(t, q.Adopt(Record{Cursors: map[string]Cursor{"c": {Position: 50}}, Letters: letters}))
	appendJoined(t, q, 10, 1)
	if _, err := readLetter(q, "c", 20); err == nil || !q.Covers(letters, 10) || q.Covers(letters, 20) {
		t.Fatalf("a letter that is still at the source: %v", err)
	}
	q.parcelMu.Lock()
	appendJoined(t, q, 10, 2, 3, 4, 5)
	delivered, err := q.Delivered()
	q.parcelMu.Unlock()
	if check(t, err); delivered.Position != 10 {
		t.Fatalf("delivered is at %d", delivered.Position)
	}
	eventually(t, "the letters are packed", func() bool { delivered, _ := q.Delivered(); return delivered.Position == 50 })
	checkLetter(t, q, "c", 20, queuedEvents(t, q, 20))
	if events, err := readLetter(q, "c", 35); err != nil || len(events) != 3+4 {
		t.Fatalf("%d events: %v", len(events), err)
	}
}

func TestChangesFailUntilTheClusterHasRecordedThem(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{})
	appendJoined(t, q, 10, 1)
	check(t, q.SetCursor("c", Cursor{Position: 10}))
	down := errors.New("the arbiter is down")
	q.Guard(func(context.Context) error { return down }, false)
	for range 2 {
		for i, err := range []error{q.Park(t.Context(), "c", 10, "bad"), q.Discard(t.Context(), "c", 10), q.Rewind(t.Context(), "c", 0), q.SetRecoveryPoint(t.Context(), "p", "b")} {
			if !errors.Is(err, down) {
				t.Errorf("change %d: %v", i, err)
			}
		}
	}
}

func TestSuccessionFollowsTheLaterRecord(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{})
	appendJoined(t, q, 10, 1, 1, 1)
	check(t, q.SetCursor("kept", Cursor{Position: 20}), q.SetCursor("rewound", Cursor{Position: 30}), q.SetCursor("removed", Cursor{}))
	check(t, q.Park(t.Context(), "kept", 10, "discarded since"), q.Park(t.Context(), "kept", 20, "known here"))
	shared := Record{
		Cursors: map[string]Cursor{"kept": {Stopped: true}, "rewound": {Rewinds: 1, RewoundTo: 10}, "added": {}},
		Letters: []Letter{{Listener: "kept", After: 10, Position: 20}},
	}
	if got := q.Succession(shared, 5); !reflect.DeepEqual(got, q.Record()) {
		t.Errorf("an earlier record gave %+v", got)
	}
	shared.Version.Epoch = 1
	want := Record{
		Cursors: map[string]Cursor{"kept": {Position: 20, Stopped: true}, "rewound": {Position: 10, Rewinds: 1, RewoundTo: 10}, "added": {Position: 5}},
		Letters: []Letter{{Listener: "kept", After: 10, Position: 20, Cause: "known here"}}, Version: shared.Version,
	}
	if got := q.Succession(shared, 5); !reflect.DeepEqual(got, want) {
		t.Errorf("a later record gave %+v", got)
	}
}
