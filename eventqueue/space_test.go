package eventqueue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/folder"
)

func allocated(dir string) (bytes int64) {
	walk(dir, func(_ string, info fs.FileInfo) { bytes += info.Sys().(*syscall.Stat_t).Blocks * 512 })
	return bytes
}

func TestDeliveredBlocksGiveTheirSpaceBack(t *testing.T) {
	dir := t.TempDir()
	q := mustOpen(t, dir, Options{})
	q.segmentSize = 8 << 20
	fill(t, q, 22, 1<<20)
	check(t, q.tidy(), q.SetCursor("slow", Cursor{Position: 10}), q.SetCursor("fast", Cursor{Position: 22}), q.tidy())
	if _, err := q.Read(7); q.Oldest() != 8 || !errors.Is(err, ErrTrimmed) {
		t.Fatalf("oldest %d, %v", q.Oldest(), err)
	}
	check(t, q.SetCursor("slow", Cursor{Position: 22}))
	eventually(t, "the space is back", func() bool { return allocated(dir) < reserveSize+1<<20 && q.Stats().DiskBytes == 0 })
	check(t, q.Close())
	if q = mustOpen(t, dir, Options{}); q.Oldest() != 22 || q.Head().Events != 22 || string(q.Head().State) != "22" {
		t.Errorf("oldest %d, head %+v", q.Oldest(), q.Head())
	}
}

func pausedAppend(ctx context.Context, t *testing.T, q *Queue, blocks []event.Block, reason string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- appendBlocks(ctx, q, blocks, nil) }()
	eventually(t, "the queue pauses", func() bool { return strings.Contains(q.Stats().Paused, reason) })
	return done
}

func TestAppendWaitsAtMaxDisk(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxDisk: 4 << 20})
	fill(t, q, 4, 1_000_000)
	done := pausedAppend(t.Context(), t, q, transaction(5, 3, 1_000_000), "max_queue_disk")
	check(t, q.SetCursor("c", Cursor{Position: 4}), <-done)
	if stats := q.Stats(); stats.Paused != "" || stats.DiskBytes > 4<<20 {
		t.Errorf("got %+v", stats)
	}

	done = pausedAppend(t.Context(), t, q, transaction(6, 5, 1_000_000), "max_queue_disk")
	check(t, q.SetCursor("c", Cursor{Position: 5}))
	var tooLarge *TooLargeError
	if err := <-done; !errors.As(err, &tooLarge) || !strings.Contains(err.Error(), "4.8 MiB") || q.Head().Position != 5 {
		t.Errorf("got %v", err)
	}
}

func TestAppendWaitsNearAFullDisk(t *testing.T) {
	var free atomic.Int64
	free.Store(freeFloor)
	q, err := open(t.TempDir(), Options{}, func(string) (int64, error) { return free.Load(), nil })
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := pausedAppend(ctx, t, q, transaction(1, 1, 10), "free some space")
	if stop(); !errors.Is(<-done, context.Canceled) {
		t.Error("the wait outlived its context")
	}
	done = pausedAppend(t.Context(), t, q, transaction(1, 1, 10), "free some space")
	free.Store(2 * freeFloor)
	check(t, <-done, q.Close())
}

func smallDisk(t *testing.T) string {
	mount := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", mount).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small file system: %v: %s", err, output)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", mount).Run()) })
	return mount
}

func TestSuddenlyFullDiskLosesNothing(t *testing.T) {
	mount := smallDisk(t)
	dir := filepath.Join(mount, "queue")
	check(t, os.WriteFile(filepath.Join(mount, "filler"), make([]byte, 90<<20), 0o600))
	acknowledged := appendUntilKilled(t, dir, 0)
	if free, err := folder.Free(mount); err != nil || free >= workingRoom || acknowledged == 0 {
		t.Fatalf("the process ended at %d with %d bytes free, %v", acknowledged, free, err)
	}
	checkSurvivors(t, mustOpen(t, dir, Options{}), acknowledged)
}

// The queue is told that there is room, as it is when another program fills the disk just after the look.
func TestDiskThatFillsBeforeAWriteGivesAnError(t *testing.T) {
	mount := smallDisk(t)
	filler := filepath.Join(mount, "filler")
	q, err := open(filepath.Join(mount, "queue"), Options{}, func(string) (int64, error) { return 2 * freeFloor, nil })
	check(t, err)
	next := event.Position(1)
	add := func(size int) (err error) {
		if err = appendBlocks(t.Context(), q, transaction(next, 1, size), nil); err == nil {
			next++
		}
		return err
	}
	check(t, add(10))
	if err := os.WriteFile(filler, make([]byte, 100<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	for range 50 {
		check(t, add(1000)) // these have their room already
	}
	if err := add(100_000); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	check(t, os.Remove(filler), add(100_000))
	if head := q.Head(); head.Position != 52 || head.Events != 52 {
		t.Errorf("head %+v", head)
	}
	check(t, q.Close())
}

func TestCrashedQueueOnAFullDiskOpensAndDrains(t *testing.T) {
	mount := smallDisk(t)
	dir, filler := filepath.Join(mount, "queue"), filepath.Join(mount, "filler")
	acknowledged := appendUntilKilled(t, dir, 40)
	if err := os.WriteFile(filler, make([]byte, 100<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	q := mustOpen(t, dir, Options{})
	checkSurvivors(t, q, acknowledged)
	head := q.Head().Position
	done := pausedAppend(t.Context(), t, q, transaction(head+1, 1, 10), "free some space")
	check(t, q.SetCursor("c", Cursor{Position: head}))
	eventually(t, "the queue is empty", func() bool { return q.Stats().DiskBytes == 0 })
	check(t, os.Remove(filler), <-done)
}

func TestActiveSegmentIsTrimmedOnlyWithSteadyRoom(t *testing.T) {
	var free, fallsBy atomic.Int64
	free.Store(2 * freeFloor)
	q, err := open(t.TempDir(), Options{}, func(string) (int64, error) { return free.Add(-fallsBy.Load()), nil })
	check(t, err)
	fill(t, q, 6, 1<<20)
	for _, disk := range []struct {
		free, fallsBy int64
		trimmed       bool
	}{{reserveSize, 0, false}, {freeFloor - 1, 2 * workingRoom, false}, {freeFloor / 2, 0, true}} {
		free.Store(disk.free)
		fallsBy.Store(disk.fallsBy)
		check(t, q.SetCursor("c", Cursor{Position: 6}), q.tidy())
		if trimmed := q.Stats().DiskBytes == 0; trimmed != disk.trimmed {
			t.Errorf("%+v: trimmed %v", disk, trimmed)
		}
	}
	check(t, q.Close())
}
