package durable

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedWriteLeavesTheFileAsItWas(t *testing.T) {
	dir, full := t.TempDir(), errors.New("the disk is full")
	path := filepath.Join(dir, "file")
	if err := ReplaceFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := ReplaceFileWith(path, func(draft *os.File) error {
		_, err := draft.WriteString("half")
		return errors.Join(err, full)
	})
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if !errors.Is(err, full) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, the content %q, and the files %v", err, content, entries)
	}
}
