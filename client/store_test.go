package client

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func appendRow(s PublishStore, size int) error {
	return s.Append(Write{Sequence: s.Last() + 1, Op: Upsert, Table: "7", Row: fmt.Appendf(nil, `{"v":%q}`, strings.Repeat("v", size))})
}

func TestDiskPublishStoreOutlastsCompactionAndReopening(t *testing.T) {
	path := filepath.Join(t.TempDir(), "writes")
	s := must(OpenDiskPublishStore(path, 1<<20))
	for range 50 {
		check(appendRow(s, 200_000))
		check(s.Discard(max(s.Last(), 3) - 3))
	}
	check(s.Erase(49, 50))
	if err := appendRow(s, 900_000); !errors.Is(err, ErrStoreFull) {
		t.Errorf("a write past the limit gets %v", err)
	}
	if _, err := OpenDiskPublishStore(path, 0); err == nil {
		t.Error("a store opens twice")
	}
	if size := must(os.Stat(path)).Size(); size > 2*journalSlack {
		t.Errorf("the file has grown to %d bytes", size)
	}
	check(s.Close())
	again := must(OpenDiskPublishStore(path, 0))
	defer again.Close()
	if again.Publisher() != s.Publisher() || again.Last() != 50 || len(again.Pending()) != 1 || !reflect.DeepEqual(again.Pending(), s.Pending()) {
		t.Errorf("the store comes back with %d writes, up to %d", len(again.Pending()), again.Last())
	}
}

func TestJournalDropsATornEndAndRefusesOtherDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "writes")
	s := must(OpenDiskPublishStore(path, 0))
	check(appendRow(s, 1))
	before := s.journal.size
	check(appendRow(s, 1))
	check(s.Close())
	whole := must(os.ReadFile(path))
	replay := func(data []byte) (uint64, error) {
		d := &DiskPublishStore{memory: NewMemoryPublishStore(0)}
		err := s.journal.replay(data, d.replay)
		return d.Last(), err
	}
	for cut := before; cut < len(whole); cut++ {
		for _, zeros := range []int{0, len(whole) - cut, 100} {
			if last, err := replay(append(bytes.Clone(whole[:cut]), make([]byte, zeros)...)); err != nil || last != 1 {
				t.Fatalf("cut at %d, with %d zeros: %d writes, %v", cut, zeros, last, err)
			}
		}
	}
	for at := range whole {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x40
		if _, err := replay(damaged); err == nil || at >= len(s.journal.heading) && !errors.Is(err, ErrStoreDamaged) {
			t.Fatalf("damage at %d gets %v", at, err)
		}
	}
}

// A stream is received, processed in any order, and restarted from the store's most recent bookmark.
func TestBookmarkStoreRepeatsJustWhatIsUnprocessed(t *testing.T) {
	var stream []event.Bookmark
	for position := range event.Position(20) {
		a, b := event.TableName{Name: "a"}, event.TableName{Name: "b"}
		stream = append(stream, event.Bookmark{Position: position, Table: b}, event.Bookmark{Position: position, Table: a},
			event.Bookmark{Position: position, Table: b, Ordinal: 1}, event.Bookmark{Position: position})
	}
	rapid.Check(t, func(t *rapid.T) {
		// The records are replayed without a file, which would take a sync for each restart.
		var records []record
		open := func() *DiskBookmarkStore {
			d := new(DiskBookmarkStore)
			for _, r := range records {
				d.replay(r)
			}
			records = nil
			d.snapshot(func(r record) { records = append(records, r) })
			d.log = func(kind, name string, b event.Bookmark) error {
				records = append(records, record{kind, name, b.String()})
				return nil
			}
			return d
		}
		s, next, done := open(), 0, map[int]bool{}
		resume := func() int {
			point, found, _ := s.MostRecent("s")
			for i, b := range stream {
				if found && b == point {
					return i + 1
				}
				if found && !done[i] {
					t.Fatalf("%s lies past the unprocessed %s", point, b)
				}
			}
			return 0
		}
		receive := func(t *rapid.T) {
			if next < len(stream) {
				if fresh := must(s.Received("s", stream[next])); fresh == done[next] || must(s.Received("s", stream[next])) {
					t.Fatalf("%s is fresh: %t", stream[next], fresh)
				}
				next++
			}
		}
		process := func(i int) {
			if i < next {
				check(s.Processed("s", stream[i]))
				done[i] = true
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"receive":        receive,
			"receive more":   func(t *rapid.T) { receive(t); receive(t); receive(t) },
			"process any":    func(t *rapid.T) { process(rapid.IntRange(0, next).Draw(t, "event")) },
			"process oldest": func(*rapid.T) { process(resume()) },
			"restart": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "crash") {
					s = open()
				}
				check(s.Recover("s"))
				next = resume()
			},
			"": func(t *rapid.T) {
				if at := resume(); at < next && done[at] {
					t.Fatalf("the store stays before the processed %s", stream[at])
				}
			},
		})
	})
}

func TestBookmarkStoreIsBounded(t *testing.T) {
	s := new(MemoryBookmarkStore)
	for position := range event.Position(MaxUnprocessed) {
		must(s.Received("s", event.Bookmark{Position: position}))
	}
	if _, err := s.Received("s", event.Bookmark{Position: MaxUnprocessed}); !errors.Is(err, ErrStoreFull) {
		t.Errorf("one more gets %v", err)
	}
}

func FuzzReadLine(f *testing.F) {
	for _, line := range []string{`{"id":"0000000000000001-0-t","op":"c"}`, `{"op":"c", "id":"0000000000000001-0-t"}`, `{"id":"`, `{"id":null}`,
		`{"bookmark":"0000000000000001"}`, `{"code":"trimmed","error":"gone"}`, `{}`, `<html>`} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if b, _, err := readLine(line); err == nil && !bytes.Contains(line, b.Append(nil)) && !bytes.Contains(line, []byte(`\`)) {
			t.Fatalf("%q reads as %s", line, b)
		}
	})
}
