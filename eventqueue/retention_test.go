package eventqueue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

func roomyDisk(string) (int64, error) { return 1 << 40, nil }

func openRetaining(t *testing.T, dir string, options Options) *Queue {
	t.Helper()
	q, err := open(dir, options, roomyDisk)
	check(t, err)
	t.Cleanup(func() { _ = q.Close() })
	return q
}

func TestRetentionKeepsWhatIsDeliveredForARewind(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	q := openRetaining(t, dir, Options{Retention: time.Hour})
	fill(t, q, 5, 10)
	check(t, q.SetCursor("c", Cursor{Position: 4}), q.Close())
	q = openRetaining(t, dir, Options{Retention: time.Hour})
	if q.Rewind(ctx, "c", 5) == nil || q.Rewind(ctx, "unknown", 0) == nil {
		t.Fatal("a rewind has skipped events, or made a cursor")
	}
	check(t, q.SetCursor("c", Cursor{Position: 5}), q.tidy(), q.Rewind(ctx, "c", 2))
	saved, err := loadFile[savedCursors](q.disk, cursorsFile)
	if blocks, failure := drain(q, 2); err != nil || failure != nil || len(blocks) != 3 || saved.Cursors["c"].Position != 2 {
		t.Fatalf("%d blocks after %+v: %v, %v", len(blocks), saved, err, failure)
	}
	check(t, q.SetCursor("c", Cursor{Position: 5}), q.Close())

	q = openRetaining(t, dir, Options{Retention: time.Nanosecond})
	check(t, q.tidy())
	if cursor, _ := q.Cursor("c"); !errors.Is(q.Rewind(ctx, "c", 2), ErrTrimmed) || cursor.Rewinds != 1 {
		t.Fatalf("after the retention: %+v", cursor)
	}
	if _, err := q.PositionAt(time.Now().Add(-time.Hour)); !errors.Is(err, ErrTrimmed) {
		t.Fatalf("a time that is trimmed: %v", err)
	}
	if position, err := q.PositionAt(time.Now()); err != nil || position != 5 {
		t.Fatalf("now is at %d: %v", position, err)
	}
}

func TestRetentionGivesWayAndNeverPausesCapture(t *testing.T) {
	const limit = 4 << 20
	q := openRetaining(t, t.TempDir(), Options{Retention: time.Hour, Subscribers: true, MaxDisk: limit})
	impatient, cancel := context.WithCancel(t.Context())
	cancel() // Append fails as soon as it would wait
	for range 24 {
		check(t, appendNext(impatient, q, 400<<10))
		if used := q.Stats().DiskBytes; used > limit {
			t.Fatalf("the queue holds %d bytes", used)
		}
	}
	check(t, q.tidy())
	if blocks, err := drain(q, q.Oldest()); err != nil || len(blocks) < 3 {
		t.Fatalf("%d blocks are retained: %v", len(blocks), err)
	}

	// A disk that runs low comes before retention too.
	low, err := open(t.TempDir(), Options{Retention: time.Hour, Subscribers: true}, func(string) (int64, error) { return 2 * freeFloor, nil })
	check(t, err)
	fill(t, low, 1, keptDelivered+1)
	if check(t, low.Close()); low.Oldest() != 1 {
		t.Fatal("the block is retained on a disk that is nearly full")
	}
}

func TestPositionAtIsExactToTheTransaction(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxMemory: 1})
	// A transaction commits at as many microseconds as its position. Some have no events.
	for _, events := range [][]int{{0}, {1, 1, 1}, {0}, {0}, {0}, {5, 1}, {1}, {0}} {
		appendJoined(t, q, 300<<10, events...)
	}
	for micros, want := range map[int64]event.Position{0: 0, 20: 0, 21: 20, 30: 20, 31: 30, 65: 40, 80: 40, 81: 80, 91: 90, 101: 100, 999: 100} {
		if got, err := q.PositionAt(time.UnixMicro(micros)); err != nil || got != want {
			t.Errorf("time %d is after position %d, want %d: %v", micros, got, want, err)
		}
	}
}

func TestGatedQueueShowsOnlyWhatIsAllowed(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{})
	fill(t, q, 1, 10)
	check(t, q.AwaitSafe(t.Context(), 1))
	q.Guard(func(context.Context) error { return nil }, true)
	fill(t, q, 2, 10)
	safe := make(chan error)
	go func() { safe <- q.AwaitSafe(t.Context(), 2) }()
	q.Allow(2, 1)
	all, err := q.ReadAll(0)
	check(t, err)
	defer all.Close()
	mirrored, _ := eventsOf(all.Next)
	if blocks, err := drain(q, 0); err != nil || len(blocks) != 2 || len(mirrored) != 3 || q.Safe() != 1 {
		t.Fatalf("%d blocks are readable, %d mirrored and %d safe: %v", len(blocks), len(mirrored), q.Safe(), err)
	}
	q.Allow(1, 2)
	if check(t, <-safe); q.Readable() != 2 {
		t.Fatalf("readable went back to %d", q.Readable())
	}
}

func TestReadersShareBlocksAndJump(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxMemory: 1})
	check(t, appendBlocks(t.Context(), q, transaction(1, 3, 100), nil))
	var readers [2]*Reader
	var blocks [2]event.Block
	for i := range readers {
		var err error
		readers[i], err = q.Read(0)
		check(t, err)
		defer readers[i].Close()
	}
	for i, r := range readers {
		blocks[i], _, _ = r.Next()
	}
	if &blocks[0][0] != &blocks[1][0] || readers[0].Mark() != readers[1].Mark() {
		t.Fatal("two readers at one place have a copy each")
	}
	second, _, _ := readers[0].Next()
	readers[0].Seek(readers[1].Mark())
	if again, _, err := readers[0].Next(); err != nil || !bytes.Equal(again, second) {
		t.Fatalf("another block follows the mark: %v", err)
	}
}

func TestRecoveryPointsAreDurableAndBounded(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	q := mustOpen(t, dir, Options{})
	var setting sync.WaitGroup
	for i := range MaxRecoveryPoints {
		setting.Go(func() {
			if err := q.SetRecoveryPoint(ctx, fmt.Sprint(i), "first"); err != nil {
				t.Error(err)
			}
		})
	}
	setting.Wait()
	for name, bookmark := range map[string]string{"one more": "b", "": "b", strings.Repeat("n", MaxRecoveryPointName+1): "", "1": strings.Repeat("b", MaxRecoveryPoint+1), "2": "\xff"} {
		if err := q.SetRecoveryPoint(ctx, name, bookmark); !errors.Is(err, ErrRecoveryPointLimit) {
			t.Errorf("%.10q: %v", name, err)
		}
	}
	check(t, q.SetRecoveryPoint(ctx, "1", "second"), q.SetRecoveryPoint(ctx, "2", ""), q.SetRecoveryPoint(ctx, "one more", "b"), q.Close())
	q = mustOpen(t, dir, Options{})
	moved, _ := q.RecoveryPoint("1")
	if _, deleted := q.RecoveryPoint("2"); moved != "second" || deleted || len(q.Record().Points) != MaxRecoveryPoints {
		t.Fatalf("%q, %t among %d", moved, deleted, len(q.Record().Points))
	}
}
