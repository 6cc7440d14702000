package jsonl

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/folder"
)

// Examine implements listener.Examiner.
func (w *writer) Examine(context.Context, []*event.Table) error {
	file, err := os.OpenFile(w.path, os.O_RDWR, 0)
	if err == nil {
		defer file.Close()
		if info, err := file.Stat(); err != nil || info.Mode().IsRegular() {
			return err
		}
		return fmt.Errorf("%s is not a regular file: name one in params.path", w.path)
	}
	if os.IsNotExist(err) {
		err = folder.Writable(filepath.Dir(w.path))
	}
	if err != nil {
		return fmt.Errorf("cannot write the file: %w: let this user write there, or change params.path", err)
	}
	return nil
}
