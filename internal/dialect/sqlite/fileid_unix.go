//go:build unix

package sqlite

import (
	"fmt"
	"io/fs"
	"syscall"
)

func fileID(_ string, file fs.FileInfo) string {
	stat := file.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
