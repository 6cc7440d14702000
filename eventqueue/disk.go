package eventqueue

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// Badger writes through memory maps, where a full disk is a SIGBUS instead of an error. So the
// queue looks at the free space before it lets Badger write, and each segment allocates its room.
const (
	// freeFloor is the free space that appends leave alone.
	freeFloor = 64 << 20
	// workingRoom is enough to recover or seal a segment.
	workingRoom = 2 << 20
	// ampleRoom is asked for where closing a segment can be put off.
	ampleRoom = 4 * workingRoom
	// reserveSize is held in a file, and given up when others have filled the disk.
	reserveSize = 2 * workingRoom
	// settleTime lets a program that is filling the disk reach its end, before the queue counts on
	// the rest. Closing a segment writes a new file, whose space cannot be allocated beforehand.
	settleTime = 250 * time.Millisecond
)

// disk is a queue's directory: its free space, and the keys of its files.
type disk struct {
	dir  string
	free func(dir string) (int64, error)
	keys keyring
}

func (d disk) reserve() string { return filepath.Join(d.dir, "reserve") }

// keepReserve makes the reserve if it is missing and the disk has room.
func (d disk) keepReserve() error {
	if _, err := os.Stat(d.reserve()); err == nil {
		return nil
	}
	if free, err := d.free(d.dir); err != nil || free < freeFloor {
		return err
	}
	filler := make([]byte, reserveSize)
	_, _ = rand.Read(filler) // never fails; zeros would take no space where files are compressed
	return durable.ReplaceFile(d.reserve(), filler)
}

// makeRoom gives up the reserve if the disk is all but full.
func (d disk) makeRoom() error {
	if free, err := d.free(d.dir); err != nil || free >= workingRoom {
		return err
	}
	return os.RemoveAll(d.reserve())
}

// needFree fails unless so many bytes can be written above the floor.
func (d disk) needFree(bytes int64) error {
	free, err := d.free(d.dir)
	if err != nil || free-bytes >= freeFloor {
		return err
	}
	return fmt.Errorf("the disk of %s has %s free: free at least %s more; nothing is lost", d.dir, size(free), size(freeFloor+bytes-free))
}

// hasSteadyRoom reports whether a segment can be closed without the reserve, on a disk that is not running full.
func (d disk) hasSteadyRoom() bool {
	before, err := d.free(d.dir)
	if err != nil || before < ampleRoom {
		return false
	}
	if before >= freeFloor {
		return true
	}
	time.Sleep(settleTime)
	after, err := d.free(d.dir)
	return err == nil && after >= max(ampleRoom, before-workingRoom)
}

// needRoom fails unless Badger can safely recover or seal a segment.
func (d disk) needRoom() error {
	if free, err := d.free(d.dir); err != nil || free >= freeFloor {
		return err
	}
	time.Sleep(settleTime)
	if err := d.makeRoom(); err != nil {
		return err
	}
	if free, err := d.free(d.dir); err != nil || free >= workingRoom {
		return err
	}
	return fmt.Errorf("the disk of %s is full: free at least %s; nothing is lost", d.dir, size(reserveSize))
}
