package eventqueue

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

var (
	// ErrTrimmed reports a read of blocks that are gone.
	ErrTrimmed = errors.New("the queue no longer holds the events after that position")
	// ErrClosed reports the use of a closed queue or reader.
	ErrClosed = errors.New("the queue is closed")
	// ErrNoLetter reports that a listener has not parked that transaction.
	ErrNoLetter = errors.New("there is no such dead letter")
	// ErrLettersFull reports that a transaction was not parked, because of a limit.
	ErrLettersFull = errors.New("there is no room for more dead letters")
	// ErrRecoveryPointLimit reports that a recovery point was not kept, because of a limit.
	ErrRecoveryPointLimit = errors.New("the recovery point is past a limit")
)

// KeyError reports that a queue is encrypted with a key that was not given.
type KeyError struct {
	File string
	// HasKey is set if other keys were.
	HasKey bool
}

func (e *KeyError) Error() string {
	if e.HasKey {
		return fmt.Sprintf("wrong key: the queue (%s) is encrypted with another: start with that key, or to change the key, start once with both, as in SQLSYNC_KEY=NEW,OLD; nothing is lost", e.File)
	}
	return fmt.Sprintf("no key: the queue (%s) is encrypted: give its key as SQLSYNC_KEY or with --key-file, also to turn encryption off; nothing is lost", e.File)
}

// DamagedError reports that a part of the queue is missing, or is not what was written.
type DamagedError struct {
	File  string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the queue is damaged at %s: %v: check the disk, run `sqlsync teardown`, then make a new copy with `--existing replace`", e.File, e.Cause)
}

func (e *DamagedError) Unwrap() error { return e.Cause }

// TooLargeError reports a transaction that would not fit even into an empty queue.
type TooLargeError struct {
	// Bytes is the size of as much of the transaction as has arrived.
	Bytes   int64
	MaxDisk int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a transaction of at least %s (%d bytes) can never fit into a queue of %s: raise max_queue_disk and start again; the source still has the transaction",
		size(e.Bytes), e.Bytes, size(e.MaxDisk))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
