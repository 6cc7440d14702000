//go:build unix

package jsonl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
)

const lockPatience, lockPoll = 5 * time.Second, 2 * time.Millisecond

// lock keeps other listeners from taking a line that is being written for a torn one.
func lock(ctx context.Context, file *os.File) error {
	for deadline := time.Now().Add(lockPatience); ; {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return os.NewSyscallError("flock", err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another process keeps %s locked: end it, or give each listener a file of its own", file.Name())
		}
		if err := connection.Sleep(ctx, lockPoll); err != nil {
			return err
		}
	}
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
