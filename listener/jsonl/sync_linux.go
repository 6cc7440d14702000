package jsonl

import (
	"os"

	"golang.org/x/sys/unix"
)

// beginSync lets the disk work while the rest of a batch is encoded.
func beginSync(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // the sync that follows reports failures
}
