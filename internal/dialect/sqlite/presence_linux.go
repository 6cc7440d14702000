package sqlite

import (
	"hash/crc32"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A file has no list of sessions, so a writer shows itself by a shared lock on one byte of the file's
// folder. That leaves nothing behind, and keeps clear of SQLite's own locks, which closing any
// descriptor of the file would drop.

// Announce lets other processes see, until leave is called, that an owner is connected to the file.
// Where the folder cannot be locked it does nothing.
func Announce(path, owner string) (leave func()) {
	folder, lock, err := presenceLock(path, owner, unix.F_RDLCK)
	if err != nil {
		return func() {}
	}
	_ = unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, lock)
	return func() { _ = folder.Close() }
}

// Announced reports whether an owner is known to be connected to the file.
func Announced(path, owner string) bool {
	folder, lock, err := presenceLock(path, owner, unix.F_WRLCK)
	if err != nil {
		return false
	}
	defer folder.Close()
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
}

func presenceLock(path, owner string, kind int16) (*os.File, *unix.Flock_t, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	return folder, &unix.Flock_t{Type: kind, Start: int64(crc32.ChecksumIEEE([]byte(owner + filepath.Base(path)))), Len: 1}, err
}
