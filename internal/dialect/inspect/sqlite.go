package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/internal/folder"
)

const littleRoom = 256 << 20

func (d Database) examineSQLite(use Use) (bool, error) {
	path, err := sqlite.Path(d.URL, d.Dir)
	if err != nil || !use.writes() {
		return err == nil, err
	}
	dir := filepath.Dir(path)
	switch err := unix.Access(dir, unix.W_OK|unix.X_OK); {
	case errors.Is(err, fs.ErrNotExist):
		return false, fmt.Errorf("there is no folder %q: create it, or correct the path after \"sqlite:\"", dir)
	case err != nil:
		return false, fmt.Errorf("SQLite keeps its log in the folder %q: %w: let this user write there", dir, err)
	}
	if err := unix.Access(path, unix.R_OK|unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("cannot write %q: %w: let this user read and write the file", path, err)
	}
	if free, err := folder.Free(dir); err == nil && free < littleRoom {
		return true, finding.Warnf("the disk of %q has only %s free: make room there", dir, humanize.IBytes(uint64(free)))
	}
	return true, nil
}
