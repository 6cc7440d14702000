// Package testformat keeps the golden files in testdata/formats: what earlier versions of sqlsync
// have stored, and every later one must open. The README there says how to record more.
package testformat

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const (
	// recordVariable gives the number under which the tests that are run first record their files.
	recordVariable = "SQLSYNC_TEST_RECORD"

	archiveFile = "files.zip"
	contentFile = "content.txt"
)

// readable lists the endings of the files that stay out of the archive.
var readable = []string{".json", ".key", ".txt", ".yaml"}

// Golden is one set of files.
type Golden struct {
	// Name is that of its folder.
	Name string
	// Record has today's sqlsync write the files into an empty folder.
	Record func(t *testing.T, dir string)
	// Open works on a copy of them, and returns what it found. That must be what it found on the day
	// when they were recorded.
	Open func(t *testing.T, dir string) string
}

// Check opens every recorded version. A full run also records and opens one that it throws away.
func (g Golden) Check(t *testing.T) {
	if version := os.Getenv(recordVariable); version != "" {
		if number, err := strconv.Atoi(version); err != nil || number < 1 {
			t.Fatalf("%s must be a version's number, and is %q", recordVariable, version)
		}
		g.record(t, filepath.Join(folder(t, g.Name), "v"+version))
	} else if testdb.Full() {
		g.record(t, filepath.Join(t.TempDir(), "today"))
	}
	Each(t, g.Name, func(t *testing.T, dir string) {
		want, err := os.ReadFile(filepath.Join(dir, contentFile))
		if !errors.Is(err, fs.ErrNotExist) {
			testdb.Must(t, err)
		}
		testdb.Must(t, compare(g.Open(t, dir), string(want)))
	})
}

// record works in subtests, whose ends close the files, and leaves nothing unless they pass.
func (g Golden) record(t *testing.T, to string) {
	if _, err := os.Stat(to); err == nil {
		t.Fatalf("%s is recorded already, and stays as it is: take the next number", to)
	}
	draft := t.TempDir()
	if !t.Run("record", func(t *testing.T) { g.Record(t, draft) }) {
		t.FailNow()
	}
	packed, content := pack(t, draft), ""
	if !t.Run("describe", func(t *testing.T) { content = g.Open(t, unpack(t, packed)) }) {
		t.FailNow()
	}
	if content != "" {
		testdb.Must(t, os.WriteFile(filepath.Join(packed, contentFile), []byte(content), 0o600))
	}
	testdb.Must(t, os.CopyFS(to, os.DirFS(packed)))
}

// Each runs a test on a copy of each version of a set.
func Each(t *testing.T, name string, test func(t *testing.T, dir string)) {
	for _, version := range versions(t, name) {
		t.Run(filepath.Base(version), func(t *testing.T) { test(t, unpack(t, version)) })
	}
}

// Newest returns a copy of a set's last version.
func Newest(t *testing.T, name string) string {
	all := versions(t, name)
	return unpack(t, all[len(all)-1])
}

func versions(t *testing.T, name string) (all []string) {
	for {
		next := filepath.Join(folder(t, name), fmt.Sprint("v", len(all)+1))
		if _, err := os.Stat(next); err != nil {
			break
		}
		all = append(all, next)
	}
	if entries, err := os.ReadDir(folder(t, name)); len(all) == 0 || len(entries) != len(all) {
		t.Fatalf("%s must hold just the folders v1, v2 and so on, and holds %v (%v)", folder(t, name), entries, err)
	}
	return all
}

var moduleFile = sync.OnceValues(exec.Command("go", "env", "GOMOD").Output)

func folder(t *testing.T, name string) string {
	path, err := moduleFile()
	testdb.Must(t, err)
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(path))), "testdata", "formats", name)
}

// pack moves a folder's files to a new one, most of them as an archive: Git keeps no empty folder,
// and databases are mostly zeros.
func pack(t *testing.T, draft string) (packed string) {
	packed = t.TempDir()
	entries, err := os.ReadDir(draft)
	testdb.Must(t, err)
	rest := len(entries)
	for _, entry := range entries {
		if name := entry.Name(); slices.Contains(readable, filepath.Ext(name)) {
			testdb.Must(t, os.Rename(filepath.Join(draft, name), filepath.Join(packed, name)))
			rest--
		}
	}
	if rest > 0 {
		file, err := os.Create(filepath.Join(packed, archiveFile))
		testdb.Must(t, err)
		archive := zip.NewWriter(file)
		testdb.Must(t, errors.Join(archive.AddFS(os.DirFS(draft)), archive.Close(), file.Close()))
	}
	return packed
}

func unpack(t *testing.T, packed string) (dir string) {
	dir = t.TempDir()
	testdb.Must(t, os.CopyFS(dir, os.DirFS(packed)))
	archive, err := zip.OpenReader(filepath.Join(packed, archiveFile))
	if !errors.Is(err, fs.ErrNotExist) {
		testdb.Must(t, err)
		testdb.Must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	}
	return dir
}

// compare names the first line that differs.
func compare(got, want string) error {
	lines := func(text string) []string { return append(strings.Split(text, "\n"), "(the end)") }
	found, recorded := lines(got), lines(want)
	for i := range min(len(found), len(recorded)) {
		if found[i] != recorded[i] {
			return fmt.Errorf("the files no longer read as they did, at line %d of %s\n got: %s\nwant: %s", i+1, contentFile, found[i], recorded[i])
		}
	}
	return nil
}
