//go:build !unix

package sqlite

import (
	"io/fs"
	"path/filepath"
)

func fileID(path string, _ fs.FileInfo) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
