package eventqueue

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const childDirVariable = "SQLSYNC_TEST_APPEND_TO"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		fmt.Fprintln(os.Stderr, appendForever(dir))
		os.Exit(1)
	}
	// Real segments make each case of a property slow. The command line can ask for more.
	if err := flag.Set("rapid.checks", "20"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func childTransaction(position event.Position) []event.Block {
	return transaction(position, 1+int(position%3), 100+int(position%4)*20_000)
}

// appendForever appends block by block, and prints each position once it is durable.
// It does not see the disk fill, as if that happened just after each look at the free space.
func appendForever(dir string) error {
	q, err := open(dir, Options{}, func(string) (int64, error) { return 1 << 40, nil })
	if err != nil {
		return err
	}
	q.segmentSize = 400_000
	for position := q.Head().Position + 1; ; position++ {
		for _, b := range childTransaction(position) {
			if err := appendBlocks(context.Background(), q, []event.Block{b}, stateAt(b.Through())); err != nil {
				return err
			}
		}
		if _, err := fmt.Println(position); err != nil {
			return err
		}
	}
}

// appendUntilKilled sends SIGKILL to a process after it has appended some transactions.
// Given none, it waits for the process to fail.
func appendUntilKilled(t *testing.T, dir string, transactions int) (acknowledged event.Position) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	child := exec.CommandContext(ctx, os.Args[0])
	var complaint strings.Builder
	child.Env, child.Stderr = append(os.Environ(), childDirVariable+"="+dir), &complaint
	output, err := child.StdoutPipe()
	check(t, err, child.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		_, err := fmt.Sscan(lines.Text(), &acknowledged)
		check(t, err)
		if transactions--; transactions == 0 {
			check(t, child.Process.Kill())
		}
	}
	if err := child.Wait(); transactions > 0 {
		t.Fatalf("the process ended early: %v: %s", err, &complaint)
	}
	return acknowledged
}

func checkSurvivors(t *testing.T, q *Queue, acknowledged event.Position) {
	t.Helper()
	head := q.Head()
	var want []event.Block
	for position := range head.Position {
		want = append(want, childTransaction(position+1)...)
	}
	got, err := drain(q, 0)
	if err != nil || head.Position < acknowledged || string(head.State) != string(stateAt(head.Position)) || !sameBlocks(got, want) {
		t.Fatalf("%d was acknowledged; head %+v, %d blocks of %d, %v", acknowledged, head, len(got), len(want), err)
	}
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	dir := t.TempDir()
	for round := range 16 {
		acknowledged := appendUntilKilled(t, dir, 1+round)
		if round%2 == 0 {
			continue // the next process recovers
		}
		m, err := loadFile[manifest](disk{dir: dir}, manifestFile)
		check(t, err)
		last := (&Queue{dir: dir}).segmentAt(m.Segments[len(m.Segments)-1].ID, mark{}).dir
		check(t, os.WriteFile(filepath.Join(last, "00099.mem"), nil, 0o600), os.WriteFile(filepath.Join(last, "000099.vlog"), nil, 0o600))
		q := mustOpen(t, dir, Options{})
		checkSurvivors(t, q, acknowledged)
		check(t, q.Close())
	}
}

func TestDamageIsReportedAndNeverSkipped(t *testing.T) {
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		data[len(data)/2] ^= 1
		return errors.Join(err, os.WriteFile(path, data, 0o600))
	}
	const middle = "000000000001.segment"
	for name, c := range map[string]struct {
		pattern string
		damage  func(path string) error
		atOpen  bool
	}{
		"changed block":     {middle + "/*.vlog", flip, false},
		"short value log":   {middle + "/*.vlog", func(path string) error { return os.Truncate(path, 100) }, false},
		"changed index":     {middle + "/*.sst", flip, false},
		"missing value log": {middle + "/*.vlog", os.Remove, false},
		"missing segment":   {middle, os.RemoveAll, true},
		"missing list":      {manifestFile, os.Remove, true},
		"changed cursors":   {cursorsFile, flip, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			q := mustOpen(t, dir, Options{})
			q.segmentSize = 25_000
			fill(t, q, 9, 10_000)
			check(t, q.Close())
			paths, err := filepath.Glob(filepath.Join(dir, c.pattern))
			check(t, err, c.damage(paths[0]))

			q, err = Open(dir, Options{})
			if !c.atOpen {
				check(t, err)
				var blocks []event.Block
				if blocks, err = drain(q, 0); len(blocks) < 3 || len(blocks) > 4 {
					t.Errorf("%d blocks were read", len(blocks))
				}
				check(t, q.Close())
			}
			var damaged *DamagedError
			if !errors.As(err, &damaged) || !strings.HasPrefix(paths[0], damaged.File) || !strings.Contains(err.Error(), "sqlsync teardown") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestLostLogOfACrashedSegmentIsReported(t *testing.T) {
	dir, image := t.TempDir(), t.TempDir()
	q := mustOpen(t, dir, Options{})
	fill(t, q, 3, 10)
	check(t, q.SetCursor("c", Cursor{}), exec.Command("cp", "-R", dir+"/.", image).Run())
	logs, err := filepath.Glob(filepath.Join(image, "*", "*.mem"))
	check(t, err, os.Remove(logs[0]))
	if _, err := Open(image, Options{}); !errors.As(err, new(*DamagedError)) {
		t.Errorf("got %v", err)
	}
}

func TestErrorThatBadgerOnlyLogsEndsTheSegment(t *testing.T) {
	q := mustOpen(t, t.TempDir(), Options{MaxMemory: 1})
	fill(t, q, 1, 10)
	q.active.fault.Errorf("sync failed")
	if err := q.active.write([]placedBlock{{before: q.tail, block: transaction(2, 1, 10)[0]}}, q.head); err == nil {
		t.Error("the write was acknowledged")
	}
	fill(t, q, 1, 10)
	if blocks, err := drain(q, 0); err != nil || len(blocks) != 2 || len(q.segments) != 2 {
		t.Errorf("%d blocks in %d segments, %v", len(blocks), len(q.segments), err)
	}
}
