package builtins_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

type fileSink struct {
	t    *testing.T
	path string
	// undo mends the fault that there is.
	undo func() error
}

func newFileSink(t *testing.T) *fileSink {
	return &fileSink{t: t, path: filepath.Join(t.TempDir(), "events.jsonl")}
}

func (f *fileSink) params() string { return fmt.Sprintf("{path: %q}", f.path) }

func (f *fileSink) received() []envelope { return testnode.Lines[envelope](f.t, f.path) }

func (f *fileSink) fail() {
	testdb.Must(f.t, os.Rename(f.path, f.path+".aside"))
	testdb.Must(f.t, os.Symlink(f.t.TempDir(), f.path))
	f.undo = func() error { return os.Rename(f.path+".aside", f.path) }
}

func (f *fileSink) stall() {
	file, err := os.Open(f.path)
	testdb.Must(f.t, err)
	testdb.Must(f.t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	f.undo = file.Close
}

func (f *fileSink) mend() { testdb.Must(f.t, f.undo()) }

func TestJSONLMendsOnlyATornLineOfItsOwn(t *testing.T) {
	for tail, kept := range map[string]bool{
		`{"i`: false, `{"id":"00`: false, "\x00\x00": false, `{"id":"` + strings.Repeat("x", 200<<10): false,
		"a note": true, `{"id":"whole"}`: true,
	} {
		for _, earlier := range []string{"", "{}\n"} {
			f := newFileSink(t)
			testdb.Must(t, os.WriteFile(f.path, []byte(earlier+tail), 0o600))
			testdb.Must(t, open(t, t.TempDir(), "jsonl", f.params()).send(inserts(1, 1, 0)...))
			if kept {
				earlier += tail + "\n"
			}
			text, err := os.ReadFile(f.path)
			testdb.Must(t, err)
			added, found := bytes.CutPrefix(text, []byte(earlier))
			if !found || parse[envelope](t, added).After.ID != 1 {
				t.Errorf("after %.20q the file is %.100q", tail, text)
			}
		}
	}
}

func TestJSONLFollowsARotation(t *testing.T) {
	dir := t.TempDir()
	path, l := filepath.Join(dir, "new", "folder", "e.jsonl"), open(t, dir, "jsonl", "{path: new/folder/e.jsonl}")
	testdb.Must(t, l.send(inserts(1, 3, 0)...))
	testdb.Must(t, os.Rename(path, path+".1"))
	testdb.Must(t, l.send(inserts(4, 5, 0)...))
	requireIDs(t, testnode.Lines[envelope](t, path+".1"), 1, 3)
	requireIDs(t, testnode.Lines[envelope](t, path), 4, 5)

	testdb.Must(t, os.Truncate(path, 0))
	testdb.Must(t, l.send(inserts(6, 6, 0)...))
	requireIDs(t, testnode.Lines[envelope](t, path), 6, 6)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	l.requireState(connection.Alive)
}
