// Package folder looks at where files are going to be written, which may not exist yet.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// nearest returns the folder, or the closest one above it that exists.
func nearest(path string) string {
	for {
		_, err := os.Stat(path)
		if parent := filepath.Dir(path); parent != path && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
			path = parent
			continue
		}
		return path
	}
}

// Writable fails unless this user could make the folder, and files in it.
func Writable(path string) error {
	path = nearest(path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", path)
	}
	if err := unix.Access(path, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Free returns the bytes that are free on the folder's disk.
func Free(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(nearest(path), &stat); err != nil {
		return 0, fmt.Errorf("read the free space of %s: %w", path, err)
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}
