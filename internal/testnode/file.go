package testnode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Read returns the text of the file at a path, which it joins from its parts.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	testdb.Must(t, err)
	return string(text)
}

// Write puts a private file in a folder, and returns its path.
func Write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testdb.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Lines parses the whole lines of a file of JSON, which may be growing or not be there yet.
func Lines[T any](t testing.TB, path ...string) (all []T) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if !errors.Is(err, fs.ErrNotExist) {
		testdb.Must(t, err)
	}
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			t.Fatalf("%v: %.500s", err, line)
		}
		all = append(all, value)
	}
	return all
}
